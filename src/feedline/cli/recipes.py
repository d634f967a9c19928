"""The standard chains of steps that `bench` times and `demo` shows."""

from enum import StrEnum
from typing import Any

import feedline as fl


class Preset(StrEnum):
    CROP = "crop"
    IMAGENET = "imagenet"
    RESIZE = "resize"

    def steps(self) -> list[Any]:
        """What follows decoding."""
        if self is Preset.CROP:
            return [fl.CropOrPad(208), fl.Standardize()]
        if self is Preset.RESIZE:
            return [fl.Resize(200, antialias=False), fl.Cast("float32")]
        normalize = fl.Normalize((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
        return [fl.RandomResizedCrop(224), fl.RandomFlip(), normalize]


def decoding(dataset: fl.Dataset, sample: dict[str, Any]) -> list[Any]:
    """What decodes samples like this one. In doubt, masks and boxes go with stored pixels."""
    masks = [fl.DecodeMask()] if isinstance(sample.get("mask"), str | bytes) else []
    stored = ("mask" in sample or "boxes" in sample) and not dataset._recipe.start.upright
    return [fl.Decode(orient=False if stored else None), *masks]
