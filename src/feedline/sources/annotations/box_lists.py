"""The boxes of an image list: a table with a row for each box, or a line for each image."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from feedline.data.columns import Blobs
from feedline.errors import DataError
from feedline.tables.fields import Fields
from feedline.tables.layout import NUMBER, Layout
from feedline.tables.schema import Schema

_COMMA = ", ?+"
_STARTS_BOX = f"(?={NUMBER.pattern}{_COMMA}{NUMBER.pattern},)"
_AFTER_PATH = re.compile(rf"(?<![,\s])\s++{_STARTS_BOX}")
_BETWEEN_BOXES = re.compile(rf"(?<![,\s;|])[\s;|]++{_STARTS_BOX}")
# A class's name may hold spaces, but a number and then more is a broken box.
_BOX = re.compile(
    _COMMA.join([f"({NUMBER.pattern})"] * 4) + rf"(?:{_COMMA}([^\d\s,][^,]*+|[^\s,;]++))?;?"
)
_ENOUGH_BOXES = 8  # To tell from their numbers where the class stands.


class BoxRows(NamedTuple):
    columns: dict[str, Any]
    """Paths have a value for each row, and all other fields one for each box."""
    faults: dict[int, str]
    counts: np.ndarray
    """Of the boxes in each row."""


class BoxTable:
    """A row whose four cells are empty only names an image, whatever its other cells hold."""

    def __init__(self, fields: Fields, schema: Schema) -> None:
        own = [
            replace(f, default=np.nan) if f.name == "boxes" and f.default is None else f
            for f in schema.fields
            if f.name in ("image", "mask", "boxes")
        ]
        self._fields, self._own = fields, Schema(schema.layout, own)
        self._others: Schema | None = None
        """Their types come from the first rows that have boxes."""

    def read(self, rows: Blobs) -> BoxRows:
        columns, faults = self._own.read(rows)
        missing = np.isnan(columns["boxes"])
        filled = np.flatnonzero(~missing.all(axis=1))
        for row in filled[missing[filled].any(axis=1)].tolist():
            faults[row] = "the box lacks a number. Where there is no object, leave all four empty."
        columns["boxes"], with_boxes = columns["boxes"][filled], rows.take(filled)
        if len(filled) and self._others is None:
            others = [f for f in self._fields.schema(with_boxes).fields if f.name not in columns]
            self._others = Schema(self._own.layout, others)
        if len(filled) and self._others and self._others.fields:
            more, reasons = self._others.read(with_boxes)
            columns |= more
            faults |= {int(filled[row]): reason for row, reason in reasons.items()}
        return BoxRows(columns, faults, np.bincount(filled, minlength=len(rows)))


def line_fields(path: str, lines: Sequence[str]) -> list[str]:
    """The fields that these lines give if they read `path x0,y0,x1,y1,class ...`, or else none."""
    tails = [tail for _, tail in map(path_and_tail, lines) if tail]
    found = [boxes for boxes in map(_boxes, tails) if boxes]
    if 2 * len(found) <= len(tails):
        return []
    if _class_comes_first([box for boxes in found for box in boxes]):
        raise DataError(
            f"{path}: in boxes such as {','.join(found[0][0])}, the class seems to come first. "
            "Write them as x0,y0,x1,y1,class. If the numbers are labels, pass label_separator=."
        )
    if all(len(boxes) == 1 for boxes in found):  # These could be labels: `0,1,0,0` or `3,7,1,9`.
        corners = np.array([boxes[0][:4] for boxes in found], np.float64)
        if 2 * (corners[:, 2:] > corners[:, :2]).all(axis=1).sum() <= len(found):
            return []
    return ["image", "boxes", "label"] if found[0][0][4] else ["image", "boxes"]


def path_and_tail(line: str) -> list[str]:
    path, *tail = _AFTER_PATH.split(line.strip(), maxsplit=1)
    return [path.strip().strip('"'), "".join(tail)]


def read_lines(layout: Layout, labelled: bool, rows: Blobs) -> BoxRows:
    paths, boxes, faults, counts = [], [], {}, []
    for row, line in enumerate(map(layout.text, rows)):
        path, tail = path_and_tail(line)
        own = _boxes(tail)
        if re.search("[\udc80-\udcff]", line):
            faults[row] = layout.dialect.undecodable("invalid bytes")
        elif (tail and not own) or any(bool(box[4]) != labelled for box in own):
            faults[row] = (
                f"{tail!r:.200} is not boxes of x0,y0,x1,y1{',class' * labelled}, as in the other "
                "lines. If the numbers are labels, pass label_separator=."
            )
        paths.append(path)
        boxes += own
        counts.append(len(own))
    corners = np.array([box[:4] for box in boxes], np.float64).reshape(-1, 4)
    labels = {"label": [box[4] for box in boxes]} if labelled else {}
    return BoxRows({"image": paths, "boxes": corners, **labels}, faults, np.array(counts))


def _boxes(tail: str) -> list[tuple[str, ...]]:
    """Four numbers and the class, if any, of each box. Empty unless the text is all boxes."""
    matches = list(map(_BOX.fullmatch, _BETWEEN_BOXES.split(tail)))
    return [match.groups("") for match in matches if match] if all(matches) else []


def _class_comes_first(boxes: list[tuple[str, ...]]) -> bool:
    """What would be the class is then y1: it varies, and always passes the y0 two before it."""
    if len(boxes) < _ENOUGH_BOXES or not all(NUMBER.fullmatch(box[4]) for box in boxes):
        return False
    first, _, third, _, last = np.array(boxes, np.float64).T
    return bool((last > third).all()) and len(set(first)) < len(set(last))
