"""FFCV, with the pipeline of its ImageNet example, normalised on the CPU."""

import multiprocessing
from contextlib import closing, contextmanager
from functools import cache, partial

import numpy as np
from ffcv import transforms
from ffcv.fields import IntField, RGBImageField
from ffcv.fields.decoders import IntDecoder, RandomResizedCropRGBImageDecoder
from ffcv.loader import Loader, OrderOption
from ffcv.writer import DatasetWriter
from PIL import Image

from ..recipes import MEAN, STD, STORED
from ..workloads import Job
from .converted import converted
from .dataloader import Samples


def write(job: Job, out: str) -> None:
    """FFCV cannot keep a JPEG as it is. Its example encodes them again with these numbers."""
    raw = job.recipe == "decoded-once"

    def load(path, label):
        image = Image.open(path).convert("RGB")
        return image.resize((STORED, STORED), Image.Resampling.BILINEAR) if raw else image, label

    field = RGBImageField("raw" if raw else "jpg", max_resolution=500, jpeg_quality=90)
    writer = DatasetWriter(out, {"image": field, "label": IntField()}, num_workers=job.threads)
    writer.from_indexed_dataset(Samples(load, *job.photos()))
    for worker in multiprocessing.active_children():  # FFCV leaves them behind.
        worker.join()


@cache  # A loader compiles its pipeline when it first runs, which is in the untimed round.
def loader(path: str, batch: int, threads: int) -> Loader:
    image = [
        RandomResizedCropRGBImageDecoder((224, 224)),
        transforms.RandomHorizontalFlip(),
        transforms.NormalizeImage(np.array(MEAN), np.array(STD), np.float32),
    ]
    pipelines = {"image": image, "label": [IntDecoder()]}
    return Loader(path, batch, threads, True, OrderOption.RANDOM, pipelines=pipelines)


@contextmanager
def pipeline(job: Job):
    path = converted(job, f"{job.recipe}.beton", partial(write, job))

    def epoch():
        with closing(iter(loader(path, job.batch, job.threads))) as batches:
            for images, labels in batches:
                yield images, labels[:, 0]

    yield epoch
