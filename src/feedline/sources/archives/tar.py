"""Tar files, listed or streamed. native/records/tar.h reads the headers: `tarfile` is too slow.

A row of a listing is a member's offset and size. A negative size says why there is no content.
"""

import posixpath
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import BinaryIO

import numpy as np

from feedline._native import records as native
from feedline.data.chunk import Errors
from feedline.data.columns import Blobs
from feedline.errors import DataError
from feedline.io import compression, faults, sniff, storage
from feedline.io.pinned import File, Files
from feedline.names import is_remote
from feedline.sources.archives.members import (
    Members,
    cached_members,
    cleaned,
    decoded,
    encoded,
    too_large,
)

_FILE, _FOLDER, _HARD_LINK, _SYMBOLIC_LINK, _SPARSE = range(5)
_PAUSED, _STARVED, _ENDED, _DAMAGED = range(4)
_BLOCK = 512
_AT_ONCE = 1 << 14  # Entries. Ctrl-C waits for these.
_LINK_DEPTH = 8
# Writers fill their last record with zeros. More are the room of a download that never ended.
_MOST_PADDING = (1 << 20) + 4 * _BLOCK

_NO_TARGET, _HOLES, CUT, BROKEN = -1, -2, -3, -4
"""The last two stand for all the rest of the file, in a last member without a name."""
_PROBLEMS = {
    _NO_TARGET: "this member is a link, to a file that cannot be reached. Make the tar file with "
    "`tar --dereference --hard-dereference`.",
    _HOLES: "this member is stored in parts. Make the tar file without `--sparse`, in one volume.",
    CUT: "the tar file is cut short, at or after offset {:,}. The rest of it is lost.",
    BROKEN: "the tar file is damaged at offset {:,}, or is no tar file. The rest of it is lost.",
}


def problem(offset: int, size: int, limit: int) -> DataError:
    """Why a member whose size is negative or past the limit is not read."""
    return DataError(_PROBLEMS[size].format(offset)) if size < 0 else too_large(size, limit)


def is_tar(head: bytes) -> bool:
    """By the checksum of its first header, since the oldest format has no magic number."""
    return len(head) >= _BLOCK and _list(head[:_BLOCK])[-1] in (_PAUSED, _STARVED)


def members(file: File) -> Members:
    """Of a plain file. A remote one is read through once."""
    return cached_members(file, "tar 2", lambda: list_members(file))


def list_members(file: File) -> Members:
    texts, targets, tables, at, stop = [], [], [], 0, _PAUSED
    with _opened(file) as (stored, content):
        while stop == _PAUSED:
            if is_remote(file.path):
                table, text, links, at, stop = content.list(at)
            else:
                listing = partial(native.list_tar_file, stored.fileno(), at, _AT_ONCE)
                rows, text, links, at, stop = faults.retried(listing, file)
                table = _table(rows)
            texts.append(text)
            targets.append(links)
            tables.append(table)
    file.confirm()
    text, table = cleaned(b"".join(texts)), np.concatenate(tables)
    if len(table) and table[-1, :2].sum() > file.info.size:
        at, table, text = table[-1, 0], table[:-1], text[: text.rfind(b"\0", 0, -1) + 1]
    end = int(table[-1:, :2].sum())
    table[table[:, 2] == _SPARSE, 1] = _HOLES
    if links := b"".join(targets):
        _follow_links(decoded(text), decoded(links), table)
    if stop == _ENDED and at - end <= _MOST_PADDING:
        return Members(text, table[:, :2])
    at, stop = (end, _STARVED) if stop == _ENDED else (at, stop)
    last = [min(at, file.info.size), CUT if stop == _STARVED else BROKEN]
    return Members(text + b"\0", np.vstack([table[:, :2], last]))


def read(files: Files, which: np.ndarray, rows: np.ndarray, limit: int) -> tuple[Blobs, Errors]:
    """The content of the members with these rows, each in the file that `which` numbers."""
    offsets, sizes = rows.T
    refused = (sizes < 0) | (sizes > limit)
    contents, errors = files.read_ranges(which, offsets, np.where(refused, 0, sizes))
    for row in np.flatnonzero(refused).tolist():
        errors[row] = problem(offsets[row], sizes[row], limit)
    return contents, errors


