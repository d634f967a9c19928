"""The formats' own libraries, `webdataset` and `datasets`, with torchvision's transforms."""

from contextlib import contextmanager
from pathlib import Path

from ..recipes import WINDOW
from ..workloads import Job
from .dataloader import data_loader
from .pillow import IMAGENET


def tar(job: Job, files: list[str]):
    import webdataset

    # Samples are shuffled while they are still encoded, and collated straight into shared memory.
    samples = webdataset.WebDataset(files, shardshuffle=len(files)).shuffle(WINDOW)
    samples = samples.decode("pil").to_tuple("jpg", "cls").map_tuple(IMAGENET)
    return data_loader(job, samples, shuffle=False).__iter__


def parquet(job: Job, files: list[str]):
    import datasets

    def transform(rows):
        return {"image": [IMAGENET(image) for image in rows["image"]], "label": rows["label"]}

    # The first call converts the files to Arrow in the library's cache, before any timed turn.
    table = datasets.Dataset.from_parquet(files).cast_column("image", datasets.Image("RGB"))
    loader = data_loader(job, table.with_transform(transform))
    return lambda: ((batch["image"], batch["label"]) for batch in loader)


@contextmanager
def pipeline(job: Job):
    files = sorted(map(str, Path(job.path).iterdir()))
    yield {"tar": tar, "parquet": parquet}[job.recipe](job, files)
