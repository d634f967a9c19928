"""The rows of Parquet files as samples."""

import copy
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.data import buffers
from feedline.data.chunk import Chunk, Errors, group_slots
from feedline.data.columns import Column, Keys, take
from feedline.data.source import Indexed
from feedline.errors import DataError, UsageError
from feedline.io import storage
from feedline.io.pinned import Files
from feedline.io.record_files import FileSource
from feedline.names import is_remote, name_of
from feedline.sources.archives.parquet import arrow, schema
from feedline.sources.archives.parquet.row_groups import (
    BlockCache,
    Damaged,
    Group,
    list_groups,
    read_footer,
)

_PICTURES = ("image", "mask")
_SAMPLED_ROWS = 1024  # These tell which lists vary in length. Results depend on it.
_SCANNED_ROWS = 1 << 16
_RUNS_PER_WINDOW = 8  # As in order/permutation.py.


class Parquet(FileSource, Indexed):
    def __init__(
        self,
        files: Files,
        columns: Any,
        defaults: Mapping[str, Any],
        root: str | None,
        cache_bytes: int,
    ) -> None:
        super().__init__("parquet", files)
        self._defaults, self._root, self._cache_bytes = dict(defaults), root, cache_bytes
        self._prefixes = [f"{name_of(file.path)}:" for file in files]
        self._footers = storage.for_each(read_footer, files)
        fields = schema.fields_of(columns, self._footers[0].schema.to_arrow_schema().names)
        if unknown := defaults.keys() - fields.keys():
            raise UsageError(f"defaults names {sorted(unknown)}, but the fields are {[*fields]}.")
        self._types, self.classes = schema.describe(files, self._footers, fields)
        self._choose(fields)
        lists = (field for field, kind in self._types.items() if arrow.is_list(kind))
        self.ragged = frozenset(filter(self._varies, lists))

    def _choose(self, fields: dict[str, schema.Path]) -> None:
        self._fields = fields
        self._columns = list(dict.fromkeys(path[0] for path in fields.values()))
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

    def labels(self) -> np.ndarray | None:
        if "label" not in self._fields or not pa.types.is_integer(self._types["label"]):
            return None
        labels, count = self._only("label"), 1 + len(self) // _SCANNED_ROWS
        chunks = [labels.read(part) for part in np.array_split(np.arange(len(self)), count)]
        if not len(self) or any(chunk.failures for chunk in chunks):
            return None
        return np.concatenate([np.asarray(chunk.columns["label"]) for chunk in chunks])

    def shuffle_advice(self, window: int | None) -> str | None:
        """Where a shuffle with this window would read row groups many times over."""
        total = sum(group.size for group in self._groups)
        if total <= self._cache_bytes:
            return None
        row, group = total / len(self), max(group.size for group in self._groups)
        block = min(group, row * self._block_rows.max())
        # While one window is read, the next one begins. Each run may touch a block in vain.
        fitting = int(float(f"{(self._cache_bytes / 2 - _RUNS_PER_WINDOW * block) / row:.2g}"))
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
        batches, slots, lost = self._fetch(indices, groups)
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
        for field, (name, *inside) in self._fields.items() if batches else ():
            array = pa.concat_arrays([batch.column(name) for batch in batches])
            array = arrow.child(array, inside) if inside else array
            if field in self._defaults:
                array = arrow.filled(array, field, self._defaults[field])
            arrays[field] = array
            for row in np.flatnonzero(arrow.nulls(array)).tolist():
                errors[row] = DataError(
                    f'"{field}" is null, or holds a null. Pass defaults= for it, or leave it out '
                    "with columns=."
                )
        good, columns = np.delete(np.arange(len(files)), list(errors)), {}
        for field, array in arrays.items() if len(good) else ():
            column = arrow.to_column(array.take(good) if errors else array)
            if isinstance(column, list) and (field in _PICTURES or arrow.is_file(array.type)):
                column = list(map(self._located, column, files[good].tolist()))
            columns[field] = column
        return columns, errors

    def _located(self, value: Any, file: int) -> Any:
        """A relative path starts from `root`, or else beside its file, if it is there."""
        if not isinstance(value, str) or is_remote(value):
            return value
        if self._root is not None:
            return os.path.join(self._root, value)
        beside = os.path.join(os.path.dirname(self._files[file].address.partition("?")[0]), value)
        return beside if is_remote(beside) or os.path.exists(beside) else value

    def _only(self, field: str) -> "Parquet":
        other = copy.copy(self)
        other._choose({field: self._fields[field]})
        return other

    def _varies(self, field: str) -> bool:
        """Whether the first rows of a list column differ in shape, so that batches hold lists."""
        source = self._only(field)
        rows = min(len(self), _SAMPLED_ROWS, source._block_rows[:1].sum())
        values = source.read(np.arange(rows)).columns.get(field, ())
        return len({getattr(value, "shape", len(value)) for value in values}) > 1
