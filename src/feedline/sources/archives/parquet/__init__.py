"""Parquet files, through pyarrow, which every module here imports."""
