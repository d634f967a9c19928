"""YOLO's text files: where they lie, the objects in them, and the names of the classes."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from feedline.errors import DataError, MissingError, RefusedError
from feedline.io import paths, storage
from feedline.names import escaped, is_remote
from feedline.plan.matching import stems_of

_LAST_IMAGES = re.compile(r"(.*/|)(?:(?:jpeg)?images?|imgs?)/", re.IGNORECASE | re.DOTALL)
_INNER_FOLDER = re.compile("label|train|val|test|obj", re.IGNORECASE)
_NAME_FILES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")
_LEVELS = 3  # From `labels/train` or `train/labels` up to the dataset's own folder.
_ROUNDING = 0.01  # How far a value may lie outside 0..1, as in Ultralytics.
_MOST_CLASSES = 1 << 31


class LabelFiles(NamedTuple):
    folder: str
    names: list[str | None]
    """For each image, its file below `folder`."""

    def path(self, name: str) -> str:
        return os.path.join(self.folder, escaped(self.folder, name))


def find_labels(images: str, names: list[str], labels: str | None) -> LabelFiles:
    """Ultralytics keeps them under `labels` in place of `images`, and Darknet beside the images."""
    folders = [labels] if labels is not None else list(_likely_folders(images))
    for folder in folders:
        texts = (
            [n for n in paths.walk(folder) if n.lower().endswith(".txt")] if _has(folder) else []
        )
        stems = stems_of(texts)
        known = dict(zip(map(str.lower, stems), texts, strict=True))
        known |= zip(stems, texts, strict=True)
        found = [
            next(filter(None, map(known.get, _spellings(name, stem))), None)
            for name, stem in zip(names, stems_of(names), strict=True)
        ]
        if any(found):
            return LabelFiles(folder, found)
    raise MissingError(
        f"{images}: none of the {len(names):,} images has a label file, such as "
        f"{stems_of(names[:1])[0]}.txt, in {' or '.join(folders)}. Pass their folder as labels=."
    )


def _likely_folders(images: str) -> Iterator[str]:
    for path in (images, _whole(images)):  # As it was typed if possible, for the messages.
        if (other := _swapped(folder := os.path.join(path, ""))) != folder:
            yield other.rstrip("/")
            break
    yield images


def _spellings(name: str, stem: str) -> Iterator[str]:
    for spelling in (stem, _swapped(stem), name):  # The last is `1.jpg.txt`.
        yield from (spelling, spelling.lower())


def _swapped(path: str) -> str:
    match = _LAST_IMAGES.match(path)
    return f"{match[1]}labels/{path[match.end() :]}" if match else path


def _whole(folder: str) -> str:
    return folder.rstrip("/") if is_remote(folder) else os.path.abspath(folder)


def _has(folder: str) -> bool:
    return is_remote(folder) or os.path.isdir(folder)


def lines_of(content: bytes) -> list[str]:
    return content.decode("utf-8-sig", "replace").splitlines()


def read_object(line: str, keypoints: int = 0) -> tuple[int, list[float]]:
    """A row's class, and its x0, y0, x1, y1 as shares of the size. `ValueError` says what is wrong.

    `keypoints` is how many numbers follow the box in a row of poses, if that is known.
    """
    try:
        label, *values = map(float, line.split())
    except ValueError:
        raise ValueError("is not numbers, with spaces between them and . in fractions") from None
    if not (label.is_integer() and 0 <= label < _MOST_CLASSES):
        raise ValueError("does not start with a class number, from 0")
    is_box = len(values) in (4, 4 + keypoints) or _has_keypoints(values)
    if not is_box and (len(values) < 6 or len(values) % 2):
        raise ValueError("is not a class and then x, y, width and height, or a polygon's points")
    values = values[:4] if is_box else values
    low, high, total = min(values), max(values), sum(values)
    if low < -_ROUNDING or high > 1 + _ROUNDING or total != total:
        raise ValueError("has values outside 0..1. Divide pixels by the image's width and height")
    if is_box:
        x, y, half_width, half_height = *values[:2], max(values[2], 0) / 2, max(values[3], 0) / 2
        box = [x - half_width, y - half_height, x + half_width, y + half_height]
    else:
        box = [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]
    # A box that really hangs over the edge stays as it is, for `feedline check` to find.
    if low < 0 or high > 1 or 0 < max(-min(box), max(box) - 1) <= _ROUNDING:
        box = [min(max(side, 0), 1) for side in box]
    return int(label), box


def _has_keypoints(values: list[float]) -> bool:
    """After the box, each has x, y and a visibility. Five points on the border may look so too."""
    if len(values) % 3 != 1 or not {0, 1, 2}.issuperset(visible := values[6::3]):
        return False
    return bool(visible) and (len(values) != 10 or 2 in visible)


class Description(NamedTuple):
    classes: list[str] | None = None
    keypoints: int = 0
    path: str = "classes="


def describe(folder: str) -> Description:
    """From the nearest file that names the classes, in the folder of the labels or above it."""
    folder = _whole(folder)
    for _ in range(_LEVELS):
        files = [f"{folder}/{name}" for name in _NAME_FILES]
        try:
            contents, errors = storage.read_files(files)
        except RefusedError:  # Access may end at the folder that was named.
            break
        for row, path in enumerate(files):
            if row not in errors and (found := _description(path, contents[row])).classes:
                return found
        folder, name = os.path.split(folder)
        if not _INNER_FOLDER.search(name):
            break
    return Description()


def _description(path: str, content: bytes) -> Description:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeError:
        raise DataError(f"{path}: this is not UTF-8. Save it so, or pass classes=.") from None
    if not path.endswith(".yaml"):
        return Description([line.strip() for line in text.rstrip().splitlines()], 0, path)
    import yaml  # type: ignore[import-untyped, unused-ignore]

    try:
        settings = yaml.load(text, yaml.BaseLoader)  # Only text, so the class `no` is not False.
        names = settings.get("names", [])
        if isinstance(names, dict):
            names = [names[str(number)] for number in range(len(names))]
        points, each = map(int, settings.get("kpt_shape", "00"))
        if isinstance(names, list) and all(isinstance(name, str) for name in names):
            return Description(names, points * each, path)
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        pass
    raise DataError(
        f'{path}: this is not YAML whose "names" are a list, or numbered from 0. Mend it, or pass '
        "classes=."
    )
