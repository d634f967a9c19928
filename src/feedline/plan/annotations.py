"""The fields that follow an image through geometry ops: its mask and its boxes."""

from collections.abc import Iterable

import numpy as np

from feedline.data.chunk import Errors
from feedline.data.columns import Column
from feedline.errors import DataError
from feedline.images.column import Images
from feedline.images.views import Boxes


def mask_errors(masks: Column, sizes: np.ndarray) -> Errors:
    """Masks that are not the size of their image. One that is not decoded yet passes."""
    if isinstance(masks, Images):
        own = masks.sizes
    else:
        pairs = zip(map(np.shape, masks), sizes.T.tolist(), strict=True)
        own = np.array([shape[:2] if len(shape) >= 2 else size for shape, size in pairs]).T
    return {
        row: other_size(sizes[:, row], own[:, row])
        for row in np.flatnonzero((own != sizes).any(axis=0)).tolist()
    }


def other_size(image: Iterable[int], mask: Iterable[int]) -> DataError:
    return DataError(
        "the image is {}x{} (height x width), but its mask is {}x{}.".format(*image, *mask)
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


def gather_boxes(column: Column) -> tuple[Boxes, Errors]:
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
    return Boxes(corners, owners), errors


def unit_errors(boxes: Boxes, sizes: np.ndarray) -> Errors:
    """Samples whose boxes are shares of the image's size."""
    corners, owners = boxes.corners, boxes.owners
    # A box that a crop has clipped to the corner, or to nothing, says nothing about its unit.
    solid = (corners[:, 1] > corners[:, 0]).all(axis=1) & (corners[:, 0] > 0).any(axis=1)
    in_pixels = owners[((corners < 0) | (corners > 1)).any(axis=(1, 2))]
    relative = np.setdiff1d(owners[solid & (sizes[:, owners] > 1).all(axis=0)], in_pixels)
    return {
        row: DataError(
            "all its boxes lie in 0..1, but geometry ops take x0, y0, x1, y1 in pixels. "
            "Multiply them by the image's width and height first."
        )
        for row in relative.tolist()
    }


def scatter_boxes(boxes: Boxes, rows: int) -> list[np.ndarray]:
    return np.split(boxes.corners.reshape(-1, 4), np.searchsorted(boxes.owners, range(1, rows)))
