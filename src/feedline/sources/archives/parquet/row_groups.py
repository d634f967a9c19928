"""Random access to Parquet files, which can only be decoded a row group at a time, from its start.

A row group is decoded in blocks of rows. A block is kept until all its rows have been asked for, or
until the cache is full.
"""

import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from feedline.errors import DataError, FeedlineError, StorageError
from feedline.io import faults, sniff
from feedline.io.pinned import File, Files
from feedline.names import is_remote
from feedline.sources.archives.parquet import arrow

_BLOCK_BYTES = 16 << 20
# The footer tells neither how sizes vary, nor how often a dictionary's values are repeated.
_MOST_ROWS_OF_TEXT, _MOST_ROWS_OF_BYTES = 1 << 16, 128
_VALUE_BYTES = 8  # At least, once it is decoded.
_BUFFER_BYTES = 1 << 20
_NEAR = 4  # A thread that is a little late will want the blocks just before another's.
_OPEN_GROUPS = 2  # Each holds the pages that it is in the middle of.


def read_footer(file: File) -> Any:
    with file.open() as stored:
        try:
            return pq.read_metadata(stored)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            _raise_unless_damage(file, error)
            stored.seek(0)
            sniff.refuse_other_format(file.path, stored.read(sniff.HEAD_BYTES), [sniff.PARQUET])
            raise DataError(
                f"{file}: this Parquet file is cut short or damaged, or is none ({error})"
            ) from error


class Damaged(DataError):
    """Some rows cannot be decoded, which makes them bad samples."""


class Group(NamedTuple):
    file: int
    number: int
    rows: int
    size: int
    """Roughly, of the columns that are read, once they are decoded."""
    block_rows: int


def list_groups(footers: Sequence[Any], columns: Sequence[str]) -> list[Group]:
    groups, starts = [], tuple(f"{name}." for name in columns)
    for file, footer in enumerate(footers):
        leaves = {i: c for i, c in enumerate(footer.schema) if f"{c.path}.".startswith(starts)}
        most = min(map(_most_rows, leaves.values()), default=1)
        for number in range(footer.num_row_groups):
            if (rows := (group := footer.row_group(number)).num_rows) > 0:
                size = sum(
                    max(chunk.total_uncompressed_size, chunk.num_values * _VALUE_BYTES)
                    for chunk in map(group.column, leaves)
                )
                block_rows = max(1, min(most, _BLOCK_BYTES * rows // max(size, 1)))
                groups.append(Group(file, number, rows, size, block_rows))
    return groups


@dataclass(slots=True)
class _Block:
    batch: Any
    size: int
    unread: int


@dataclass(slots=True)
class _Cursor:
    lock: threading.Lock = field(default_factory=threading.Lock)
    batches: Iterator[Any] | None = None
    block: int = 0
    """The next that `batches` gives."""


class BlockCache:
    """For one process. Threads decode different row groups at once."""

    def __init__(self, files: Files, footers: Sequence[Any], columns: list[str], room: int) -> None:
        self._files, self._footers, self._columns, self._room = files, footers, columns, room
        self._lock = threading.Lock()
        self._blocks: OrderedDict[tuple[Group, int], _Block] = OrderedDict()
        self._cursors: dict[Group, _Cursor] = {}
        self._open: dict[Group, _Cursor] = {}
        self._expected: dict[int, set[tuple[Group, int]]] = {}

    def expect(self, blocks: Iterable[tuple[Group, int]]) -> None:
        """Names the blocks that this thread will take, so that another does not pass them by."""
        self._expected[threading.get_ident()] = set(blocks)

    def take(self, group: Group, block: int, rows: np.ndarray) -> Any:
        """A copy of these rows of a block. Raises `Damaged` if that cannot be decoded."""
        if (batch := self._use(group, block, len(rows))) is None:
            cursor = self._cursors.setdefault(group, _Cursor())
            with cursor.lock:
                if (batch := self._use(group, block, len(rows))) is None:
                    decode = partial(self._decode, cursor, group, block)
                    batch = faults.retried(decode, self._files[group.file])
                    self._keep(group, block, batch, len(rows))
        return batch.take(rows)

    def _use(self, group: Group, number: int, rows: int) -> Any:
        with self._lock:
            if (block := self._blocks.pop((group, number), None)) is None:
                return None
            block.unread -= rows
            if block.unread > 0:
                self._blocks[group, number] = block
            else:
                self._room += block.size
            return block.batch

    def _keep(self, group: Group, number: int, batch: Any, used: int) -> None:
        block = _Block(batch, batch.get_total_buffer_size(), len(batch) - used)
        with self._lock:
            if block.unread > 0 and self._blocks.setdefault((group, number), block) is block:
                self._room -= block.size
            while self._room < 0 and len(self._blocks) > 1:
                self._room += self._blocks.popitem(last=False)[1].size

    def _decode(self, cursor: _Cursor, group: Group, wanted: int) -> Any:
        file = self._files[group.file]
        with self._lock:
            self._open.pop(group, None)
            batches, cursor.batches = cursor.batches, None
        try:
            if batches is None or cursor.block > wanted:
                batches, cursor.block = self._batches(file, group), 0
            for number in range(cursor.block, wanted + 1):
                batch: Any = next(batches, ())
                if len(batch) != min(group.block_rows, group.rows - number * group.block_rows):
                    raise pa.ArrowInvalid("it has other rows than the footer states")
                batch.validate(full=True)
                batch = arrow.without_views(batch)
                expected = any((group, number) in each for each in [*self._expected.values()])
                if number < wanted and (expected or number >= wanted - _NEAR):
                    self._keep(group, number, batch, 0)
        except (pa.ArrowException, OSError) as error:
            _raise_unless_damage(file, error)
            raise Damaged(f"row group {group.number} is damaged: {error}") from error
        if (wanted + 1) * group.block_rows < group.rows:
            with self._lock:
                cursor.batches, cursor.block, self._open[group] = batches, wanted + 1, cursor
                if len(self._open) > _OPEN_GROUPS:
                    self._open.pop(next(iter(self._open))).batches = None
        return batch

    def _batches(self, file: File, group: Group) -> Iterator[Any]:
        # Through a Python file, pyarrow would hold another copy of each page.
        stored = file.open() if is_remote(file.path) else pa.OSFile(os.fsencode(file.address))
        reader = pq.ParquetFile(
            stored,
            metadata=self._footers[group.file],
            buffer_size=_BUFFER_BYTES,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        batches = reader.iter_batches(group.block_rows, [group.number], self._columns, False)
        weakref.finalize(batches, stored.close)
        return batches


def _most_rows(column: Any) -> int:
    if column.physical_type != "BYTE_ARRAY":
        return _BLOCK_BYTES
    return _MOST_ROWS_OF_BYTES if column.logical_type.type == "NONE" else _MOST_ROWS_OF_TEXT


def _raise_unless_damage(file: File, error: Exception) -> None:
    """pyarrow raises OSError for bad data too, but then without a number."""
    if isinstance(error, FeedlineError | MemoryError):
        raise error
    if isinstance(error, OSError) and error.errno in faults.PASSING:
        raise error  # For the caller to try again.
    file.confirm()
    if getattr(error, "errno", None):
        raise StorageError(f"{file}: {error}") from error
