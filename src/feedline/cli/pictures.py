"""Finds the picture, the label and the boxes in records that other tools wrote."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import feedline as fl
from feedline.cli import console
from feedline.data.chunk import Sample
from feedline.errors import DataError, UsageError
from feedline.images.codecs import describe_image

LABELS = ("label", "image/class/label", "image/label", "labels", "class", "image_class", "target")

# The names that the Object Detection API and TF-Slim use.
_CORNERS = {corner: f"image/object/bbox/{corner}" for corner in ("xmin", "ymin", "xmax", "ymax")}
OBJECT_LABELS = {"image/object/class/text": "bytes", "image/object/class/label": "int64"}
_MASKS = ("mask", "image/segmentation/class/encoded")
_SIDES = {side: (side, f"image/{side}") for side in ("height", "width")}
_SMALLEST_SQUARE = 16


def find(
    path: str,
    reopen: Callable[..., fl.Dataset],
    dataset: fl.Dataset,
    sample: Sample,
    field: str | None,
    to_view: bool,
) -> fl.Dataset:
    """The records with their picture as `image`, or as they are if `sample` shows none."""
    if to_view and field in (None, "image") and is_array(sample.get("image"), deep=True):
        return dataset
    names = sorted(sample, key=lambda name: (name != "image", not name.startswith("image")))
    found = [name for name in names if is_image_file(sample[name])]
    if to_view:
        found += [name for name in names if is_array(sample[name]) and name != "mask"]
        found += [name for name in names if name not in found and raw_shape(sample[name], sample)]
    if field is not None and field not in found:
        others = ", ".join(found) or "none"
        raise UsageError(f"{path}: {field!r} holds no image. Features that do: {others}.")
    if not found:
        return dataset
    field = field or ("image" if "image" in found else found[0])
    if is_array(sample[field]):
        return dataset if field == "image" else dataset.map(_Renamed(field))
    encoded = is_image_file(sample[field])
    if encoded and field == "image":
        return dataset

    features = {"image": fl.Feature("bytes", name=field)}
    features |= _first_integer("label", LABELS, sample)
    steps = []
    if not encoded:
        console.note(
            f"Taking {field!r} for raw pixels of shape {raw_shape(sample[field], sample)}."
        )
        for side, names_of_side in _SIDES.items():
            features |= _first_integer(side, names_of_side, sample)
        steps.append(_with_raw_pixels)
    if to_view and sample.keys() >= set(_CORNERS.values()):
        features |= {c: fl.Feature("float32", (None,), name=name) for c, name in _CORNERS.items()}
        for name in filter(sample.__contains__, OBJECT_LABELS):
            features.setdefault("label", fl.Feature(OBJECT_LABELS[name], (None,), name=name))
        steps.append(_with_boxes)
    for name in _MASKS:
        if to_view and encoded and name != field and is_image_file(sample.get(name)):
            features["mask"] = fl.Feature("bytes", name=name)
    dataset = reopen(features=features)
    return dataset.map(*steps) if steps else dataset


def named(path: str, dataset: fl.Dataset, sample: Sample, field: str | None) -> fl.Dataset:
    """The samples of tar or Parquet files with their picture as `image`, if they have one."""
    found = [name for name, value in sample.items() if is_image_file(value)]
    if field not in (None, "image", *found):
        others = ", ".join(found) or "none"
        raise UsageError(f"{path}: {field!r} holds no image. Fields that do: {others}.")
    field = field or next(iter([] if "image" in sample else found), "image")
    return dataset if field == "image" else dataset.map(_Renamed(field))


def is_image_file(value: object) -> bool:
    try:
        return isinstance(value, bytes) and bool(describe_image(value))
    except DataError:
        return False


def is_array(value: Any, deep: bool = False) -> bool:
    """Whether these are pixels. Numbers other than uint8 count only if `deep`."""
    return (
        isinstance(value, np.ndarray)
        and (value.dtype.kind in "uif" if deep else value.dtype == np.uint8)
        and (value.ndim == 2 or (value.ndim == 3 and 1 <= value.shape[2] <= 4))
    )


def raw_shape(value: object, sample: Mapping[str, Any]) -> tuple[int, int, int] | None:
    """The shape of bytes as pixels: from the sample's height and width, or else a square."""
    if not isinstance(value, bytes) or (value.isascii() and value.decode().isprintable()):
        return None
    height, width = (
        next((int(sample[n]) for n in names if isinstance(sample.get(n), np.integer)), 0)
        for names in _SIDES.values()
    )
    for channels in (3, 1, 4):
        if min(height, width) > 0 and height * width * channels == len(value):
            return height, width, channels
    for channels in (3, 1):
        side = math.isqrt(len(value) // channels)
        if side >= _SMALLEST_SQUARE and side * side * channels == len(value):
            return side, side, channels
    return None


def _first_integer(field: str, names: tuple[str, ...], sample: Sample) -> dict[str, fl.Feature]:
    found = [name for name in names if isinstance(sample.get(name), np.integer)]
    return {field: fl.Feature("int64", name=found[0])} if found else {}


class _Renamed:
    def __init__(self, field: str) -> None:
        self._field = field

    def __call__(self, sample: Sample) -> Sample:
        sample["image"] = sample.pop(self._field)
        return sample


def _with_raw_pixels(sample: Sample) -> Sample:
    if (shape := raw_shape(sample["image"], sample)) is None:
        raise DataError(f"cannot tell the shape of {len(sample['image']):,} bytes of pixels.")
    image = np.frombuffer(sample["image"], np.uint8).reshape(shape)
    return {name: value for name, value in sample.items() if name not in _SIDES} | {"image": image}


def _with_boxes(sample: Sample) -> Sample:
    """The stored corners are shares of the image's size."""
    image = sample["image"]
    if isinstance(image, bytes):
        info = describe_image(image)
        height, width = info.height, info.width
    else:
        height, width = image.shape[:2]
    corners = np.stack([sample.pop(corner) for corner in _CORNERS], axis=1)
    return sample | {"boxes": corners * np.array([width, height] * 2, np.float32)}
