"""The forms in which a column holds images, and the kernel's view of each."""

from collections.abc import Callable, Hashable
from typing import Any, Literal, NamedTuple

import numpy as np

from feedline.data import buffers
from feedline.data.columns import Column
from feedline.images.layout import MOST_CHANNELS
from feedline.images.pixels import Arrays

Layout = Literal["first", "last"]
Allocator = Callable[[tuple[int, ...], np.dtype], np.ndarray]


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
        channels = 1 if flat else image.shape[0 if planar else 2]
        return cls(channels, image.dtype, flat, planar) if channels <= MOST_CHANNELS else None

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


def is_planar(shape: tuple[int, ...], hint: Layout | None) -> bool:
    """Whether channels come first. The hint decides where the shape does not."""
    if len(shape) != 3:
        return False
    few_first, few_last = shape[0] <= MOST_CHANNELS, shape[2] <= MOST_CHANNELS
    return few_first if few_first != few_last else hint == "first"


def is_encoded(value: Any) -> bool:
    return isinstance(value, str | bytes) or hasattr(value, "__fspath__")


def kind(value: Any, hint: Layout | None) -> Hashable:
    """Equal for values that one kernel call can take together."""
    if is_encoded(value):
        return None
    array = np.asarray(value)
    return Form.of(array, hint) or array.dtype
