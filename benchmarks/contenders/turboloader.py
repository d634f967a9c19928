"""TurboLoader's fused paths: from a tar of the JPEGs, or from its raw format, memory-mapped.

Those paths share one pool of threads, whatever `num_workers` is. It keeps to the benchmark's cores.
"""

import itertools
import tarfile
from contextlib import contextmanager

import numpy as np
import turboloader

from ..recipes import STORED
from ..workloads import Job
from .converted import converted


def write_tar(paths: list[str], out: str) -> None:
    with tarfile.open(out, "w", format=tarfile.USTAR_FORMAT) as archive:
        for index, path in enumerate(paths):
            archive.add(path, f"{index:06}.jpg")


@contextmanager
def pipeline(job: Job):
    paths, labels = job.photos()
    labels, epochs = np.array(labels), itertools.count()
    path = tar = converted(job, "photos.tar", lambda out: write_tar(paths, out))
    if job.recipe == "decoded-once":
        path = converted(
            job, "raw.tbl", lambda out: turboloader.preprocess_to_tbl(tar, out, STORED)
        )

    def epoch():
        loader.set_epoch(next(epochs))
        for images, meta in loader:
            yield images, labels[meta["indices"]]

    with turboloader.DataLoader(
        path,
        batch_size=job.batch,
        num_workers=job.threads,
        shuffle=True,
        transform=turboloader.ImageNetNormalize(),
        image_size=224,
        output_format="pytorch",
        train_aug=True,
    ) as loader:
        yield epoch
