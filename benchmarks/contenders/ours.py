"""Feedline, as its README has it. Settings are the defaults, apart from the thread count."""

from collections import deque
from contextlib import contextmanager
from pathlib import Path

import feedline as fl

from .. import recipes
from ..recipes import CSV_FEATURES, GREY, JITTER, MEAN, STD, VIEWS, View, solarize
from ..workloads import Job
from .packing import packing

FLOATS = [fl.Normalize(MEAN, STD), fl.ChannelsFirst()]
FIELDS = {
    "csv": ("x", "label"),
    "simclr": ("big", "label"),
    "dino": ("big", "small", "label"),
    "detect": ("image", "boxes", "label"),
    "segment": ("image", "mask"),
}


def _solarize(sample):
    sample["image"] = solarize(sample["image"])
    return sample


def _deit(path: str) -> fl.Dataset:
    return (
        fl.image_folder(path)
        .shuffle()
        .map(
            fl.Decode(),
            fl.RandomResizedCrop(224, method="bicubic"),
            fl.RandomFlip(),
            fl.RandAugment.timm(recipes.POLICY),
            *FLOATS,
            fl.RandomErasing(recipes.ERASING, fill="noise"),
            fl.OneHot(recipes.CLASSES, smoothing=recipes.SMOOTHING),
        )
    )


def _multi_view(recipe: str, path: str) -> fl.Dataset:
    def augment(view: View) -> list:
        return [
            fl.RandomResizedCrop(view.size, view.scale),
            fl.RandomFlip(),
            fl.ColorJitter(*JITTER[recipe], p=0.8),
            fl.Grayscale(p=0.2),
            fl.GaussianBlur(p=view.blur),
            *([fl.Solarize(p=view.solarize)] if view.solarize else []),
            *FLOATS,
        ]

    fields = {}
    for view in VIEWS[recipe]:
        fields.setdefault("big" if view.size == 224 else "small", []).append(augment(view))
    return fl.image_folder(path).shuffle().map(fl.Decode(), fl.MultiView(**fields))


def _detect(path: str) -> fl.Dataset:
    return (
        fl.coco(f"{path}/coco.json", f"{path}/image")
        .shuffle()
        .map(
            fl.Decode(orient=False),  # Boxes and masks were drawn on the stored pixels.
            fl.Letterbox(640, fill=GREY),
            fl.RandomAffine(translate=0.1, scale=(0.5, 1.5), fill=GREY),
            fl.ColorJitter(*JITTER["detect"]),
            fl.RandomFlip(),
            fl.FilterBoxes(),
            fl.ChannelsFirst(),
        )
    )


def _segment(path: str) -> fl.Dataset:
    return (
        fl.image_pairs(image=f"{path}/image", mask=f"{path}/mask")
        .shuffle()
        .map(
            fl.Decode(orient=False),
            fl.DecodeMask(),
            fl.RandomScale(0.5, 2),
            fl.RandomCrop(512),
            fl.RandomFlip(),
            fl.ColorJitter(*JITTER["segment"]),
            *FLOATS,
        )
    )


def _photos(recipe: str, path: str) -> fl.Dataset:
    if recipe == "tar":
        return fl.webdataset(f"{path}/*.tar")
    if recipe == "parquet":
        return fl.parquet(f"{path}/*.parquet")
    return fl.image_folder(path) if Path(path, "0").is_dir() else fl.tfrecords(path)


def dataset(recipe: str, path: str) -> fl.Dataset:
    if recipe in VIEWS:
        return _multi_view(recipe, path)
    if build := {"deit": _deit, "detect": _detect, "segment": _segment}.get(recipe):
        return build(path)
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
    if recipe == "decoded-once":
        stored = fl.image_folder(path).map(fl.Decode(), fl.Resize((recipes.STORED,) * 2)).cache()
        return stored.shuffle().map(*augment, fl.Normalize(MEAN, STD))
    steps = {
        "crop": [fl.CropOrPad(208), fl.Standardize()],
        "imagenet": [*augment, fl.Normalize(MEAN, STD)],
        "one-hot": [*augment, fl.Normalize(MEAN, STD), fl.OneHot(1000)],
        "function": [*augment, _solarize, fl.Normalize(MEAN, STD)],
        "resize": [fl.Resize(200, antialias=False), fl.Cast("float32")],
        **dict.fromkeys(("png", "tar", "parquet"), (*augment, *FLOATS)),
    }[recipe]
    return _photos(recipe, path).shuffle().map(fl.Decode(), *steps)


def batches(recipe: str, path: str, size: int) -> fl.Dataset:
    batched = dataset(recipe, path).batch(size)
    if recipe == "deit":
        return batched.map(fl.RandomChoice(fl.MixUp(recipes.MIXUP), fl.CutMix(recipes.CUTMIX)))
    return batched


def fields(recipe: str) -> tuple[str, ...]:
    return FIELDS.get(recipe, ("image", "label"))


@contextmanager
def pipeline(job: Job):
    if job.recipe == "pack":
        from feedline.cli import app

        yield packing(job, lambda out: app(["pack", job.path, out], standalone_mode=False))
        return
    batched = batches(job.recipe, job.path, job.batch)
    with batched.loader(threads=job.threads, fields=fields(job.recipe), **job.options) as loader:
        if job.recipe == "decoded-once":  # Fills the cache. The peers' files are ready too.
            deque(loader, 0)
        yield lambda: loader
