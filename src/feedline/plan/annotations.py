"""The fields that follow an image through geometry ops: its mask and its boxes."""

import warnings
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Column
from feedline.errors import DataError, UsageError
from feedline.images.views import Boxes

Errors = dict[int, Exception]


def is_encoded(value: Any) -> bool:
    return isinstance(value, str | bytes) or hasattr(value, "__fspath__")


def check_masks(masks: Column, sizes: np.ndarray) -> Errors:
    """Masks that are not the size of their image."""
    errors: Errors = {}
    for row, (mask, (height, width)) in enumerate(zip(masks, sizes.T.tolist(), strict=True)):
        shape = np.shape(mask)
        if len(shape) >= 2 and shape[:2] != (height, width):
            errors[row] = DataError(
                f"the image is {height}x{width} (height x width), "
                f"but its mask is {shape[0]}x{shape[1]}."
            )
    return errors


def require_decoded_masks(chunk: Chunk, op: object) -> None:
    if is_encoded(chunk.columns["mask"][0]):
        raise UsageError(
            f"{chunk.columns['key'][0]}: the mask has to follow {op}, but is not decoded. "
            "Put DecodeMask() before it."
        )


def rotated_errors(rotated: np.ndarray) -> Errors:
    return {
        row: DataError(
            "the photo's EXIF data rotates it, and nothing says which way up its mask or boxes "
            "were drawn. Pass Decode(orient=True) if on the upright photo, or orient=False if on "
            "the stored pixels."
        )
        for row in np.flatnonzero(rotated).tolist()
    }


def gather_boxes(column: Column, sizes: np.ndarray) -> tuple[Boxes, Errors]:
    errors: Errors = {}
    arrays = []
    for row, value in enumerate(column):
        try:
            boxes = np.asarray(value, np.float32)
        except (TypeError, ValueError):
            boxes = np.ones(1, np.float32)
        if boxes.size and boxes.shape[1:] != (4,):
            errors[row] = DataError(f"boxes must be [n, 4] of x0, y0, x1, y1, not {value!r:.80}.")
            boxes = boxes.ravel()[:0]
        arrays.append(boxes.reshape(-1, 2, 2))
    corners = np.concatenate(arrays)
    owners = np.repeat(np.arange(len(arrays)), [len(boxes) for boxes in arrays])
    # Boxes that an earlier crop has clipped to nothing say nothing about their unit.
    solid = (corners[:, 1] > corners[:, 0]).all(axis=1) & (sizes[:, owners] > 1).all(axis=0)
    if solid.any() and corners.min() >= 0 and corners.max() <= 1:
        warnings.warn(
            "All boxes lie in 0..1, but geometry ops take them as x0, y0, x1, y1 in pixels. "
            "Multiply them by the image's width and height first.",
            stacklevel=1,
        )
    return Boxes(corners, owners), errors


def scatter_boxes(boxes: Boxes, rows: int) -> list[np.ndarray]:
    return np.split(boxes.corners.reshape(-1, 4), np.searchsorted(boxes.owners, range(1, rows)))
