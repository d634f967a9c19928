"""The one place where files are opened, so local paths and URLs differ here only.

A fault of one file, such as its absence, is an ordinary `OSError` or a `DataError`. A fault of the
network or of the machine says nothing about the data, and is raised as a `StorageError`.
"""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO, TypeVar

import numpy as np

from feedline._native import files as native
from feedline.data import buffers
from feedline.data.columns import Blobs, PathColumn
from feedline.errors import DataError
from feedline.io import faults
from feedline.io.identity import ChangedError, FileInfo
from feedline.names import is_remote as is_remote

T = TypeVar("T")

_URLS_AT_ONCE = 16
_PIECE = 1 << 20
_UTF8_NAMES = sys.getfilesystemencoding() == "utf-8"
_NO_STAMPS = np.empty(0, np.int64)
_REASONS = {
    native.NOT_REGULAR: "this is a pipe, a socket or a device, not a regular file.",
    native.CHANGED: "the file's size changed while it was being read.",
    native.TOO_SHORT: "the file ends before this record does. Was it cut while being read?",
}


def stat(path: str) -> FileInfo:
    """The size and stamp of a regular file."""
    if is_remote(path):
        return _remote().stat(path)
    status, size, stamp = native.describe(path)
    further = faults.pauses()
    while status in faults.PASSING and next(further, False):
        status, size, stamp = native.describe(path)
    if status in _REASONS:
        raise DataError(f"{path}: {_REASONS[status]}")
    if status:
        raise _error(status, path)
    return FileInfo(size, stamp)


def open_file(path: str, info: FileInfo | None = None) -> BinaryIO:
    """A seekable file, whose reads raise `ChangedError` if it is rewritten meanwhile.

    `info` is the file's `stat`, if the caller has it.
    """
    info = info or stat(path)  # This also refuses a pipe: opening one would wait for a writer.
    if is_remote(path):
        return _remote().open_file(path, info)
    return io.BufferedReader(faults.retried(partial(_LocalFile, path), path))


class _LocalFile(io.FileIO):
    """An open file keeps its content when it is renamed or replaced, so only writes count."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._written = self._last_write()

    def readinto(self, buffer: Any) -> int:
        return self._checked(partial(super().readinto, buffer))

    def readall(self) -> bytes:
        return self._checked(super().readall)

    def _checked(self, read: Callable[[], Any]) -> Any:
        start = self.tell()

        def attempt() -> tuple[Any, tuple[int, int]]:
            self.seek(start)  # An attempt that failed may have read a part.
            return read(), self._last_write()

        result, written = faults.retried(attempt, self.name)
        if written != self._written:
            raise ChangedError.at(str(self.name))
        return result

    def _last_write(self) -> tuple[int, int]:
        info = os.fstat(self.fileno())
        return info.st_size, info.st_mtime_ns


def read_on(file: BinaryIO) -> Iterator[bytes | memoryview]:
    """The rest of a file from `open_file`, in pieces. Nothing else may read it after this."""
    if is_remote(file.name):
        return _remote().read_on(file)
    return iter(partial(file.read, _PIECE), b"")


def read_files(paths: Sequence[str]) -> tuple[Blobs, dict[int, Exception]]:
    """Whole files, and the errors by row. A row that failed is empty."""
    return read_identified(paths)[:2]


def read_identified(paths: Sequence[str]) -> tuple[Blobs, dict[int, Exception], np.ndarray]:
    """`read_files`, and an int64 hash of each path, which holds within this process."""
    if (names := local_names(paths)) is None:
        blobs, errors = _read_files_anywhere(names := list(paths))
        return blobs, errors, np.fromiter(map(hash, names), np.int64, len(names))
    table = np.empty((3, len(paths)), np.int64)
    data, statuses = native.read_files(names, _allocate, table)
    blobs = Blobs(data, table[0], table[1])
    if passing_rows(statuses):
        contents = list(blobs)

        def again(rows: list[int]) -> dict[int, int]:
            own = np.empty((3, len(rows)), np.int64)
            data, failed = native.read_files([paths[row] for row in rows], _allocate, own)
            for row, content in zip(rows, Blobs(data, own[0], own[1]), strict=True):
                contents[row] = content
            return failed

        statuses, blobs = _settled(statuses, again), Blobs.of(contents)
    return blobs, errors_by_row(statuses, paths), table[2]


def read_ranges(
    paths: Sequence[str],
    files: np.ndarray,
    offsets: np.ndarray,
    sizes: np.ndarray,
    stamps: np.ndarray = _NO_STAMPS,
) -> tuple[Blobs, dict[int, Exception]]:
    """Row `i` is `sizes[i]` bytes of `paths[files[i]]` from `offsets[i]`.

    The rows lie end to end in `data`, in order. A row that failed keeps its size, and holds noise.
    With `stamps`, an int64 per path, a file with another stamp raises `ChangedError`.
    """
    files, offsets, sizes = (np.ascontiguousarray(x, np.int64) for x in (files, offsets, sizes))
    ends = sizes.cumsum()
    blobs = Blobs(_allocate(int(ends[-1]) if len(ends) else 0), ends - sizes, sizes)
    # A list that is longer than the chunk is not searched in full.
    if _has_urls(paths if len(paths) <= len(files) else [paths[f] for f in files.tolist()]):
        return blobs, _read_ranges_anywhere(paths, files, offsets, stamps, blobs)

    def again(rows: list[int]) -> dict[int, int]:
        own = sizes[rows]
        found = Blobs(_allocate(int(own.sum())), own.cumsum() - own, own)
        failed = native.read_ranges(paths, files[rows], offsets[rows], own, stamps, found.data)
        for place, row in enumerate(rows):
            blobs.view(row)[:] = found.view(place)
        return failed

    errors = {}
    statuses = native.read_ranges(paths, files, offsets, sizes, stamps, blobs.data)
    for row, status in _settled(statuses, again).items():
        if status == native.CHANGED:
            raise ChangedError.at(paths[files[row]])
        errors[row] = _error(status, paths[files[row]])
    return blobs, errors


def read_head(path: str, most: int) -> bytes:
    """A file's first bytes. Unlike `open_file`, this fetches no more than those."""
    size = np.array([min(stat(path).size, most)])
    (head,), errors = read_ranges([path], size * 0, size * 0, size)
    for error in errors.values():
        raise error
    return head


