"""Pictures of a dataset's first samples."""
