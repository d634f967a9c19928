"""A file per library, or per way of using one. Each defines one context manager, `pipeline(job)`.

It builds the pipeline and yields a function. Each call of that function is one epoch: an iterable
of batches. A batch is `(values, labels)`, with more values where a photo has several views. For
detection it is `(images, boxes, labels)`, and for segmentation `(images, masks)`.
"""