def for_each(function: Callable[[Any], T], paths: Sequence[object]) -> list[T]:
    """`function` of each path or `File`. Several URLs are handled at once, since each waits."""
    if not _has_urls(list(map(str, paths))):
        return [function(path) for path in paths]
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_URLS_AT_ONCE, "feedline-url")
    try:
        return list(pool.map(function, paths))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def local_names(paths: Sequence[str]) -> list[str] | tuple | None:
    """The paths as the kernels take them, unless there is a URL among them."""
    if isinstance(paths, PathColumn) and _UTF8_NAMES and not is_remote(paths.prefix):
        return paths.prefix, paths.names, paths.bounds, paths.rows
    return None if _has_urls(names := list(paths)) else names


def _has_urls(paths: Sequence[str]) -> bool:
    return "://" in "\0".join(paths) and any(map(is_remote, paths))


def _remote() -> Any:
    from feedline.io.remote import files

    return files


def _read_files_anywhere(paths: list[str]) -> tuple[Blobs, dict[int, Exception]]:
    local, remote = _local_and_remote(paths)
    blobs, failed = read_files([paths[row] for row in local])
    contents = dict(zip(local, blobs, strict=True))
    errors = {local[row]: error for row, error in failed.items()}
    for row, result in zip(remote, _remote().read_files([paths[r] for r in remote]), strict=True):
        if isinstance(result, Exception):
            errors[row], result = result, b""
        contents[row] = result
    return Blobs.of([contents[row] for row in range(len(paths))]), errors


def _read_ranges_anywhere(
    paths: Sequence[str], files: np.ndarray, offsets: np.ndarray, stamps: np.ndarray, out: Blobs
) -> dict[int, Exception]:
    names = [paths[file] for file in files.tolist()]
    stamps = stamps[files] if len(stamps) else stamps  # Now by row.
    local, remote = _local_and_remote(names)
    blobs, failed = read_ranges(
        [names[row] for row in local],
        np.arange(len(local)),
        offsets[local],
        out.sizes[local],
        stamps[local] if len(stamps) else stamps,
    )
    errors = {local[row]: error for row, error in failed.items()}
    for number, row in enumerate(local):
        out.view(row)[:] = blobs.view(number)
    if not remote:
        return errors
    ranges = list(zip(names, offsets.tolist(), (offsets + out.sizes).tolist(), strict=True))
    expected = dict(zip(names, stamps.tolist(), strict=False))
    pieces = _remote().read_ranges([ranges[row] for row in remote], expected)
    for row, piece in zip(remote, pieces, strict=True):
        if isinstance(piece, Exception):
            errors[row] = piece
        elif len(piece) < out.sizes[row]:
            errors[row] = DataError(_REASONS[native.TOO_SHORT])
        else:
            out.view(row)[:] = piece
    return errors


def _local_and_remote(paths: Sequence[str]) -> tuple[list[int], list[int]]:
    """The rows of each kind."""
    rows: tuple[list[int], list[int]] = [], []
    for row, path in enumerate(paths):
        rows[is_remote(path)].append(row)
    return rows


def _allocate(size: int) -> np.ndarray:
    return buffers.empty((size,), np.uint8)


def passing_rows(statuses: dict[int, int]) -> list[int]:
    """The rows that are worth another attempt."""
    return [row for row, status in statuses.items() if status in faults.PASSING]


def _settled(
    statuses: dict[int, int], again: Callable[[list[int]], dict[int, int]]
) -> dict[int, int]:
    """The statuses once those rows have been read `again`, which gives theirs by place.

    Only they are, or a large chunk would never get past a mount that fails now and then.
    """
    further = faults.pauses()
    while rows := passing_rows(statuses):
        if not next(further, False):
            break
        statuses = {row: code for row, code in statuses.items() if code not in faults.PASSING}
        statuses |= {rows[place]: code for place, code in again(rows).items()}
    return statuses


def errors_by_row(statuses: dict[int, int], paths: Sequence[str]) -> dict[int, Exception]:
    return {row: _error(status, paths[row]) for row, status in statuses.items()}


def _error(status: int, path: str) -> Exception:
    if status in _REASONS:
        return DataError(_REASONS[status])
    if status in faults.PASSING | faults.EXHAUSTED:
        raise faults.lasting(status, path)
    return OSError(status, os.strerror(status), path)
