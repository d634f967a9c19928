"""The public functions that start a dataset. Each wraps a source in a `Dataset`."""
