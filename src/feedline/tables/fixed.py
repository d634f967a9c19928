"""Binary records of one length, between a header and a footer."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs, Column
from feedline.errors import DataError, UsageError
from feedline.io import sniff
from feedline.io.lines import Block
from feedline.io.pinned import Files
from feedline.io.record_files import ContentFormat, Index, Parser, Pieces


class FixedFormat(ContentFormat):
    name = "fixed_records"

    def __init__(self, layout: Mapping[str, Any], header: int, footer: int) -> None:
        self._dtype = _record_dtype(layout)
        self._size = self._dtype.itemsize
        self._header = header
        self._footer = footer
        self._is_text = any(self._dtype[name].kind == "S" for name in layout)
        self.identity = (self._size, header, footer)

    def check_start(self, path: str, head: bytes) -> None:
        # After `header_bytes`, records may lie inside another format, such as NumPy's.
        if not self._header:
            sniff.refuse_other_format(path, head, [sniff.JSON] if self._is_text else ())

    def blocks(self, path: str, pieces: Iterable[bytes]) -> Iterator[Block]:
        held = bytearray()
        total = done = 0
        for piece in pieces:
            if not total:
                self.check_start(path, piece)
            held += piece[max(0, self._header - total) :]
            total += len(piece)
            if (count := (len(held) - self._footer) // self._size) > 0:
                data = np.frombuffer(held[: count * self._size], np.uint8)
                del held[: len(data)]
                numbers = np.arange(count)
                rows = Blobs(data, numbers * self._size, np.full(count, self._size))
                yield Block(rows, numbers + done, self._header + done * self._size)
                done += count
        self._count(path, total)

    def index(self, files: Files, pieces: Pieces) -> Index:
        counts = [self._count(file.path, file.info.size) for file in files]
        return _Grid(counts, self._header, self._size)

    def parser(self, sample: Callable[[], Chunk]) -> Parser:
        return self._parse

    def _count(self, path: str, size: int) -> int:
        frame = f"header_bytes={self._header} and footer_bytes={self._footer}"
        count, left = divmod(size - self._header - self._footer, self._size)
        if count < 0:
            raise DataError(f"{path}: its {size:,} bytes are too few for {frame}.")
        if left:
            raise DataError(
                f"{path}: {left:,} bytes are left over after {count:,} records of {self._size:,} "
                f"bytes, with {frame}. Check these and the layout. Is the file cut short?"
            )
        return count

    def _parse(self, chunk: Chunk) -> Chunk:
        rows = chunk.columns["data"]
        assert isinstance(rows, Blobs)
        records = rows.data.view(self._dtype)
        if len(records) != len(rows):
            records = records[rows.starts // self._size]
        fields = {name: _column(records[name]) for name in self._dtype.names or ()}
        return Chunk({"key": chunk.columns["key"], **fields}, chunk.failures)


def _column(values: np.ndarray) -> Column:
    if values.dtype.kind == "S":
        return values.tolist()
    # A view saves a copy of the image, but one of the label would keep every image in memory.
    if values.dtype.isnative and values.flags.aligned and 2 * values[:1].nbytes > values.strides[0]:
        return values
    column = buffers.empty(values.shape, values.dtype.newbyteorder("="))
    column[...] = values
    return column


def _record_dtype(layout: Mapping[str, Any]) -> np.dtype:
    example = 'such as {"label": "u1", "image": ("u1", (3, 32, 32))}'
    if not isinstance(layout, Mapping) or not layout:
        raise UsageError(f"layout must map each field to its type, {example}.")
    fields = []
    for name, kind in layout.items():
        if not isinstance(name, str) or name in ("", "key"):
            raise UsageError(f"{name!r} cannot name a field. Choose another name in the layout.")
        try:
            dtype = np.dtype(kind)
        except (TypeError, ValueError):
            dtype = np.dtype(object)
        if kind is None or dtype.base.kind not in "biufcS" or not dtype.itemsize:
            raise UsageError(
                f'layout gives {kind!r} for "{name}". Give a NumPy number or bytes type, or a pair '
                f"of a type and a shape, {example}."
            )
        fields.append((name, dtype))
    return np.dtype(fields)


class _Grid:
    def __init__(self, counts: Sequence[int], header: int, size: int) -> None:
        self._firsts = np.cumsum([0, *counts])
        self._header = header
        self._size = size

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def locate(self, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        files = self._firsts.searchsorted(indices, "right") - 1
        numbers = indices - self._firsts[files]
        return files, self._header + numbers * self._size, np.full(len(files), self._size), numbers
