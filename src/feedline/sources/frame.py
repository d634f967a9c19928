"""The columns of a data frame as a source. No frame library is imported."""

from typing import Any

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs
from feedline.data.fingerprint import digest
from feedline.data.source import Indexed
from feedline.errors import DataError, UsageError
from feedline.order.pools import numbered
from feedline.plan import fields
from feedline.sources.arrays import Arrays
from feedline.sources.image_files import ImageFiles
from feedline.sources.image_list import PathCells, warn_if_missing
from feedline.sources.labels import Labels, given_classes
from feedline.sources.list_labels import ListLabels
from feedline.sources.list_layout import Disk

_NAME = "from_frame()"
_ROWS = 1 << 14


class Frame(Indexed):
    def __init__(
        self, columns: dict[str, Any], paths: ImageFiles | None, classes: list[str] | None
    ) -> None:
        self.classes, self._paths, self._keyed = classes, paths, "key" in columns
        self._names = [*["image"] * (paths is not None), *columns]
        self._parts: list[Indexed] = [] if paths is None else [paths]
        if paths is None or columns.keys() - {"key"}:
            self._parts.append(Arrays(columns))
        self.path_fields, self.lists_files = self._parts[0].path_fields, paths is not None
        self.remote = self._parts[0].remote
        self.ragged, self.roles = self._parts[-1].ragged, self._parts[-1].roles

    def __len__(self) -> int:
        return len(self._parts[0])

    def read(self, indices: np.ndarray) -> Chunk:
        chunks = [part.read(indices).columns for part in self._parts]
        return Chunk(chunks[0] | chunks[-1] | {"key": chunks[-self._keyed]["key"]})

    def labels(self) -> np.ndarray | None:
        return self._parts[-1].labels()

    def names(self) -> Blobs | None:
        if self._paths is None:
            return self._parts[0].names()
        return self._paths.paths["image"].listed_names(self.folder)

    def describe(self) -> str:
        return f"from_frame({', '.join(self._names)})"

    def fingerprint(self) -> str:
        return digest("from_frame", *(part.fingerprint() for part in self._parts))

    def content(self) -> str:
        return self._parts[-1].content()


def read_frame(
    frame: Any,
    image: Any,
    label: Any,
    root: str | None,
    given: Any,
    separator: str | None,
    extension: str | None,
) -> Indexed:
    if hasattr(frame, "collect") and not hasattr(frame, "__len__"):
        raise UsageError(f"{_NAME} takes a table that is in memory. Pass frame.collect().")
    names = getattr(frame, "column_names", None) or getattr(frame, "columns", None)
    if names is None:
        raise UsageError(f"{_NAME} takes a pandas, Polars or Arrow table, not {frame!r:.80}.")
    if len(set(map(str, names := list(names)))) < len(names):
        raise UsageError(f"{_NAME} needs columns with different names, but got {names}.")
    # An argument that is about a column must not go unused.
    if image is None and (root is not None or extension is not None):
        image = "image"
    if label is None and (separator is not None or (given is not None and "label" in names)):
        label = "label"
    of_label = [] if label is None else label if isinstance(label, list) else [label]
    chosen = {"image": [] if image is None else [image], "label": of_label}
    for field, own in chosen.items():
        if missing := [name for name in own if name not in names]:
            raise UsageError(f"{field}={missing[0]!r} is not among the frame's columns, {names}.")
    rest = [name for name in names if name != image and name not in of_label]
    if hidden := [field for field, own in chosen.items() if own and field in rest]:
        raise UsageError(f'{hidden[0]}= would hide the frame\'s column "{hidden[0]}". Rename that.')
    columns, classes = {str(name): _column(frame, name) for name in rest}, given_classes(given)
    if of_label:
        columns["label"], classes = _labels(frame, label, ListLabels(classes, separator, False))
    paths = None
    if image is not None:
        columns["image"] = cells = fields.as_array(_column(frame, image))
        if not (len(cells) and isinstance(cells[0], bytes | np.ndarray)):
            paths = _paths(_cells(columns.pop("image"), image), Disk("", root, extension))
    return Frame(columns, paths, classes)


def _column(frame: Any, name: Any) -> Any:
    """A Hugging Face image becomes its bytes, or else its path."""
    column = frame[name]
    if "struct" in str(getattr(column, "dtype", "")).lower():  # Polars drops the fields' names.
        column = column.to_list()
    first: Any = next(iter(column), None)
    first = first.as_py() if hasattr(first, "as_py") else first
    if isinstance(first, dict) and first.keys() == {"bytes", "path"}:
        return [cell and (cell["bytes"] or cell["path"]) for cell in fields.as_array(column)]
    return column


def _cells(column: Any, name: Any) -> np.ndarray:
    values = fields.as_array(column)
    if not len(values):
        raise DataError(f"{_NAME}: the frame has no rows.")
    if isinstance(values[0], list | dict | np.ndarray):
        raise UsageError(
            f"{_NAME}: the column {name!r} holds {values[0]!r:.60}, not one value a row. Join "
            "several labels into one text and pass label_separator=, or leave the argument out."
        )
    fields.require_present(values, f"{_NAME}: the column {name!r}")
    return values


def _labels(frame: Any, label: Any, labels: ListLabels) -> Labels:
    if isinstance(label, list):
        values = np.stack([_cells(frame[name], name) for name in label], axis=1)
        return labels.from_columns(values, [*map(str, label)], True, _NAME, np.arange(len(values)))
    column = frame[label]
    if labels.separator is not None:  # An empty cell has no label.
        column = [cell if not fields.is_missing(cell) else " " for cell in fields.as_array(column)]
    distinct, codes = numbered(_cells(column, label))
    # Cells that differ only in blanks around them are one text.
    texts, merged = numbered(np.array([str(cell).strip() for cell in distinct], object))
    codes = merged[codes]
    counts = dict(zip(texts.tolist(), np.bincount(codes).tolist(), strict=True))
    found, classes = labels.read(counts, ".", lambda n: f"{_NAME}, row {(codes == n).argmax()}")
    return Labels(found[codes], classes)


def _paths(cells: np.ndarray, disk: Disk) -> ImageFiles:
    def texts(start: int) -> list[str]:
        return [str(cell).strip() for cell in cells[start : start + _ROWS].tolist()]

    column = PathCells(disk, "image", texts(0), _NAME)
    for start in range(0, len(cells), _ROWS):
        column.extend(texts(start))
    warn_if_missing(column.table, _NAME)
    return ImageFiles("from_frame", disk.root or ".", {"image": column.table}, {})
