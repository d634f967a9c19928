"""Samples and image folders written as TFRecord files."""
