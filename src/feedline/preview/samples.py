"""A dataset's first samples as a person would look at them, for `Dataset.preview`."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from feedline.data.chunk import Sample
from feedline.errors import UsageError
from feedline.images.forms import is_encoded
from feedline.loader import Loader
from feedline.ops.base import Op, ValueOp
from feedline.ops.decode import Decode, DecodeMask
from feedline.ops.labels import OneHot
from feedline.ops.values import ChannelsLast
from feedline.order.steps import Take
from feedline.plan.plan import Recipe
from feedline.plan.steps import Batch, Function, Step
from feedline.run.options import Options

_USUAL_FIELDS = ("image", "image/encoded", "data")


def viewable(recipe: Recipe, count: int) -> tuple[list[Sample], str]:
    """Samples with uint8 `[height, width, channels]` pixels, and the field that holds those."""
    steps = list(takewhile(lambda step: not isinstance(step, Batch), recipe.steps))
    # Value ops are left out, unless a function after them may rely on their result.
    functions = max((i for i, step in enumerate(steps) if isinstance(step, Function)), default=-1)
    steps = [
        step
        for i, step in enumerate(steps)
        if i < functions or isinstance(step, ChannelsLast) or not isinstance(step, ValueOp | OneHot)
    ]

    def load(*more: Step) -> list[Sample]:
        options = Options(prefetch=0, shard=(0, 1), seek_cache=0)
        with Loader(Recipe(recipe.base, (*steps, *more, Take(count))), options) as loader:
            return [sample for sample in loader]

    samples = load()
    if not samples:
        raise UsageError(f"There is nothing to preview: {recipe} has no samples.")
    first = samples[0]
    field = _image_field(first, steps)
    decoders: list[Op] = [Decode(field=field, orient=True)] if is_encoded(first[field]) else []
    decoders += [DecodeMask()] if is_encoded(first.get("mask")) else []
    if decoders:
        samples = load(*decoders)
    return [sample | {field: _pixels(np.asarray(sample[field]))} for sample in samples], field


def _image_field(sample: Mapping[str, Any], steps: list[Step]) -> str:
    names = [step.field for step in steps if isinstance(step, Decode)] + [*_USUAL_FIELDS, *sample]
    for name in names:
        value = sample.get(name)
        if name in _USUAL_FIELDS and is_encoded(value):
            return name
        # A function may have left a Pillow image or a tensor.
        pixels = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
        if pixels and np.asarray(value).ndim in (2, 3) and name != "boxes":
            return name
    raise UsageError(
        f"preview() found no image among the fields {list(sample)}. "
        'Decode one with map(Decode(field="name")).'
    )


def _pixels(image: np.ndarray) -> np.ndarray:
    image = image[..., None] if image.ndim == 2 else image
    if image.shape[2] > 4 >= image.shape[0]:
        image = np.moveaxis(image, 0, -1)
    image = image[..., :3] if image.shape[2] > 4 else image
    if image.dtype == np.uint8:
        return image
    image = np.nan_to_num(image.astype(np.float32))
    low, high = float(image.min()), float(image.max())
    if low >= 0 and high <= 255:
        low, high = 0, 1 if high <= 1 else 255
    return np.rint((image - low) * (255 / max(high - low, 1e-12))).astype(np.uint8)
