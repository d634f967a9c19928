"""The one place where files are opened, so local paths and URLs differ here only.

A fault of one file, such as its absence, is an ordinary `OSError` or a `DataError`. A fault of the
network or of the machine says nothing about the data, and is raised as a `StorageError`.
"""

import errno
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import ModuleType
from typing import BinaryIO, NamedTuple, TypeVar

import numpy as np

from feedline._native import files as native
from feedline.data import buffers
from feedline.data.columns import Blobs, Paths
from feedline.errors import DataError, StorageError

T = TypeVar("T")

TOO_SHORT = "the file ends before this record does. Was it cut while being read?"

_URLS_AT_ONCE = 16
_PIECE = 1 << 20
_UTF8_NAMES = sys.getfilesystemencoding() == "utf-8"
_NO_STAMPS = np.empty(0, np.int64)
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_NOT_THE_FILES_FAULT = {
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
    errno.ESTALE,
    errno.ETIMEDOUT,
    errno.ENOTCONN,
    errno.EHOSTDOWN,
}
_REASONS = {
    native.NOT_REGULAR: "this is a pipe, a socket or a device, not a regular file.",
    native.CHANGED: "the file's size changed while it was being read.",
    native.TOO_SHORT: TOO_SHORT,
}


class FileInfo(NamedTuple):
    size: int
    stamp: int
    """An int64 that changes whenever the file is written."""


class ChangedError(DataError):
    """A file no longer has the stamp that its reader expects."""


def is_remote(path: str) -> bool:
    return _URL.match(path) is not None


def stat(path: str) -> FileInfo:
    """The size and stamp of a regular file."""
    if is_remote(path):
        return FileInfo(*_remote().stat(path))
    status, size, stamp = native.describe(path)
    if status in _REASONS:
        raise DataError(f"{path}: {_REASONS[status]}")
    if status:
        raise _error(status, path)
    return FileInfo(size, stamp)


def open_file(path: str) -> BinaryIO:
    """A seekable file, for reading."""
    size = stat(path).size  # This also refuses a pipe: opening one would wait for a writer.
    return _remote().open_file(path, size) if is_remote(path) else open(path, "rb")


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
        blobs, errors = _remote().read_files(names := list(paths))
        return blobs, errors, np.fromiter(map(hash, names), np.int64, len(names))
    table = np.empty((3, len(paths)), np.int64)
    data, statuses = native.read_files(names, _allocate, table)
    return Blobs(data, table[0], table[1]), errors_by_row(statuses, paths), table[2]


def read_ranges(
    paths: Sequence[str],
    files: np.ndarray,
    offsets: np.ndarray,
    sizes: np.ndarray,
    stamps: np.ndarray = _NO_STAMPS,
) -> tuple[Blobs, dict[int, Exception]]:
    """Row `i` is `sizes[i]` bytes of `paths[files[i]]` from `offsets[i]`.

    The rows lie end to end in `data`, in order. A row that failed keeps its size, and holds noise.
    With `stamps`, an int64 per path, a local file with another stamp raises `ChangedError`.
    """
    files, offsets, sizes = (np.ascontiguousarray(x, np.int64) for x in (files, offsets, sizes))
    ends = sizes.cumsum()
    blobs = Blobs(_allocate(int(ends[-1]) if len(ends) else 0), ends - sizes, sizes)
    # A list that is longer than the chunk is not searched in full.
    if _has_urls(paths if len(paths) <= len(files) else [paths[f] for f in files.tolist()]):
        return blobs, _remote().read_ranges(paths, files, offsets, blobs)
    errors = {}
    for row, status in native.read_ranges(paths, files, offsets, sizes, stamps, blobs.data).items():
        if status == native.CHANGED:
            raise ChangedError(f"{paths[files[row]]} has changed since it was indexed.")
        errors[row] = _error(status, paths[files[row]])
    return blobs, errors


def for_each(function: Callable[[str], T], paths: Sequence[str]) -> list[T]:
    """`function` of each path. Several URLs are handled at once, since each mostly waits."""
    if not _has_urls(paths):
        return [function(path) for path in paths]
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(_URLS_AT_ONCE, "feedline-url")
    try:
        return list(pool.map(function, paths))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def local_names(paths: Sequence[str]) -> list[str] | tuple | None:
    """The paths as the kernels take them, unless there is a URL among them."""
    if isinstance(paths, Paths) and _UTF8_NAMES and not is_remote(paths.prefix):
        return paths.prefix, paths.names, paths.bounds, paths.rows
    return None if _has_urls(names := list(paths)) else names


def _has_urls(paths: Sequence[str]) -> bool:
    return "://" in "\0".join(paths) and any(map(is_remote, paths))


def _remote() -> ModuleType:
    from feedline.io import remote  # It imports fsspec and asyncio, which are slow to load.

    return remote


def _allocate(size: int) -> np.ndarray:
    return buffers.empty((size,), np.uint8)


def errors_by_row(statuses: dict[int, int], paths: Sequence[str]) -> dict[int, Exception]:
    return {row: _error(status, paths[row]) for row, status in statuses.items()}


def _error(status: int, path: str) -> Exception:
    if status in _REASONS:
        return DataError(_REASONS[status])
    if status in _NOT_THE_FILES_FAULT:
        raise StorageError(f"{path}: {os.strerror(status)}")
    return OSError(status, os.strerror(status), path)
