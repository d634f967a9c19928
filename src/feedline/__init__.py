"""Files on disk to training batches: list, shuffle, read, decode, transform and batch."""

__version__ = "0.1.0"
