"""TFRecord files as sequences of payloads: compression, framing, checksums and offsets.

Damage is reported as a record with an error, never as the end of a file. The messages leave the
file's name to the caller.
"""

import os
import sys
import zlib
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np

from feedline._native import records as native
from feedline.data.columns import Blobs
from feedline.errors import DataError, UsageError
from feedline.io import sniff, storage
from feedline.io.compression import LIMIT, WINDOW_BITS, StreamError, decompress, kind_of
from feedline.io.pinned import File, open_file
from feedline.records.wire import read_varint

HEADER_BYTES = 12
FRAME_BYTES = 16  # The header, and the checksum after the payload.

_BLOCK = 1 << 20
_LARGE_RECORD = 1 << 15  # From here on, seeking to each header is faster than reading through.
_REST_IS_LOST = "The rest of this file is lost."

_Piece = bytes | memoryview


@dataclass(frozen=True)
class Limits:
    """Beyond these, input is refused before it is held in memory."""

    max_record_bytes: int = 1 << 30
    max_decompressed_bytes: int = LIMIT


class Records(NamedTuple):
    """Consecutive records of one file."""

    payloads: Blobs
    first: int
    """The number of the first one, from 0."""
    offsets: np.ndarray
    """Where each starts, counted after decompression."""
    errors: dict[int, DataError]
    """By row. Such a row's payload means nothing."""


def compression_of(head: bytes) -> str | None:
    """`"gzip"`, `"zlib"`, `"bzip2"`, `"xz"` or None, from a file's first `HEADER_BYTES`."""
    # A length can look like either magic number, so its checksum decides first.
    if len(head) < 2 or native.payload_length(head[:HEADER_BYTES]) is not None:
        return None
    if head.startswith(b"\x1f\x8b"):
        return "gzip"
    is_zlib = head[0] & 0x8F == zlib.DEFLATED and int.from_bytes(head[:2]) % 31 == 0
    return "zlib" if is_zlib else kind_of(head)


def other_format(head: bytes) -> str | None:
    """What a file is instead of records, if its first `sniff.HEAD_BYTES` show that."""
    problem = sniff.other_format(head, [sniff.TFRECORD])
    if not problem and sniff.format_of(head) is None and _is_snappy(head):
        problem = "this is compressed with Snappy. Write the records again, plain or with GZIP."
    return problem and f"Not a TFRecord file: {problem}"


def read_records(path: File | str, limits: Limits = Limits()) -> Generator[Records, None, None]:
    """Every record of a plain or compressed file, in blocks.

    Damage that hides the records after it is one last record, with an error that says so.
    """
    with open_file(path) as file:
        pieces = _Joiner(_pieces(file, limits))
        number = offset = 0
        rest = np.empty(0, np.uint8)
        needed = HEADER_BYTES
        while True:
            try:
                data, ended = pieces.extend(rest, needed)
            except StreamError as error:
                fault = DataError(f"at offset {offset}, {error} {_REST_IS_LOST}")
                break
            bounds = native.bounds(data)
            sizes = np.diff(bounds)
            usable = (bounds[1:] <= len(data)) & (sizes - FRAME_BYTES <= limits.max_record_bytes)
            count = len(sizes) if usable.all() else int(usable.argmin())
            if count:
                offsets = offset + bounds[:count]
                payloads, errors = unframe(
                    Blobs(data, bounds[:count], sizes[:count]), offsets, limits
                )
                yield Records(payloads, number, offsets, errors)
            number, offset, rest = (
                number + count,
                offset + int(bounds[count]),
                data[bounds[count] :],
            )
            if ended and not len(rest):
                return
            length = native.payload_length(rest[:HEADER_BYTES].tobytes())
            bad_header = length is None and len(rest) >= HEADER_BYTES
            if ended or bad_header or (length or 0) > limits.max_record_bytes:
                fault = _diagnose(rest, offset, limits)
                if (length or 0) > limits.max_record_bytes:
                    fault = DataError(f"{fault} {_REST_IS_LOST}")
                break
            needed = HEADER_BYTES if length is None else length + FRAME_BYTES
    yield Records(Blobs.of([b""]), number, np.array([offset]), {0: fault})


def peek(path: str, limits: Limits) -> bytes | None:
    """The first payload of a plain file, if it is sound. Unlike `read_records`, this fetches no
    more than that, which counts where every rank asks a server."""
    length = native.payload_length(storage.read_head(path, HEADER_BYTES))
    if length is None or length > limits.max_record_bytes:
        return None
    record = Blobs.of([storage.read_head(path, length + FRAME_BYTES)])
    payloads, errors = unframe(record, np.zeros(1, np.int64), limits)
    return None if errors else payloads[0]


def read_payloads(path: str) -> Iterator[bytes]:
    """Every payload of a file that we have just written, which must be flawless."""
    for block in read_records(path, Limits(max_record_bytes=sys.maxsize)):
        for error in block.errors.values():
            raise DataError(f"{path}: {error}")
        yield from block.payloads


def index_records(path: File | str) -> np.ndarray:
    """Where each record of a plain file starts, and where the last one ends.

    If the headers do not lead to the file's end, the last entry is no longer than a header,
    which `unframe` always reports.
    """
    parts = [np.zeros(1, np.int64)]
    with open_file(path) as file:
        size = file.seek(0, os.SEEK_END)
        offset, block = 0, _LARGE_RECORD
        while offset < size:
            file.seek(offset)
            bounds = native.bounds(np.frombuffer(file.read(block), np.uint8))
            ends = offset + bounds[1:]
            if not len(ends := ends[ends <= size]):
                parts.append(np.array([min(offset + HEADER_BYTES, size)]))
                break
            parts.append(ends)
            large = ends[-1] - offset >= _LARGE_RECORD * len(ends)
            offset, block = int(ends[-1]), HEADER_BYTES if large else _BLOCK
    return np.concatenate(parts)


