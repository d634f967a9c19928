"""Boxes in YOLO's format: a text file for each image."""

import os
from array import array
from collections.abc import Iterable, Iterator

import numpy as np

from feedline.data.chunk import Chunk, blame
from feedline.data.ragged import Ragged
from feedline.dataset import Dataset
from feedline.errors import DataError, NotClasses
from feedline.io import storage
from feedline.io.paths import PathLike, normalize
from feedline.names import escaped
from feedline.sources import splits
from feedline.sources.annotations import photos, yolo_files
from feedline.sources.annotations.yolo_files import Description, LabelFiles
from feedline.sources.image_files import ImageFiles
from feedline.sources.labels import given_classes
from feedline.sources.path_table import PathTable

_FILES_AT_ONCE = 1024


def yolo(
    images: PathLike, labels: PathLike | None = None, classes: Iterable[str] | None = None
) -> Dataset:
    """The images below a folder, sorted by path, with YOLO labels: `image`, `boxes` and `label`.

    Boxes are x0, y0, x1, y1 in pixels of the upright photo. A polygon or a pose gives its box. An
    image without a label file has no objects.

    Args:
        images: The folder, as a path or a URL.
        labels: The folder of the text files. By default it is `labels` in place of `images` in the
            path, or else they lie beside the images.
        classes: The class names in label order. By default they come from a `classes.txt`,
            `obj.names` or `data.yaml` near the labels, if there is one.

    Example:
        >>> fl.yolo("dataset/images/train")
    """
    images, classes = normalize(images), given_classes(classes)
    names = photos.images_in(images)
    if labels is not None:
        photos.require_folder(labels := normalize(labels))
    files = yolo_files.find_labels(images, names, labels)
    if labels is None:
        _require_one_split(images, names, files.folder)
    try:
        description = yolo_files.describe(files.folder)
    except DataError:
        if classes is None:
            raise
        description = Description()
    if classes is not None:
        description = Description(classes, description.keypoints)
    objects, offsets = _read_objects(files, description)
    table = {"image": PathTable(images, [escaped(images, name) for name in names])}
    return Dataset(Yolo("yolo", images, table, {}, description.classes, None, objects, offsets))


class Yolo(ImageFiles):
    """Holds boxes as shares of the size, which only the photo's header gives."""

    upright = True

    def read(self, indices: np.ndarray) -> Chunk:
        chunk, sizes, _, errors = photos.measure(super().read(indices), self.folder)
        boxes = chunk.columns["boxes"]
        assert isinstance(boxes, Ragged)
        boxes.values *= np.tile(sizes, 2)[boxes.owners]
        return chunk.fail(errors)


class SeveralSplits(NotClasses):
    """Training and validation images together, which may be looked at but not trained on."""

    labels: str
    """With this argument the folder opens all the same."""


def _require_one_split(images: str, names: list[str], labels: str) -> None:
    folders = {name.rpartition("/")[0] for name in names}
    tops = {folder.removeprefix("images/").partition("/")[0]: folder for folder in sorted(folders)}
    try:
        splits.require_classes(images, list(tops), discrete=False)
    except NotClasses:
        error = SeveralSplits(
            f"{images}: its folders {list(tops)!r:.200} look like splits. Give one of them, as in "
            f'yolo("{os.path.join(images, tops.get("train", max(folders)))}"), or pass '
            f'labels="{labels}" to read them all.'
        )
        error.labels = labels
        raise error from None


def _read_objects(
    files: LabelFiles, description: Description
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    boxes, labels, offsets = array("f"), array("q"), array("q", [0])
    classes = description.classes
    for path, content in _contents(files):
        for number, line in enumerate(yolo_files.lines_of(content), 1):
            if not (row := line.partition("#")[0].strip()):
                continue
            try:
                label, box = yolo_files.read_object(row, description.keypoints)
                if classes is not None and label >= len(classes):
                    raise ValueError(f"is past the {len(classes)} classes in {description.path}")
            except ValueError as error:
                raise DataError(f"{path}:{number}: {row[:80]!r} {error}.") from None
            labels.append(label)
            boxes.extend(box)
        offsets.append(len(labels))
    return {"boxes": np.array(boxes).reshape(-1, 4), "label": np.array(labels)}, np.array(offsets)


def _contents(files: LabelFiles) -> Iterator[tuple[str, bytes]]:
    """The path and the content of each image's label file. Both are empty where it has none."""
    for start in range(0, len(files.names), _FILES_AT_ONCE):
        names = files.names[start : start + _FILES_AT_ONCE]
        paths = [files.path(name) for name in names if name]
        contents, errors = storage.read_files(paths)
        for row, error in errors.items():
            raise DataError(str(blame(paths[row], error))) from error
        found = zip(paths, contents, strict=True)
        yield from (next(found) if name else ("", b"") for name in names)
