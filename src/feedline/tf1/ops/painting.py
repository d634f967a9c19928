"""Columns of images through the library's pixel kernel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.data import buffers
from feedline.images import layout, pixels
from feedline.tf1.graph.columns import LARGE


def per_image(
    column: Any, size: tuple | None, dtype: Any, write: Callable[[Any, Any], None]
) -> Any:
    """Makes room for results of `size`, and has `write(images, out)` fill it."""
    if isinstance(column, list):
        if column[0].ndim != 3 or len({row.shape[2:] for row in column}) > 1 or size is None:
            return [per_image(row[None], size, dtype, write)[0] for row in column]
        images, leading = column, (len(column),)
    else:
        images, leading = (
            column.reshape(math.prod(column.shape[:-3]), *column.shape[-3:]),
            column.shape[:-3],
        )
    shape = (*(size or column.shape[-3:-1]), column[0].shape[-1])
    if len(leading) == 1 and math.prod(shape) * np.dtype(dtype).itemsize >= LARGE:
        write(images, rows := [buffers.empty(shape, dtype) for _ in images])
        return rows
    write(images, out := buffers.empty((len(images), *shape), dtype))
    return out.reshape(*leading, *shape)


def sizes_of(images: Any) -> np.ndarray:
    if isinstance(images, np.ndarray):
        return np.broadcast_to(images.shape[1:3], (len(images), 2))
    return np.array([image.shape[:2] for image in images])


def windows(own: np.ndarray, size: Any = None, corner: Any = 0) -> np.ndarray:
    """Views that cut `size` at `corner` out of images of the sizes `own`: by default, all."""
    views = np.zeros((len(own), layout.VIEW_COLUMNS), np.int32)
    views[:, layout.HEIGHT : layout.WIDTH + 1] = own
    views[:, layout.SCALED_HEIGHT : layout.SCALED_WIDTH + 1] = own
    views[:, layout.OUT_TOP : layout.OUT_LEFT + 1] = corner
    views[:, layout.OUT_HEIGHT : layout.OUT_WIDTH + 1] = own if size is None else size
    return views


def interleaved(column: np.ndarray) -> np.ndarray:
    """The same values, contiguous if they are images that lie in planes. NumPy is slow at that."""
    planar = column.ndim > 3 and 1 < column.shape[-1] <= 4 and column.strides[-2] == column.itemsize
    if not (planar and column.size and column.dtype in pixels.READABLE):
        return column
    images = column.reshape(-1, *column.shape[-3:])
    out = buffers.empty(images.shape, images.dtype)
    pixels.paint(images, windows(sizes_of(images)), layout.Style(), out)
    return out.reshape(column.shape)


def rescaled(column: np.ndarray, scale: float, offset: float) -> np.ndarray:
    """`column * scale + offset` in float32, rounded after each of the two steps."""
    out = buffers.empty(column.shape, np.float32)
    if column.size:
        width = math.prod(column.shape[-3:])
        source, target = (x.reshape(1, -1, width, 1) for x in (column, out))
        style = layout.Style(scale=(scale,), offset=(offset,))
        pixels.paint(source, windows(sizes_of(source)), style, target)
    return out