def unframe(
    records: Blobs, offsets: np.ndarray, limits: Limits
) -> tuple[Blobs, dict[int, DataError]]:
    """Checks whole records. Returns their payloads, and the errors by row."""
    starts, sizes = records.starts + HEADER_BYTES, records.sizes - FRAME_BYTES
    errors = {}
    for row in native.damaged(*records.arrays):
        errors[row] = _diagnose(records.view(row), int(offsets[row]), limits)
        starts[row] = sizes[row] = 0
    return Blobs(records.data, starts, sizes), errors


class RecordWriter:
    """Writes payloads to an open file."""

    def __init__(self, file: BinaryIO, compression: str | None = None) -> None:
        bits = WINDOW_BITS.get(check_compression(compression) or "")
        self._deflater = zlib.compressobj(wbits=bits) if bits else None
        self.file = file

    def write(self, payload: bytes) -> None:
        self.write_framed(native.framed([payload]))

    def write_framed(self, records: bytes) -> None:
        self.file.write(self._deflater.compress(records) if self._deflater else records)

    def flush(self) -> None:
        if self._deflater:
            self.file.write(self._deflater.flush(zlib.Z_SYNC_FLUSH))
        self.file.flush()

    def close(self) -> None:
        if not self.file.closed:
            with self.file:
                self.file.write(self._deflater.flush() if self._deflater else b"")


def check_compression(name: str | None) -> str | None:
    """`"gzip"`, `"zlib"` or None, from any of TensorFlow's spellings."""
    plain = str(name).lower()
    if plain not in ("", "none", *WINDOW_BITS):
        raise UsageError(f'compression must be None, "gzip" or "zlib", but it is {name!r}.')
    return plain if plain in WINDOW_BITS else None


def _diagnose(record: np.ndarray, offset: int, limits: Limits) -> DataError:
    """What is wrong with these bytes, which were expected to be one record."""
    head = record[:HEADER_BYTES].tobytes()
    length = native.payload_length(head)
    where = f"the record at offset {offset}"
    if length is None and offset == 0:
        if problem := other_format(record[: sniff.HEAD_BYTES].tobytes()):
            return DataError(problem)
        return DataError(
            "Not a TFRecord file, or one that is damaged at offset 0: it starts with "
            f"{head!r}, which is not a record's header. {_REST_IS_LOST}"
        )
    if len(head) < HEADER_BYTES:
        return DataError(f"the file is cut short, inside the header of {where}. {_REST_IS_LOST}")
    if length is None:
        return DataError(f"the length of {where} is damaged. {_REST_IS_LOST}")
    if length > limits.max_record_bytes:
        return DataError(
            f"{where} claims {length:,} bytes, past the limit of {limits.max_record_bytes:,}. "
            "Raise `max_record_bytes` if your records are that large."
        )
    if length + FRAME_BYTES == len(record):
        return DataError(f"{where} is damaged: its checksum does not match its {length:,} bytes.")
    if length + FRAME_BYTES < len(record):
        return DataError(f"{where} has changed since the file was indexed.")
    return DataError(
        f"the file is cut short, inside {where}, which needs {length:,} bytes. {_REST_IS_LOST}"
    )


class _Joiner:
    """Mends the records that the ends of pieces cut in two."""

    def __init__(self, pieces: Iterator[_Piece]) -> None:
        self._pieces = (np.frombuffer(piece, np.uint8) for piece in pieces)
        self._left: list[np.ndarray] = []

    def extend(self, rest: np.ndarray, needed: int) -> tuple[np.ndarray, bool]:
        """`rest` grown to at least `needed` bytes, and whether the pieces ran out first.

        Memory follows the bytes that really arrive, whatever a header claims.
        """
        parts, size = [rest] if len(rest) else [], len(rest)
        left, self._left = self._left, []
        for piece in chain(left, self._pieces):
            # A large piece is not worth copying, so it gives only what the record lacks.
            if parts and len(piece) - (needed - size) > _BLOCK:
                piece, self._left = piece[: needed - size], [piece[needed - size :]]
            parts.append(piece)
            size += len(piece)
            if size >= needed:
                break
        return parts[0] if len(parts) == 1 else np.concatenate([rest[:0], *parts]), size < needed


def _pieces(file: BinaryIO, limits: Limits) -> Iterator[_Piece]:
    """The file's content after decompression."""
    head = file.read(sniff.HEAD_BYTES)
    if kind := compression_of(head):
        file.seek(0)
        yield from decompress(file, kind, limits.max_decompressed_bytes)
    else:
        yield head
        yield from storage.read_on(file)


def _is_snappy(head: bytes) -> bool:
    """Whether a Snappy block follows its length, as TensorFlow writes it, or two, as Hadoop does.

    A block begins with its decompressed size as a varint, and then with literal bytes.
    """
    for start in (4, 8):
        stored = int.from_bytes(head[start - 4 : start])
        size, at = read_varint(head, start)
        # The bounds are those of Snappy's best and worst compression.
        if at < len(head) and head[at] & 3 == 0 and 0 < size / 22 <= stored <= 32 + size * 7 / 6:
            return head[0] == 0
    return False
