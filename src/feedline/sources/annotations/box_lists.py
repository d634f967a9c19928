"""The boxes of an image list: a table with a row for each box, or a line for each image."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from feedline.data.columns import Blobs
from feedline.tables.layout import NUMBER, Layout
from feedline.tables.schema import Schema

_BOX = re.compile(",".join([f"({NUMBER.pattern})"] * 4) + r"(?:,([^\s,]++))?+(?:\s++|$)")
_FIRST_BOX = re.compile(rf"\s(?={NUMBER.pattern},{NUMBER.pattern},)")


class BoxRows(NamedTuple):
    columns: dict[str, Any]
    """Paths have a value for each row, and all other fields one for each box."""
    faults: dict[int, str]
    counts: np.ndarray
    """Of the boxes in each row."""


def read_table(schema: Schema, rows: Blobs) -> BoxRows:
    """A row whose four cells are empty only names an image, whatever its other cells hold."""
    first = [
        replace(field, default=np.nan) if field.name == "boxes" and field.default is None else field
        for field in schema.fields
        if field.name in ("image", "mask", "boxes")
    ]
    columns, faults = Schema(schema.layout, first).read(rows)
    missing = np.isnan(columns["boxes"])
    filled = np.flatnonzero(~missing.all(axis=1))
    for row in filled[missing[filled].any(axis=1)].tolist():
        faults[row] = "the box lacks a number. For an image without objects, leave all four empty."
    columns["boxes"] = columns["boxes"][filled]
    if len(filled) and (others := [f for f in schema.fields if f.name not in columns]):
        more, reasons = Schema(schema.layout, others).read(rows.take(filled))
        columns |= more
        faults |= {int(filled[row]): reason for row, reason in reasons.items()}
    return BoxRows(columns, faults, np.bincount(filled, minlength=len(rows)))


def line_fields(lines: Sequence[str]) -> list[str]:
    """The fields that these lines give if they read `path x0,y0,x1,y1,class ...`, or else none."""
    tails = [tail for _, tail in map(path_and_tail, lines) if tail]
    found = [boxes for boxes in map(_boxes, tails) if boxes]
    if 2 * len(found) <= len(tails):
        return []
    if all(len(boxes) == 1 for boxes in found):  # These could be labels: `0,1,0,0` or `3,7,1,9`.
        corners = np.array([boxes[0][:4] for boxes in found], np.float64)
        if 2 * (corners[:, 2:] > corners[:, :2]).all(axis=1).sum() <= len(found):
            return []
    return ["image", "boxes", "label"] if found[0][0][4] else ["image", "boxes"]


def path_and_tail(line: str) -> list[str]:
    path, *tail = _FIRST_BOX.split(line.strip(), maxsplit=1)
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
    boxes, end = [], 0
    while match := _BOX.match(tail, end):
        boxes.append(match.groups(""))
        end = match.end()
    return boxes if end == len(tail) else []
