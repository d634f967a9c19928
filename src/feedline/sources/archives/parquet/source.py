"""The rows of Parquet files as samples."""

import copy
import os
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.data import buffers
from feedline.data.chunk import Chunk, Errors, group_slots
from feedline.data.columns import Blobs, Column, Keys, take
from feedline.data.source import Indexed
from feedline.errors import DataError, UsageError
from feedline.io import storage
from feedline.io.pinned import Files
from feedline.io.record_files import FileSource
from feedline.names import is_remote, name_of, without_query
from feedline.order.permutation import RUNS_PER_WINDOW
from feedline.sources.archives.parquet import arrow, schema
from feedline.sources.archives.parquet.row_groups import (
    BlockCache,
    Damaged,
    Group,
    list_groups,
    read_footer,
)
from feedline.sources.labels import from_names
from feedline.sources.path_table import PathTable

_PICTURES = ("image", "mask")
_SAMPLED_ROWS = 1024  # These tell which lists vary in length. Results depend on it.
_SCANNED_ROWS = 1 << 16


class Parquet(FileSource, Indexed):
    _locates = True
    """Whether the paths of images are joined to their folder."""

    def __init__(
        self,
        files: Files,
        columns: Any,
        defaults: Mapping[str, Any],
        root: str | None,
        cache_bytes: int,
        classes: list[str] | None,
    ) -> None:
        super().__init__("parquet", files)
        self._defaults, self._root, self._cache_bytes = dict(defaults), root, cache_bytes
        self._prefixes = [f"{name_of(file.path)}:" for file in files]
        self._footers = storage.for_each(read_footer, files)
        stored = {n: None for each in self._footers for n in each.schema.to_arrow_schema().names}
        self._folders = schema.folder_columns([file.path for file in files], stored)
        fields = schema.fields_of(columns, [*stored, *self._folders])
        if unknown := defaults.keys() - fields.keys():
            raise UsageError(f"defaults names {sorted(unknown)}, but the fields are {[*fields]}.")
        inner = {f: path for f, path in fields.items() if path[0] not in self._folders or path[1:]}
        self._types, self._stored_classes = schema.describe(files, self._footers, inner)
        self._types |= {f: self._folders[fields[f][0]].type for f in fields.keys() - inner.keys()}
        self.classes, self._renumbers = classes or self._stored_classes, classes is not None
        if self._renumbers and "label" not in fields:
            raise UsageError(f'classes= names the field "label", but the fields are {[*fields]}.')
        self.lists_files = "image" in fields and arrow.is_text(self._types["image"])
        stored_files = {field for field, kind in self._types.items() if arrow.is_file(kind)}
        # A Hugging Face `image` mostly holds bytes, and is known for a picture by its name anyway.
        self.path_fields = frozenset(stored_files - {"image"}).union(["image"] * self.lists_files)
        self._choose(fields)
        lists = (field for field, kind in self._types.items() if arrow.is_list(kind))
        self.ragged = frozenset(filter(self._varies, lists))

    def _choose(self, fields: dict[str, schema.Path]) -> None:
        self._fields = fields
        self._columns = [*{path[0]: 0 for path in fields.values() if path[0] not in self._folders}]
        self._groups = list_groups(self._footers, self._columns)
        table = np.array(self._groups, np.int64).reshape(-1, len(Group._fields))
        self._group_files, _, rows, _, self._block_rows = table.T
        self._starts = np.append(0, rows.cumsum())
        self._file_starts = self._starts[self._group_files.searchsorted(range(len(self._files)))]
        self._caches: dict[int, BlockCache] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_caches": {}}

    def __len__(self) -> int:
        return int(self._starts[-1])

    def only(self, fields: Set[str]) -> "Parquet":
        other = copy.copy(self)
        other._choose({field: path for field, path in self._fields.items() if field in fields})
        return other

    def names(self) -> Blobs | None:
        """The paths of the images as they are stored. A row without one has its own name."""
        if not self.lists_files or not len(self):
            return None
        source, table = self.only({"image"}), PathTable(self._root or "")
        source._locates = False
        for rows in np.array_split(np.arange(len(self)), 1 + len(self) // _SCANNED_ROWS):
            chunk = source.read(rows)
            names = [_portable(name) for name in chunk.columns.get("image", ())]
            for slot in sorted(chunk.failures):
                names.insert(slot, f"row {rows[slot]}")
            table.extend(names)
        return table.listed_names(self.folder)

    def shuffle_advice(self, window: int | None) -> str | None:
        """Where a shuffle with this window would read row groups many times over."""
        total = sum(group.size for group in self._groups)
        if total <= self._cache_bytes:
            return None
        row, group = total / len(self), max(group.size for group in self._groups)
        block = min(group, row * self._block_rows.max())
        # While one window is read, the next one begins. Each run may touch a block in vain.
        fitting = int(float(f"{(self._cache_bytes / 2 - RUNS_PER_WINDOW * block) / row:.2g}"))
        problem = f"Shuffling {self.describe()} reads its row groups many times over"
        if 2 * fitting * row < group:
            return (
                f"{problem}, since they hold up to {group / 1e6:,.0f} MB. Write it with smaller "
                "ones or with `feedline pack`, or raise both window= and cache_bytes=."
            )
        if window is not None and group / 2 <= window * row <= 2 * fitting * row:
            return None
        return f"{problem}. Use shuffle(window={fitting})."

    def read(self, indices: np.ndarray) -> Chunk:
        groups = self._starts.searchsorted(indices, "right") - 1
        files = self._group_files[groups]
        everything: tuple = [], np.arange(len(indices)), {}
        batches, slots, lost = self._fetch(indices, groups) if self._columns else everything
        for file in np.unique(files).tolist():
            self._files[file].confirm()
        columns, errors = self._convert(batches, files[slots])
        keys = Keys(self._prefixes, files, indices - self._file_starts[files])
        chunk = Chunk({"key": keys}).fail(lost | {int(slots[r]): e for r, e in errors.items()})
        order = np.delete(slots, list(errors)).argsort()
        return chunk.replacing({name: take(column, order) for name, column in columns.items()})

    def _fetch(self, indices: np.ndarray, groups: np.ndarray) -> tuple[list, np.ndarray, Errors]:
        """The rows block by block, the slot of each, and the errors of the other slots."""
        cache = self._caches.get(os.getpid()) or self._caches.setdefault(
            os.getpid(), BlockCache(self._files, self._footers, self._columns, self._cache_bytes)
        )
        blocks, rows = np.divmod(indices - self._starts[groups], self._block_rows[groups])
        wanted = {
            (self._groups[groups[slots[0]]], int(blocks[slots[0]])): slots
            for slots in group_slots(indices - rows).values()
        }
        cache.expect(wanted)
        batches, read, lost = [], [np.empty(0, np.int64)], dict[int, Exception]()
        for (group, block), slots in wanted.items():
            try:
                batches.append(cache.take(group, block, rows[slots]))
            except Damaged as error:
                lost |= dict.fromkeys(slots.tolist(), error)
            else:
                buffers.charge(batches[-1].nbytes)
                read.append(slots)
        return batches, np.concatenate(read), lost

    def _convert(self, batches: list[Any], files: np.ndarray) -> tuple[dict[str, Column], Errors]:
        """The columns of the good rows, and the errors of the others."""
        arrays, errors = {}, dict[int, Exception]()
        for field, (name, *inside) in self._fields.items() if len(files) else ():
            if name in self._folders:
                array = self._folders[name].take(files)
            else:
                parts = (batch.column(name) for batch in batches)
                parts = (arrow.child(part, inside) if inside else part for part in parts)
                array = arrow.joined([*parts], self._types[field])
            if field in self._defaults:
                array = arrow.filled(array, field, self._defaults[field])
            if field == "label" and self._renumbers:
                array = self._numbered(array, files)
            arrays[field] = array
            for row in np.flatnonzero(arrow.nulls(array)).tolist():
                errors[row] = DataError(
                    f'"{field}" is null, or holds a null. Pass defaults= for it, or leave it out '
                    "with columns=."
                )
        good, columns = np.delete(np.arange(len(files)), list(errors)), {}
        for field, array in arrays.items() if len(good) else ():
            column = arrow.to_column(array.take(good) if errors else array)
            pictures = field in _PICTURES or arrow.is_file(array.type)
            if pictures and self._locates and isinstance(column, list):
                column = list(map(self._located, column, files[good].tolist()))
            columns[field] = column
        return columns, errors

    def _located(self, value: Any, file: int) -> Any:
        """A relative path starts from `root`, or else beside its file, if it is there."""
        if not isinstance(value, str) or is_remote(value):
            return value
        value = _portable(value)
        if self._root is not None:
            return os.path.join(self._root, value)
        beside = os.path.join(os.path.dirname(without_query(self._files[file].address)), value)
        return beside if is_remote(beside) or os.path.exists(beside) else value

    def _numbered(self, labels: Any, files: np.ndarray) -> Any:
        """Names, and numbers that have stored names, as places in the classes that were given."""
        assert self.classes is not None
        if arrow.is_list(labels.type):
            owners = files.repeat(arrow.lengths(labels))
            return arrow.listed(labels, self._numbered(labels.flatten(), owners))
        values, stored = labels.to_pylist(), dict(enumerate(self._stored_classes or ()))
        if not (arrow.is_text(labels.type) or stored):
            return labels
        # Hugging Face's -1, for a sample without a label, has no name and stays.
        rows = [row for row, v in enumerate(values) if isinstance(stored.get(v, v), str)]
        names = [stored.get(values[row], values[row]) for row in rows]
        found = from_names(names, list(self.classes), lambda at: str(self._files[files[rows[at]]]))
        for row, number in zip(rows, found.values.tolist(), strict=True):
            values[row] = number
        return pa.array(values, pa.int64())

    def _varies(self, field: str) -> bool:
        """Whether the first rows of a list column differ in shape, so that batches hold lists."""
        source = self.only({field})
        rows = min(len(self), _SAMPLED_ROWS, source._block_rows[:1].sum())
        values = source.read(np.arange(rows)).columns.get(field, ())
        return len({getattr(value, "shape", len(value)) for value in values}) > 1


def _portable(path: str) -> str:
    """With slashes, if it was written on Windows."""
    return path if "/" in path else path.replace("\\", "/")
