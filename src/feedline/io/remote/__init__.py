"""What `storage` and `paths` do for URLs. It is imported on first use, as fsspec loads slowly."""
