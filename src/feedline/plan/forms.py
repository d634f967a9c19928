"""The forms in which a column holds images, and the kernel's view of each."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from feedline.data.columns import Column
from feedline.images.values import Layout
from feedline.plan.annotations import is_encoded
from feedline.plan.context import Context, Destination

MOST_CHANNELS = 4


class Form(NamedTuple):
    channels: int
    dtype: np.dtype
    flat: bool = False
    """The rows are `[height, width]`."""
    planar: bool = False
    """The rows are `[channels, height, width]`."""

    def shape(self, height: int, width: int) -> tuple[int, ...]:
        if self.flat:
            return height, width
        return (self.channels, height, width) if self.planar else (height, width, self.channels)

    def view(self, array: np.ndarray) -> np.ndarray:
        """One image or a stack of them as `[height, width, channels]`, which the kernel takes."""
        if self.flat:
            return array[..., None]
        return array.swapaxes(-3, -1).swapaxes(-3, -2) if self.planar else array

    def common(self, sizes: np.ndarray) -> tuple[int, ...] | None:
        """The shape of images of these `[2, n]` sizes, if they are all alike."""
        count, first = sizes.shape[1], sizes[:, 0]
        alike = sizes.tobytes() == first[:1].tobytes() * count + first[1:].tobytes() * count
        return self.shape(*first.tolist()) if alike else None

    def allocate(
        self, sizes: np.ndarray, name: str, destination: Destination, context: Context
    ) -> tuple[Column, Any]:
        """A column for images of these `[2, n]` sizes, and the kernel's view of it."""
        if shape := self.common(sizes):
            array = destination(name, (sizes.shape[1], *shape), self.dtype)
            context.counts["bytes"] += array.nbytes
            return array, self.view(array)
        arrays = [np.empty(self.shape(*size), self.dtype) for size in sizes.T.tolist()]
        context.counts["bytes"] += sum(array.nbytes for array in arrays)
        return arrays, [self.view(array) for array in arrays]


def examine(column: Any, hint: Layout | None) -> tuple[Any, np.ndarray, Form]:
    """The kernel's view, the `[2, n]` sizes and the form of images that are all of one `kind`."""
    first = np.asarray(column[0])
    planar, flat = is_planar(first.shape, hint), first.ndim == 2
    form = Form(1 if flat else first.shape[0 if planar else 2], first.dtype, flat, planar)
    if isinstance(column, np.ndarray):
        stack = form.view(column)
        return stack, np.array(stack.shape[1:3], np.int32)[:, None].repeat(len(stack), 1), form
    images = [form.view(np.asarray(image)) for image in column]
    return images, np.array([image.shape[:2] for image in images], np.int32).T, form


def is_planar(shape: tuple[int, ...], hint: Layout | None) -> bool:
    """Whether channels come first. The hint decides where the shape does not."""
    if len(shape) != 3:
        return False
    few_first, few_last = shape[0] <= MOST_CHANNELS, shape[2] <= MOST_CHANNELS
    return few_first if few_first != few_last else hint == "first"


def kind(value: Any, hint: Layout | None) -> Hashable:
    """Equal for values that one kernel call can take together."""
    if is_encoded(value):
        return None
    array = np.asarray(value)
    planar = is_planar(array.shape, hint)
    channels = array.shape[0 if planar else 2] if array.ndim == 3 else 0
    return array.dtype, array.ndim, planar, channels, array.size > 0
