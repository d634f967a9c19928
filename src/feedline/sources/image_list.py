"""Reads a list of images into compact columns, a block of rows at a time."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, count, filterfalse
from typing import Any

import numpy as np

from feedline.errors import DataError, LabelError, warn
from feedline.io.lines import Block
from feedline.io.paths import is_image
from feedline.names import is_remote
from feedline.plan.matching import require_paired
from feedline.sources.annotations import box_lists
from feedline.sources.image_files import ImageFiles
from feedline.sources.list_labels import ListLabels
from feedline.sources.list_layout import ENDINGS, MENTIONS_IMAGE, Disk, ListLayout
from feedline.sources.path_table import PathTable
from feedline.tables.fields import Fields


def read_list(
    layout: ListLayout, fields: Fields, blocks: Iterator[Block], labels: ListLabels
) -> ImageFiles:
    path = layout.path
    if (first := next(blocks, None)) is None:
        raise DataError(f"{path}: no image is listed.")
    schema = fields.schema(first.rows)
    table = box_lists.BoxTable(fields, schema) if "boxes" in layout.fields else None
    paths = {
        name: _ListedPaths(layout, name) for name in ("image", "mask") if name in layout.fields
    }
    texts: dict[str, int] = defaultdict(count().__next__)  # A row holds only its label's number.
    parts: dict[str, list[np.ndarray]] = defaultdict(list)
    box_counts, labelled = [], "label" in (layout.line_fields or layout.dtypes)
    for rows, lines, _ in chain([first], blocks):
        if layout.line_fields:
            columns, faults, boxes = box_lists.read_lines(layout, labelled, rows)
        elif table:
            columns, faults, boxes = table.read(rows)
        else:
            (columns, faults), boxes = schema.read(rows), np.empty(0, np.int64)
        if 0 in rows.data:  # No path can hold one.
            nul = layout.dialect.undecodable("it holds a NUL")
            faults |= {row: nul for row, text in enumerate(rows) if 0 in text}
        if faults:
            late = f" If this is a label, line {first.numbers[0]} has no label." * (
                len(columns) == 1
            )
            raise DataError(f"{path}:{lines[min(faults)]}: {faults[min(faults)]}{late}")
        parts["key"].append(lines.astype(np.uint32))
        box_counts.append(boxes)
        for name, cells in columns.items():
            if name in paths:
                paths[name].extend_lines(list(map(str.strip, cells)), lines)
            elif name == "label" and labelled:
                parts[name].append(np.fromiter(map(texts.__getitem__, map(str.strip, cells)), "i4"))
            else:
                parts[name].append(np.array(cells, object) if isinstance(cells, list) else cells)
    values: dict[str, Any] = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    tables: dict[str, PathTable] = {name: column.table for name, column in paths.items()}
    lines, codes, classes = values.pop("key"), values.pop("label", None), labels.classes
    boxes = np.concatenate(box_counts)
    at = lines.repeat(boxes) if "boxes" in values else lines  # The line of each label.
    if codes is not None and not texts:
        titles = [layout.names[n] or str(n) for n in map(layout.find, layout.fields["label"])]
        values["label"], classes = labels.from_columns(codes, titles, bool(layout.header), path, at)
    elif "" in texts and labels.separator is None:
        if len(texts) > 1:  # A list of test images may have no label at all.
            bare = at[codes == texts[""]]
            names = dict.fromkeys(tables["image"].take(lines.searchsorted(bare)), 1)
            problem = f"{len(bare):,} of {len(lines):,} rows have no label, from this one on"
            fix = f"The columns are {layout.show()}; columns= chooses among them."
            raise LabelError.of("no_label", f"{path}:{bare[0]}", problem, names, fix)
    elif codes is not None:
        counts = dict(zip(texts, np.bincount(codes).tolist(), strict=True))
        found, classes = labels.read(
            counts, layout.decimal, lambda n: f"{path}:{at[codes == n][0]}"
        )
        values["label"] = found[codes]
    warn_if_missing(tables["image"], path)
    if "mask" in tables:
        every = np.arange(len(lines))
        require_paired(path, {name: each.take(every) for name, each in tables.items()})
    if "boxes" not in values:
        return ImageFiles("image_list", path, tables, values, classes, lines)
    if not boxes.any():  # No row has shown the other fields.
        values |= {name: np.empty(0, np.int64) for name in layout.fields if name not in tables}
    corners = values.pop("boxes").reshape(-1, 4)
    if len(huge := at[(abs(corners) > np.finfo(np.float32).max).any(axis=1)]):
        raise DataError(f"{path}:{huge[0]}: this box has no finite size.")
    values["boxes"] = corners.astype(np.float32)
    offsets = np.append(0, boxes.cumsum())
    listed = ImageFiles("image_list", path, tables, {}, classes, lines, values, offsets)
    return listed.gathered(_numbered(tables["image"]))


def warn_if_missing(images: PathTable, where: str) -> None:
    files = images.take(np.linspace(0, len(images) - 1, 20, dtype=np.int64))
    if not any(is_remote(file) or os.path.exists(file) for file in files):
        warn(
            f"{where}: the listed images seem to be missing, starting with {files[0]}. "
            "Pass root= for the folder that the paths start from."
        )


class PathCells:
    """Turns the cells of one column into paths. The first cell shows how the list writes them."""

    def __init__(self, disk: Disk, field: str, cells: list[str], where: str, fix: str = "") -> None:
        self._disk, folder = disk, disk.root
        name = next(filter(is_image, cells), cells[0]).replace("\\", "/")
        lies_below = name[:1] == "/" and not os.path.exists(name) and disk.has(name)
        inside = [
            re.escape(os.path.join(f(folder), "")) for f in (os.path.abspath, os.path.realpath)
        ]
        # What to cut from the start of a name, so that it becomes relative to the folder.
        starts = [*inside, "/+"] if disk.stated or lies_below else []
        self._start = re.compile("\0(?:" + "|".join([*starts, r"(?:\./)+"]) + ")")
        self.table = PathTable(folder)
        extension = disk.extension if field == "image" else None
        self._dotted = is_image(name)
        # What an ID may need to become the name of a file, the likeliest first.
        self._endings = ["." + extension.lstrip(".") if extension else ""]
        if extension is None and not self._dotted and not is_remote(name):
            if not (file := disk.locate(name := self._clean([name])[0])):
                raise DataError(
                    f"{where}: found no image at {os.path.join(folder, name)}, with or "
                    "without an extension. Pass root= for the folder of the images, or extension=, "
                    f'such as ".png".{fix}'
                )
            self._endings = [os.path.splitext(file)[1] if is_image(file) else "", *ENDINGS]

    def extend(self, cells: list[str]) -> None:
        names, find, endings = self._clean(cells), self._disk.find, self._endings
        if endings[1:]:
            names = [n if is_image(n) else find(n, endings) or n + endings[0] for n in names]
        elif endings[0]:
            names = [name if is_image(name) else name + endings[0] for name in names]
        if not all(unicodedata.is_normalized(form, "".join(names)) for form in ("NFC", "NFD")):
            names = [name if name.isascii() else find(name, [""]) or name for name in names]
        self.table.extend(names)

    def _clean(self, cells: list[str]) -> list[str]:
        text = ("\0" + "\0".join(cells)).replace("\\", "/")
        if "\0~/" in text:
            text = text.replace("\0~/", "\0" + os.path.expanduser("~/"))
        return self._start.sub("\0", text).split("\0")[1:]


class _ListedPaths(PathCells):
    def __init__(self, layout: ListLayout, field: str) -> None:
        self._layout, self._field, column = layout, field, layout.find(layout.fields[field])
        cells = [cell for row in layout.sample for cell in row[column : column + 1]] or [""]
        fix = (
            f" The columns are {layout.show()}; columns= chooses among them, and header= says if "
            "they have names."
        )
        super().__init__(layout.disk, field, cells, layout.path, fix)

    def extend_lines(self, cells: list[str], lines: np.ndarray) -> None:
        for cell in filterfalse(is_image, cells) if self._dotted else [""] * ("" in cells):
            if "." not in cell or MENTIONS_IMAGE.search(cell):
                line = lines[cells.index(cell)]
                raise DataError(
                    f"{self._layout.path}:{line}: {cell!r:.200} names no {self._field} like the "
                    f"other rows. Is this a footer, or a title to leave out with skip={line}? If "
                    f"it has a label, line {self._layout.line + self._layout.header} has no label."
                )
        self.extend(cells)


def _numbered(images: PathTable) -> np.ndarray:
    """The number of each row's image, in the order of first sight."""
    seen: dict[str, int] = defaultdict(count().__next__)
    blocks = np.array_split(np.arange(len(images)), -(-len(images) // 1024))
    return np.fromiter((seen[name] for rows in blocks for name in images.take(rows)), np.int64)
