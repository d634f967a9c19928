"""Indexes of record files, built on first use and kept in the user's cache folder.

An entry is `_MAGIC`, the SHA-256 of the file's size and stamp, a checksum of the array, and the
array in NumPy's `.npy` format. The cache only saves time: an entry that is missing, stale, damaged
or of another version is built again, and one that cannot be written is done without.
"""

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import numpy as np

from feedline.io.pinned import File
from feedline.names import is_remote

T = TypeVar("T")
F = TypeVar("F")

_MAGIC = b"FEEDLINE INDEX 1"
_INDEXERS = 8  # Indexing a cold disk is mostly waiting.


def index_each(index: Callable[[F], T], files: Sequence[F]) -> list[T]:
    pool = ThreadPoolExecutor(_INDEXERS, "feedline-index")
    try:
        return list(pool.map(index, files))
    finally:
        pool.shutdown(cancel_futures=True)


def cached_index(file: File, kind: str, build: Callable[[], np.ndarray]) -> np.ndarray:
    """The int64 array that `build` makes from the file.

    `kind` names all else that the array depends on: the format, its version and its options.
    """
    place = file.path if is_remote(file.path) else os.path.realpath(file.address)
    entry = _folder() / f"{_digest(kind, place).hex()}.index"
    file.confirm()
    info = file.info
    header = _MAGIC + _digest(info.size, info.stamp)
    if info.versioned and (index := _load(entry, header)) is not None:
        return index
    index = np.ascontiguousarray(build(), "<i8")
    if info.versioned:
        _store(entry, header, index)
    return index


def _folder() -> Path:
    if folder := os.environ.get("FEEDLINE_CACHE"):
        return Path(folder).expanduser()
    import platformdirs

    return platformdirs.user_cache_path("feedline")


def _digest(*parts: object) -> bytes:
    return hashlib.sha256(ascii(parts).encode()).digest()


def _checksum(index: np.ndarray) -> bytes:
    return _digest(index.shape, hashlib.sha256(index.reshape(-1).data).digest())


def _load(entry: Path, header: bytes) -> np.ndarray | None:
    with contextlib.suppress(Exception), open(entry, "rb") as file:
        if file.read(len(header)) == header:
            checksum = file.read(hashlib.sha256().digest_size)
            index = np.lib.format.read_array(file)
            if index.dtype == "<i8" and _checksum(index) == checksum:
                return index
    return None


def _store(entry: Path, header: bytes, index: np.ndarray) -> None:
    with contextlib.suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        descriptor, temporary = tempfile.mkstemp(".partial", dir=entry.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(header + _checksum(index))
                np.lib.format.write_array(file, index)
            os.replace(temporary, entry)
        except BaseException:
            os.unlink(temporary)
            raise
