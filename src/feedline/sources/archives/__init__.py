"""Data as it is published: tar, zip and Parquet files, read in place."""
