"""A COCO file as arrays. msgspec passes over the polygons, which are most of it."""

import codecs
import re
from collections.abc import Sequence
from itertools import chain, count, repeat
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np

from feedline.data.columns import exact_array
from feedline.errors import DataError, MissingError, UsageError
from feedline.io import sniff
from feedline.io.compression import pieces
from feedline.io.paths import whence
from feedline.sources.path_table import PathTable

Id = int | str

_LIMIT = 1 << 34  # Of a compressed file, which is held in memory while it is parsed.
_LARGEST = 1 << 31  # Pixels. Sums of two still fit float32.


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Object(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: int | bool | None = None


class _Category(msgspec.Struct, gc=False):
    id: Id
    name: str | int | None = None


class _Document(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Object] | None = None
    categories: list[_Category] | None = None


class CocoFile(NamedTuple):
    paths: PathTable
    image_ids: np.ndarray
    sizes: np.ndarray
    """The stated width and height of each image, or zeros."""
    category_ids: list[Id]
    classes: list[str]
    owners: np.ndarray
    """The image of each object, by its place in the file."""
    objects: dict[str, np.ndarray]


def read_coco(path: str, root: str) -> CocoFile:
    document = _parse(path)
    images, objects = document.images, document.annotations or []
    if not images:
        raise DataError(f'{path}: "images" is empty.')
    image_ids, categories = _ids(path, "images", images), document.categories or []
    category_ids = _ids(path, "categories", categories)
    numbered = all(re.fullmatch("-?[0-9]{1,30}", str(value)) for value in category_ids)
    category_ids.sort(key=int if numbered else str)
    names = {c.id: str(c.id if c.name is None else c.name) for c in categories}
    owners = _look_up(path, objects, "image_id", "images", image_ids)
    labels = _look_up(path, objects, "category_id", "categories", category_ids)
    crowds = np.fromiter(map(bool, map(attrgetter("iscrowd"), objects)), np.int64, len(objects))
    sizes = np.array([(image.width or 0, image.height or 0) for image in images], np.float64)
    sizes[~((sizes >= 1) & (sizes < _LARGEST)).all(axis=1)] = 0
    textual = str in set(map(type, image_ids))
    return CocoFile(
        PathTable(root, _file_names(path, images)),
        np.array([*map(str, image_ids)], object) if textual else exact_array(image_ids),
        sizes.astype(np.float32),
        category_ids,
        [names[value] for value in category_ids],
        owners,
        {"boxes": _boxes(path, objects), "label": labels, "iscrowd": crowds},
    )


def _parse(path: str) -> _Document:
    text = bytearray()
    try:
        for piece in pieces(path, _LIMIT):
            text += piece
    except FileNotFoundError:
        raise MissingError(f"{path}: no such file{whence(path)}.") from None
    except IsADirectoryError:
        raise UsageError(
            f"{path} is a folder. The JSON file comes first, then the images."
        ) from None
    if text.startswith(codecs.BOM_UTF8):
        del text[: len(codecs.BOM_UTF8)]
    sniff.refuse_other_format(path, bytes(text[: sniff.HEAD_BYTES]), [sniff.JSON])
    try:
        return msgspec.json.decode(text, type=_Document, strict=False)
    except msgspec.ValidationError as error:
        problem, _, entry = str(error).partition(" - at `$.")
        raise DataError(
            f"{path}: {entry.rstrip('`') or 'not a COCO file'}: {problem}. COCO has images with "
            "id and file_name, and annotations with image_id, category_id and a bbox of 4 numbers."
        ) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DataError(path + _syntax_problem(text, str(error))) from None


def _syntax_problem(text: bytearray, problem: str) -> str:
    """The part of the message that follows the path."""
    if 0 in text[:4] or "\ufffd" in text.decode(errors="replace"):
        return ": this is not UTF-8 text, as JSON must be. Save it as UTF-8."
    if not (place := re.search(r" \(byte (\d+)\)", problem)):
        return f": this is not whole JSON ({problem}). Is the file cut short?"
    line = text.count(b"\n", 0, at := int(place[1])) + 1
    return f":{line}: {problem}, near {text[max(at - 30, 0) : at + 30].decode(errors='ignore')!r}."


def _ids(path: str, section: str, entries: Sequence[_Image | _Category]) -> list[Id]:
    ids = [entry.id for entry in entries]
    if len(set(map(str, ids))) < len(ids):
        seen: dict[str, int] = {}
        place = next(n for n, value in enumerate(ids) if seen.setdefault(str(value), n) != n)
        raise DataError(
            f"{path}: {section}[{place}] has the id {ids[place]!r:.100}, as {section}"
            f"[{seen[str(ids[place])]}] does. Were two files joined without numbering them again?"
        )
    return ids


def _look_up(
    path: str, objects: list[_Object], field: str, section: str, ids: list[Id]
) -> np.ndarray:
    """The place among `ids` of each object's `field`."""
    places, wanted = dict(zip(ids, count())), map(attrgetter(field), objects)
    found = np.fromiter(map(places.get, wanted, repeat(-1)), np.int64, len(objects))
    if rows := np.flatnonzero(found < 0).tolist():  # Converters mix 7 and "7".
        places = dict(zip(map(str, ids), count()))
        found[rows] = [places.get(str(getattr(objects[row], field)), -1) for row in rows]
    _refuse(path, objects, found < 0, field, f'which is not in "{section}"')
    return found


def _boxes(path: str, objects: list[_Object]) -> np.ndarray:
    numbers = chain.from_iterable(map(attrgetter("bbox"), objects))
    boxes = np.fromiter(numbers, np.float64, 4 * len(objects)).reshape(-1, 4)
    bad = ~np.all((boxes >= [-_LARGEST, -_LARGEST, 0, 0]) & (boxes < _LARGEST), axis=1)
    _refuse(path, objects, bad, "bbox", "which is not x, y, width and height in pixels")
    boxes[:, 2:] += boxes[:, :2]
    return boxes.astype(np.float32)


def _refuse(path: str, objects: list[_Object], bad: np.ndarray, field: str, problem: str) -> None:
    if bad.any():
        first, more = int(bad.argmax()), f" So do {bad.sum() - 1:,} more." * int(bad.sum() > 1)
        value = getattr(objects[first], field)
        raise DataError(
            f"{path}: annotations[{first}] has the {field} {value!r:.100}, {problem}.{more}"
        )


def _file_names(path: str, images: list[_Image]) -> list[str]:
    for place, image in enumerate(images):
        if not image.file_name or "\0" in image.file_name:
            raise DataError(f"{path}: images[{place}] has the file_name {image.file_name!r:.100}.")
    return [image.file_name.replace("\\", "/").removeprefix("./") for image in images]
