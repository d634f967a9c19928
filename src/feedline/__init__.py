"""Files on disk to training batches: list, shuffle, read, decode, transform and batch."""
