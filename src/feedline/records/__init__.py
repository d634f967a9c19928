"""TFRecord files and their Examples, read and written."""