def stream(
    file: File, limit: int, most_decompressed: int
) -> Generator[tuple[str, bytes | DataError], None, None]:
    """Each member's name, and its content or error. Damage is a last member without a name."""
    with _opened(file, most_decompressed) as (_, content):
        at, end, stop = 0, 0, _PAUSED
        try:
            if other := sniff.other_format(bytes(content.read(0, _BLOCK)[:_BLOCK]), [sniff.TAR]):
                yield "", DataError(other)
                return
            while stop == _PAUSED:
                table, text, _, at, stop = content.list(at)
                names, end = decoded(cleaned(text)), max(end, int(table[-1:, :2].sum()))
                for name, (offset, size, kind) in zip(names, table.tolist(), strict=True):
                    if kind == _FOLDER or not name:
                        continue
                    size = size if kind == _FILE else _HOLES if kind == _SPARSE else _NO_TARGET
                    if not 0 <= size <= limit:
                        yield name, problem(offset, size, limit)
                    elif len(data := content.read(offset, size)[:size]) == size:
                        yield name, bytes(data)
                    else:
                        at, stop = offset, _STARVED
            if stop == _ENDED and at - end > _MOST_PADDING:
                at, stop = end, _STARVED
            if stop != _ENDED:
                yield "", problem(at, CUT if stop == _STARVED else BROKEN, limit)
        except compression.StreamError as error:
            yield "", DataError(f"after offset {at:,}, {error} The rest of the file is lost.")


class _Content:
    """A file that comes in pieces, and so is read at offsets that never go back."""

    def __init__(self, pieces: Iterator[bytes | memoryview]) -> None:
        self._pieces = pieces
        self._held, self._start = memoryview(b""), 0

    def read(self, offset: int, least: int) -> memoryview:
        """All that is at hand from `offset` on. It is less than `least` only at the end."""
        end = self._start + len(self._held)
        parts = [self._held[offset - self._start :]] if offset < end else []
        while end < offset + least and (piece := next(self._pieces, None)) is not None:
            if end + len(piece) > offset:
                parts.append(memoryview(piece)[max(0, offset - end) :])
            end += len(piece)
        self._held = parts[0] if len(parts) == 1 else memoryview(b"".join(parts))
        self._start = min(offset, end)
        return self._held

    def list(self, at: int) -> tuple[np.ndarray, bytes, bytes, int, int]:
        """The next members. It says that they pause unless the file really ends."""
        least = 4 * _BLOCK
        while True:
            rows, text, links, following, stop = _list(data := self.read(at, least))
            if following or stop == _DAMAGED or len(data) < least:
                stop = _PAUSED if following else stop
                return _table(rows) + np.array([at, 0, 0]), text, links, at + following, stop
            least = 2 * len(data)


@contextmanager
def _opened(file: File, limit: int = compression.LIMIT) -> Iterator[tuple[BinaryIO, _Content]]:
    """The file, and its content, which may grow to `limit` bytes if it is compressed."""

    def pieces() -> Generator[bytes | memoryview, None, None]:
        kind = compression.kind_of(stored.read(_BLOCK))
        stored.seek(0)
        if kind:
            yield from compression.decompress(stored, kind, limit)
        else:
            yield from storage.read_on(stored)

    with file.open() as stored, closing(pieces()) as each:
        yield stored, _Content(each)


def _list(data: bytes | memoryview) -> tuple[bytes, bytes, bytes, int, int]:
    return native.list_tar_data(np.frombuffer(data, np.uint8), _AT_ONCE)


def _table(rows: bytes) -> np.ndarray:
    return np.frombuffer(rows, np.int64).reshape(-1, 3)


def _follow_links(names: list[str], targets: list[str], table: np.ndarray) -> None:
    """Gives each link the row of the member that it leads to. GNU tar stores a file that has
    several names only once."""
    rows = {name: row for row, name in enumerate(names)}
    links = np.flatnonzero(np.isin(table[:, 2], [_HARD_LINK, _SYMBOLIC_LINK]))
    table[links, 1] = _NO_TARGET
    paths = [
        posixpath.normpath(posixpath.join(posixpath.dirname(names[row]), target))
        if table[row, 2] == _SYMBOLIC_LINK
        else decoded(cleaned(encoded([target])))[0]
        for row, target in zip(links.tolist(), targets, strict=False)
    ]
    found = [rows.get(path, row) for row, path in zip(links.tolist(), paths, strict=True)]
    for _ in range(_LINK_DEPTH):
        table[links, :2] = table[found, :2]
