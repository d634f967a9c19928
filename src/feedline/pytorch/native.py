"""A run of transforms that became ops, planned once and rendered on the caller's thread."""

import math
import os
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from feedline.data.buffers import BufferPool
from feedline.data.chunk import Chunk
from feedline.data.columns import Column
from feedline.images.forms import is_pillow, load_pillow
from feedline.ops.base import Op
from feedline.ops.decode import Decode
from feedline.ops.erasing import RandomErasing
from feedline.ops.facts import Facts
from feedline.ops.values import ChannelsFirst
from feedline.plan import stages
from feedline.plan.context import Context
from feedline.plan.planner import Planner
from feedline.pytorch.values import Value, is_file, opened
from feedline.run.job import Destinations

_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG"
_PNG_DEPTH = 24  # Where its header has the bits of a sample.
_MOST_RECYCLED = 2 << 20  # Bytes of one image.

_results = BufferPool(256)
"""PyTorch's workers free a batch of images at once, and malloc then gives their pages back. Having
them faulted in again would take as long as decoding."""


class Native:
    def __init__(self, transforms: Sequence[Any], ops: Sequence[Op], value: Value) -> None:
        self.transforms, self.ops, self.value = transforms, list(ops), value
        if value.kind != "pillow":
            # Geometry takes channels last, and no value op is fused after erasing.
            ends = (i + 1 for i, op in enumerate(ops) if not isinstance(op, RandomErasing))
            self.ops.insert(max(ends, default=0), ChannelsFirst())
        self.random = any(op.random for op in ops)
        self._stages = Planner(Facts(roles={})).stages([Decode(3, orient=False), *self.ops])

    def __call__(self, image: Any, seed: int) -> Any:
        """What the transforms would give. They run themselves on what is no file or RGB image."""
        if is_pillow(image) and image.mode == "RGB":
            load_pillow(image)  # Under the user's settings.
        elif not is_file(image):
            for transform in self.transforms:
                image = transform(image)
            return image
        (pixels,) = self.render([image], np.array([seed], np.uint64), Context(""), _recycled)
        return self.value.wrap(pixels[0])

    def render(
        self,
        images: Sequence[Any],
        draws: np.ndarray,
        context: Context,
        destinations: Destinations,
    ) -> Iterator[Column]:
        """The pixels of files and RGB Pillow images, in parts that are bounded in bytes.

        Pillow opens the files that we might read otherwise than torchvision does, and those that we
        refuse. So its settings hold, and its errors are the ones raised.
        """
        start = 0
        for given in _groups(images):
            own = draws[start : start + len(given)]
            for part in stages.transform(self._stages, _chunk(given), own, context):
                part = stages.render(part, context, partial(destinations, start))
                for slot in sorted(part.failures):
                    again, draw = _chunk([opened(images[start + slot])]), draws[[start + slot]]
                    (again := stages.complete(self._stages, again, draw, context)).check()
                    part = part.patched(np.array([slot]), [again])
                start += len(part)
                yield part.columns["image"]


def _recycled(start: int, field: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    small = math.prod(shape) * dtype.itemsize <= _MOST_RECYCLED
    return _results.empty(shape, dtype) if small else np.empty(shape, dtype)


def _groups(images: Sequence[Any]) -> Iterator[list[Any]]:
    """What Pillow opens comes one by one, since it is then held whole."""
    for alike, group in groupby(images, _reads_alike):
        run = list(group)
        yield from [run] if alike else ([opened(image)] for image in run)


def _chunk(images: list[Any]) -> Chunk:
    return Chunk({"key": ["Apply"] * len(images), "image": images})


def _reads_alike(image: Any) -> bool:
    """True of JPEGs and 8-bit PNGs. Pillow clips 16-bit grey, and turns a TIFF upright."""
    if isinstance(image, str | os.PathLike):
        if os.fsdecode(image).lower().endswith((".jpg", ".jpeg")):
            return True
        with open(image, "rb", buffering=0) as file:
            image = file.read(_PNG_DEPTH + 1)
    head = bytes(image[: _PNG_DEPTH + 1]) if is_file(image) else b""
    return head.startswith(_JPEG) or (head.startswith(_PNG) and head[_PNG_DEPTH:] != b"\x10")
