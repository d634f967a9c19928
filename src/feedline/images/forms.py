"""The forms in which a column holds images, and the kernel's view of each."""

import threading
from collections.abc import Callable, Hashable
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from feedline.data import buffers
from feedline.data.columns import Column
from feedline.errors import UsageError
from feedline.images.layout import MOST_CHANNELS
from feedline.images.pixels import Arrays

Layout = Literal["first", "last"]
Allocator = Callable[[tuple[int, ...], np.dtype], np.ndarray]

# Pillow's modes whose stored numbers are not the colours, and the mode that has those.
_CODED_COLOURS = {"La": "LA", "RGBa": "RGBA"} | dict.fromkeys(
    ("P", "PA", "CMYK", "YCbCr", "HSV", "LAB", "RGBX"), "RGB"
)
_LOADING = tuple(threading.Lock() for _ in range(61))


class Form(NamedTuple):
    channels: int
    dtype: np.dtype
    flat: bool = False
    """The rows are `[height, width]`."""
    planar: bool = False
    """The rows are `[channels, height, width]`."""

    @classmethod
    def of(cls, image: np.ndarray, hint: Layout | None) -> "Form | None":
        """`None` for an array that is no image."""
        if image.ndim not in (2, 3) or not image.size or image.dtype.kind not in "biuf":
            return None
        planar, flat = is_planar(image.shape, hint), image.ndim == 2
        return cls(1 if flat else image.shape[0 if planar else 2], image.dtype, flat, planar)

    @property
    def pixel_bytes(self) -> int:
        return self.channels * self.dtype.itemsize

    def shape(self, height: int, width: int) -> tuple[int, ...]:
        if self.flat:
            return height, width
        return (self.channels, height, width) if self.planar else (height, width, self.channels)

    def view(self, array: np.ndarray) -> np.ndarray:
        """One image or a stack of them as `[height, width, channels]`, which the kernel takes."""
        if self.flat:
            return array[..., None]
        return array.swapaxes(-3, -1).swapaxes(-3, -2) if self.planar else array

    def allocate(self, sizes: np.ndarray, stack: Allocator) -> tuple[Column, Arrays]:
        """A column for images of these `[2, n]` sizes, and the kernel's view of it."""
        heights, widths = sizes.tolist()
        count = len(heights)
        if heights.count(heights[0]) == widths.count(widths[0]) == count:
            array = stack((count, *self.shape(heights[0], widths[0])), self.dtype)
            return array, self.view(array)
        buffers.charge(sum(map(int.__mul__, heights, widths)) * self.pixel_bytes)
        arrays = [np.empty(shape, self.dtype) for shape in map(self.shape, heights, widths)]
        return arrays, [self.view(array) for array in arrays]

    def scratch(self, sizes: np.ndarray) -> Arrays:
        """Room for images between two passes. It is in planes, which the kernel works on."""
        (heights, widths), channels = sizes.tolist(), self.channels
        if heights.count(heights[0]) == widths.count(widths[0]) == len(heights):
            planes = buffers.empty((len(heights), channels, heights[0], widths[0]), self.dtype)
            return planes.transpose(0, 2, 3, 1)
        bounds = [0, *accumulate(h * w * channels for h, w in zip(heights, widths, strict=True))]
        block = buffers.empty((bounds[-1],), self.dtype)
        return [
            block[start:stop].reshape(channels, height, -1).transpose(1, 2, 0)
            for (start, stop), height in zip(pairwise(bounds), heights, strict=True)
        ]


def is_planar(shape: tuple[int, ...], hint: Layout | None) -> bool:
    """Whether channels come first. The hint decides where the shape does not."""
    if len(shape) != 3:
        return False
    few_first, few_last = shape[0] <= MOST_CHANNELS, shape[2] <= MOST_CHANNELS
    return few_first if few_first != few_last else hint == "first"


def is_encoded(value: Any) -> bool:
    return isinstance(value, str | bytes) or hasattr(value, "__fspath__")


def is_pillow(value: Any) -> bool:
    return hasattr(value, "getbands")


def load_pillow(image: Any) -> None:
    """Has an image from `Image.open` read its file, which two threads must not do at once."""
    with _LOADING[id(image) % len(_LOADING)]:
        image.load()


def from_pillow(value: Any, field: str) -> Any:
    """A Pillow image as an array of its colours, or in `mask` of its palette indices.

    Anything else stays as it is.
    """
    if not is_pillow(value):
        return value
    load_pillow(value)
    palette = value.mode in ("P", "PA")
    if palette and field not in ("image", "mask"):
        raise UsageError(
            f'"{field}" holds a Pillow image with a palette. Put Decode(field="{field}") first for '
            f'its colours, or DecodeMask(field="{field}") for its indices.'
        )
    if value.mode == "1":
        return np.asarray(value.convert("L")) if field == "image" else np.asarray(value) != 0
    if value.mode in _CODED_COLOURS and not (palette and field == "mask"):
        # Pillow warns if a palette's transparency is dropped in one step.
        value = (value.convert("RGBA") if palette else value).convert(_CODED_COLOURS[value.mode])
    array = np.asarray(value)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def kind(value: Any, hint: Layout | None) -> Hashable:
    """Equal for values that one kernel call can take together."""
    if is_encoded(value):
        return None
    array = np.asarray(value)
    return Form.of(array, hint) or array.dtype


def size_of(value: Any, hint: Layout | None) -> tuple[int, int]:
    """The height and width of an array, a tensor or a Pillow image, or else zeros."""
    if is_pillow(value):
        return value.height, value.width
    shape = tuple(getattr(value, "shape", ()))
    if len(shape) not in (2, 3):
        return 0, 0
    return shape[1:] if is_planar(shape, hint) else shape[:2]
