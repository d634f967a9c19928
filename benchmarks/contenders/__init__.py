"""A file per library. Each defines one context manager, `pipeline(job)`.

It builds the pipeline and yields a function. Each call of that function is one epoch: an iterable
of `(values, labels)` batches.
"""
