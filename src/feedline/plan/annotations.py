"""Checks that masks, boxes and other fields belong to their image, and will stay on it."""

from collections.abc import Iterable, Mapping

import numpy as np

from feedline.data.chunk import Errors
from feedline.data.columns import Column
from feedline.errors import DataError, UsageError
from feedline.images.column import Images, sizes_of
from feedline.ops.facts import Facts

_USUAL_NAMES = {"keypoints": "points", "bboxes": "boxes"}


def mask_errors(masks: Column, sizes: np.ndarray, name: str = "mask") -> Errors:
    """Masks that are not the size of their image. One that is not decoded yet passes."""
    if isinstance(masks, Images):
        own = masks.sizes
    else:
        pairs = zip(map(np.shape, masks), sizes.T.tolist(), strict=True)
        own = np.array([shape[:2] if len(shape) >= 2 else size for shape, size in pairs]).T
    return {
        row: other_size(sizes[:, row], own[:, row], name)
        for row in np.flatnonzero((own != sizes).any(axis=0)).tolist()
    }


def other_size(image: Iterable[int], mask: Iterable[int], name: str = "mask") -> DataError:
    return DataError(
        "the image is {}x{} (height x width), but its {} is {}x{}.".format(*image, name, *mask)
    )


def multiples(images: Images, sizes: np.ndarray, name: str) -> tuple[np.ndarray, Errors]:
    """How many times as large as the image each linked image is."""
    factors = np.maximum((own := images.sizes)[0] // sizes[0], 1)
    return factors, {
        row: DataError(f"{other_size(sizes[:, row], own[:, row], name)} That is no whole multiple.")
        for row in np.flatnonzero((own != sizes * factors).any(axis=0)).tolist()
    }


def rotated_errors(rotated: np.ndarray, upright: bool) -> Errors:
    reason = (
        "the photo's EXIF data rotates it, and nothing says which way up its mask or boxes "
        "were drawn. Pass Decode(orient=True) if on the upright photo, or orient=False if on "
        "the stored pixels."
    )
    if upright:
        reason = "its boxes are on the upright photo, but EXIF rotates it. Drop orient=False."
    return {row: DataError(reason) for row in np.flatnonzero(rotated).tolist()}


def unlinked(columns: Mapping[str, Column], facts: Facts) -> dict[str, np.ndarray | None]:
    """The fields without a role that may lie on the image. Pictures come with their sizes, as
    `[layouts, 2, n]`."""
    found: dict[str, np.ndarray | None] = {}
    for name, column in columns.items():
        if name == "image" or facts.roles.get(name, "per_box") != "per_box":
            continue
        if name in _USUAL_NAMES:
            found[name] = None
        elif (sizes := sizes_of(column, "last")) is not None:
            found[name] = np.array([sizes, sizes_of(column, "first")])
    return found


def left_behind(key: str, name: str, op: object) -> UsageError:
    return UsageError(
        f'{key}: {op} moves "image", but "{name}" would stay behind. Put link({name}='
        f'"{_USUAL_NAMES.get(name, "image")}") before it, or another role such as "mask", or '
        f"link({name}=None) if it is not to follow."
    )
