"""The one place where files are opened, so local paths and URLs differ here only.

A fault of one file, such as its absence, is an ordinary `OSError` or a `DataError`. A fault of the
network or of the machine says nothing about the data, and is raised as a `StorageError`.
"""

import errno
import os
import re
from collections.abc import Sequence
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO, NamedTuple

import numpy as np

from feedline import buffers
from feedline._native import files as native
from feedline.columns import Blobs
from feedline.errors import DataError, StorageError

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
    native.TOO_SHORT: "the file ends before this record does. Was it cut while being read?",
}


class FileInfo(NamedTuple):
    size: int
    stamp: str
    """Changes whenever the file is rewritten."""


def is_remote(path: str) -> bool:
    return _URL.match(path) is not None


def stat(path: str) -> FileInfo:
    """The size and stamp of a regular file."""
    info = os.stat(path)
    if S_ISDIR(info.st_mode):
        raise _error(errno.EISDIR, path)
    if not S_ISREG(info.st_mode):
        raise DataError(f"{path}: {_REASONS[native.NOT_REGULAR]}")
    # `cp -p` and `tar` restore the time of modification, but cannot restore the time of change.
    return FileInfo(info.st_size, f"{info.st_ino}-{info.st_mtime_ns}-{info.st_ctime_ns}")


def open_file(path: str) -> BinaryIO:
    """A seekable file, for reading."""
    stat(path)  # Opening a pipe would wait for a writer.
    return open(path, "rb")


def read_files(paths: Sequence[str]) -> tuple[Blobs, dict[int, Exception]]:
    """Whole files, and the errors by row. A row that failed is empty."""
    starts, sizes = np.empty((2, len(paths)), np.int64)
    data, statuses = native.read_files(paths, _allocate, starts, sizes)
    errors = {row: _error(status, paths[row]) for row, status in statuses.items()}
    return Blobs(data, starts, sizes), errors


def read_ranges(
    paths: Sequence[str], files: np.ndarray, offsets: np.ndarray, sizes: np.ndarray
) -> tuple[Blobs, dict[int, Exception]]:
    """Row `i` is `sizes[i]` bytes of `paths[files[i]]` from `offsets[i]`.

    The rows lie end to end in `data`, in order. A row that failed keeps its size, and holds noise.
    """
    files, offsets, sizes = (np.ascontiguousarray(x, np.int64) for x in (files, offsets, sizes))
    ends = sizes.cumsum()
    data = _allocate(int(ends[-1]) if len(ends) else 0)
    statuses = native.read_ranges(paths, files, offsets, sizes, data)
    errors = {row: _error(status, paths[files[row]]) for row, status in statuses.items()}
    return Blobs(data, ends - sizes, sizes), errors


def _allocate(size: int) -> np.ndarray:
    return buffers.empty((size,), np.uint8)


def _error(status: int, path: str) -> Exception:
    if status in _REASONS:
        return DataError(_REASONS[status])
    if status in _NOT_THE_FILES_FAULT:
        raise StorageError(f"{path}: {os.strerror(status)}")
    return OSError(status, os.strerror(status), path)
