"""Feedline, as its README has it. Settings are the defaults, apart from the thread count."""

from contextlib import contextmanager
from pathlib import Path

import feedline as fl

from ..workloads import CSV_FEATURES, MEAN, STD, Job, solarize
from .packing import packing


def _solarize(sample):
    sample["image"] = solarize(sample["image"])
    return sample


def dataset(recipe: str, path: str) -> fl.Dataset:
    if recipe == "records":
        features = {
            "image": fl.Feature("uint8", (60, 60, 3), raw=True),
            "label": fl.Feature("int64"),
        }
        return fl.tfrecords(path, features).shuffle().map(fl.Rescale(1 / 255, -0.5))
    if recipe == "cifar":
        source = fl.fixed_records(path, {"label": "u1", "image": ("u1", (3, 32, 32))})
        return source.shuffle().map(fl.ChannelsLast(), fl.Rescale(1 / 255))
    if recipe == "csv":
        columns = {"x": CSV_FEATURES, "label": "label"}
        return fl.csv(path, columns, dtypes={"x": "float32"}).shuffle()

    augment = [fl.RandomResizedCrop(224), fl.RandomFlip()]
    steps = {
        "crop": [fl.CropOrPad(208), fl.Standardize()],
        "imagenet": [*augment, fl.Normalize(MEAN, STD)],
        "one-hot": [*augment, fl.Normalize(MEAN, STD), fl.OneHot(1000)],
        "function": [*augment, _solarize, fl.Normalize(MEAN, STD)],
        "resize": [fl.Resize(200, antialias=False), fl.Cast("float32")],
    }[recipe]
    source = fl.image_folder(path) if Path(path, "0").is_dir() else fl.tfrecords(path)
    return source.shuffle().map(fl.Decode(), *steps)


@contextmanager
def pipeline(job: Job):
    if job.recipe == "pack":
        from feedline.cli import app

        yield packing(job, lambda out: app(["pack", job.path, out], standalone_mode=False))
        return
    batches = dataset(job.recipe, job.path).batch(job.batch)
    fields = ("x" if job.recipe == "csv" else "image", "label")
    with batches.loader(threads=job.threads, fields=fields, **job.options) as loader:
        yield lambda: loader
