"""The standard chains of steps that `bench` times and `demo` shows."""

from enum import StrEnum
from typing import Any

import feedline as fl


class Recipe(StrEnum):
    CROP = "crop"
    IMAGENET = "imagenet"
    RESIZE = "resize"

    def steps(self) -> list[Any]:
        """What follows decoding."""
        if self is Recipe.CROP:
            return [fl.CropOrPad(208), fl.Standardize()]
        if self is Recipe.RESIZE:
            return [fl.Resize(200, antialias=False), fl.Cast("float32")]
        normalize = fl.Normalize((123.675, 116.28, 103.53), (58.395, 57.12, 57.375))
        return [fl.RandomResizedCrop(224), fl.RandomFlip(), normalize]


def decoding(sample: dict[str, Any]) -> list[Any]:
    """The steps that decode samples like this one. Masks and boxes go with the stored pixels."""
    masks = [fl.DecodeMask()] if isinstance(sample.get("mask"), str | bytes) else []
    return [fl.Decode(orient=False if "mask" in sample or "boxes" in sample else None), *masks]
