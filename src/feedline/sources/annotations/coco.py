"""Boxes in COCO's JSON format."""

import numpy as np

from feedline import arguments
from feedline.data.chunk import Chunk, Errors
from feedline.data.ragged import Ragged
from feedline.dataset import Dataset
from feedline.errors import DataError
from feedline.io.paths import PathLike, normalize
from feedline.names import name_of
from feedline.sources.annotations import photos
from feedline.sources.annotations.coco_file import read_coco
from feedline.sources.image_files import ImageFiles, by_owner

_OVERHANG = 1.05  # A box that reaches further was not drawn on an image of the stated size.


def coco(
    annotations: PathLike, root: PathLike, crowd: bool = False, *, resized: bool | None = None
) -> Dataset:
    """The images of a COCO file, in its order: fields `image`, `boxes`, `label` and `image_id`.

    Boxes are x0, y0, x1, y1 in the photo's pixels. Labels count from 0 in the order of the category
    IDs, with the names in `classes` and the IDs in `category_ids`. Images without objects stay.

    Args:
        annotations: The JSON file, as a path or a URL. It may be compressed.
        root: The folder that each `file_name` starts from.
        crowd: Keeps the crowds, and adds `iscrowd` with a 0 or 1 for each box.
        resized: For photos of another size than the file states. `True` scales their boxes, and
            `False` leaves them. By default they are scaled if the photo has the stated proportions,
            and otherwise it is a bad sample.

    Example:
        >>> fl.coco("annotations/instances_train2017.json", "train2017")
    """
    arguments.choice("crowd", crowd, (True, False))
    arguments.choice("resized", resized, (None, True, False))
    return Dataset(Coco(normalize(annotations), normalize(root), crowd, resized))


class Coco(ImageFiles):
    """Which way up a rotated photo was annotated is left to `Decode(orient=)`. The stated size does
    not settle it, since converters take that from the stored pixels whatever the annotator saw."""

    def __init__(self, path: str, root: str, crowd: bool, resized: bool | None) -> None:
        file = read_coco(path, root)
        photos.require_folder(root)
        kept = np.flatnonzero((file.objects["iscrowd"] == 0) | crowd)
        order, offsets = by_owner(file.owners[kept], len(file.paths))
        objects = {n: v[kept[order]] for n, v in file.objects.items() if crowd or n != "iscrowd"}
        values = {"image_id": file.image_ids}
        super().__init__(
            "coco", path, {"image": file.paths}, values, file.classes, None, objects, offsets
        )
        self.category_ids, self._resized = file.category_ids, resized
        self._sizes = file.sizes if resized is not False and file.sizes.any() else None

    def origin(self, index: int) -> str:
        return f"{name_of(self.path)}: images[{index}]"

    def read(self, indices: np.ndarray) -> Chunk:
        if self._sizes is None:
            return super().read(indices)
        chunk, upright, stored, unknown = photos.measure(super().read(indices), self.folder)
        stated, boxes = self._sizes[indices], chunk.columns["boxes"]
        differs = stated.all(axis=1) & (stated != upright).any(1) & (stated != stored).any(1)
        differs[list(unknown)] = False  # `Decode` will say what is wrong with those.
        if not differs.any():
            return chunk
        assert isinstance(boxes, Ragged)
        actual = np.where(_misfit(stated, stored) < _misfit(stated, upright), stored, upright)
        errors = {} if self._resized else _doubts(boxes, stated, actual, differs)
        scales = np.divide(actual, stated, np.ones(stated.shape), where=differs[:, None])
        boxes.values *= np.tile(scales, 2)[boxes.owners]
        return chunk.fail(errors)


def _misfit(stated: np.ndarray, actual: np.ndarray) -> np.ndarray:
    """How far the proportions differ, as `[n, 1]`. Up to 1 is the rounding of a resized copy."""
    areas = stated.astype(np.float64) * actual[:, ::-1]
    rounding = np.maximum(stated.sum(axis=1), actual.sum(axis=1))
    return (abs(areas[:, 0] - areas[:, 1]) / rounding)[:, None]


def _doubts(boxes: Ragged, stated: np.ndarray, actual: np.ndarray, differs: np.ndarray) -> Errors:
    """The rows whose photo may be no resized copy, but cropped or turned, or its size made up."""
    owners = boxes.owners
    beyond = (boxes.values[:, 2:] > _OVERHANG * stated[owners]).any(axis=1)
    doubtful = differs[owners] & (beyond | (_misfit(stated, actual)[owners, 0] > 1))
    message = (
        "the photo is {}x{} (width x height), but its boxes are for {:g}x{:g}. Pass "
        "coco(resized=True) if the photos are resized copies, or resized=False if the stated sizes "
        "are wrong."
    )
    rows = np.unique(owners[doubtful]).tolist()
    return {row: DataError(message.format(*actual[row], *stated[row])) for row in rows}
