"""NVIDIA DALI on the CPU, with the decoders that crop while they decode."""

from contextlib import contextmanager

from nvidia.dali import fn, math, pipeline_def, types

from ..recipes import MEAN, STD
from ..workloads import Job


@pipeline_def
def graph(job: Job):
    paths, labels = job.photos()
    data, label = fn.readers.file(
        files=paths, labels=labels, shuffle_after_epoch=True, dont_use_mmap=True
    )
    if job.recipe == "crop":
        shape = fn.peek_image_shape(data, dtype=types.FLOAT)
        height, width = (math.min(shape[axis], 208.0) for axis in (0, 1))
        image = fn.decoders.image_crop(data, crop_h=height, crop_w=width)
        image = fn.crop(image, crop=(208, 208), out_of_bounds_policy="pad")
        return fn.normalize(image, epsilon=1e-6), label
    if job.recipe == "resize":
        image = fn.decoders.image(data)
        return fn.resize(image, size=(200, 200), antialias=False, dtype=types.FLOAT), label
    image = fn.decoders.image_random_crop(data, random_area=(0.08, 1.0))
    image = fn.resize(image, size=(224, 224), antialias=False)
    return fn.crop_mirror_normalize(image, mean=MEAN, std=STD, mirror=fn.random.coin_flip()), label


@contextmanager
def pipeline(job: Job):
    pipe = graph(job, batch_size=job.batch, num_threads=job.threads, device_id=None)
    pipe.build()

    def epoch():
        for _ in range(job.steps):
            images, labels = pipe.run()
            yield images.as_tensor(), labels

    yield epoch
