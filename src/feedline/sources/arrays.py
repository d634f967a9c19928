"""Columns that are already in memory, or mapped into it."""

import os
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from feedline.data import columns
from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs, Column, Keys
from feedline.data.fingerprint import amended, column_digest, digest
from feedline.data.mapped import by_reference
from feedline.data.ownership import shared
from feedline.data.ragged import Ragged
from feedline.data.source import Indexed
from feedline.errors import UsageError
from feedline.names import name_of
from feedline.plan.matching import require_paired
from feedline.sources.path_table import PathTable

_PROBES = 256  # A fingerprint looks at this many rows, so that it is quick for any size.
_PROBE_VALUES = 4096
_NO_PREFIX = ("",)


class Arrays(Indexed):
    _content: str | None = None

    def __init__(self, given: Mapping[str, Any]) -> None:
        if not given.keys() - {"key"}:
            raise UsageError("from_arrays needs columns by name: from_arrays(image=x, label=y).")
        self._columns = {name: _as_column(name, values) for name, values in given.items()}
        lengths = {name: len(column) for name, column in self._columns.items()}
        if len(set(lengths.values())) > 1:
            raise UsageError(f"from_arrays needs columns of one length, but got {lengths}.")
        if "key" in self._columns:
            self._columns["key"] = [str(key) for key in self._columns["key"]]
        require_paired("from_arrays()", self._columns)
        per_box = _per_box(self._columns)
        self.ragged = frozenset(per_box)
        plain = {name: items for name, rows in per_box.items() if (items := _plain(rows))}
        self.roles = {name: "per_box" for name in plain if name != "label"}
        self._compact = self._columns | {
            name: Ragged.counted(columns.exact_array(items), list(map(len, per_box[name])))
            for name, items in plain.items()
            if not any(isinstance(item, str) for item in items)
        }

    def __reduce__(self) -> tuple:
        # Going through `__init__` marks the arrays as shared again.
        given = {name: by_reference(column) for name, column in self._columns.items()}
        return Arrays, (given,), {"folder": self.folder}

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def read(self, indices: np.ndarray) -> Chunk:
        keys: dict[str, Column] = {"key": Keys(_NO_PREFIX, np.zeros_like(indices), indices)}
        return Chunk(keys | {n: columns.take(c, indices) for n, c in self._compact.items()})

    def labels(self) -> np.ndarray | None:
        labels = self._columns.get("label")
        return labels if isinstance(labels, np.ndarray) else None

    def names(self) -> Blobs | None:
        if "key" in self._columns:
            return Blobs.of([key.encode(errors="surrogatepass") for key in self._columns["key"]])
        paths = self._columns.get("image")
        if isinstance(paths, list) and paths and all(isinstance(path, str) for path in paths):
            return PathTable("", paths).names()
        return None

    def describe(self) -> str:
        return f"from_arrays({', '.join(self._columns)})"

    def fingerprint(self) -> str:
        count = min(len(self), _PROBES)
        rows = [row * len(self) // count for row in range(count)]
        parts: list[str | np.ndarray] = ["from_arrays", str(len(self))]
        for name, column in sorted(self._columns.items()):
            parts += [name, *(_identity(column[row]) for row in rows)]
        return digest(*parts)

    def content(self) -> str:
        if self._content is None:
            self._content = digest(*(column_digest(c) for _, c in sorted(self._columns.items())))
        return self._content


def _as_column(name: str, values: Any) -> np.ndarray | list:
    if isinstance(values, str | bytes | Mapping | set) or not hasattr(values, "__len__"):
        raise UsageError(f'"{name}" must have a value for each sample, but is {values!r:.60}.')
    if hasattr(values, "__array__"):  # For pandas, this also takes rows by position.
        array = np.asarray(values)
        if not array.ndim:
            raise UsageError(f'"{name}" must have a value for each sample, but is one number.')
        if array.dtype.kind in "biufcmM":
            return array
        values = array.tolist()
    values = list(values)
    numbers = values and all(isinstance(value, int | float | np.number) for value in values)
    if numbers and not (array := columns.exact_array(values)).dtype.hasobject:
        return array
    return [os.fspath(v) if isinstance(v, os.PathLike) else shared(v) for v in values]


def _per_box(given: Mapping[str, Any]) -> dict[str, list]:
    """The lists whose every row is as long as that sample's boxes."""
    if (boxes := given.get("boxes", given.get("bboxes"))) is None:
        return {}
    counts = list(map(_length, boxes))
    # Where all samples have as many boxes, any vector may have that length by chance.
    names = given.keys() if len(set(counts)) > 1 else given.keys() & {"label"}
    return {
        name: rows
        for name in names
        if isinstance(rows := given[name], list) and None not in counts
        if list(map(_length, rows)) == counts
    }


def _length(value: Any) -> int | None:
    dimensions = 1 if isinstance(value, list | tuple) else getattr(value, "ndim", 0)
    return len(value) if dimensions else None


def _plain(rows: list) -> list:
    """The items of all rows, if each is a number or text. Others, such as points, may move."""
    items = list(chain.from_iterable(rows))
    return items if all(isinstance(x, str | int | float | np.generic) for x in items) else []


def _identity(value: Any) -> str | np.ndarray:
    if isinstance(value, str):  # Text may be a path, whose folder changes when the data is moved.
        return amended(os.path.basename(name_of(value)), os.path.basename(value))
    if isinstance(value, bytes):
        return np.frombuffer(value[:_PROBE_VALUES], np.uint8)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
        return np.asarray(value).flat[:_PROBE_VALUES]
    return type(value).__name__
