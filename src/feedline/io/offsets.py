"""Indexes of record files, built on first use and kept in the user's cache folder.

An entry is `_MAGIC`, the SHA-256 of the file's size and stamp, a checksum of the array, and the
array in NumPy's `.npy` format. The cache only saves time: an entry that is missing, stale, damaged
or of another version is built again, and one that cannot be written is done without.
"""

import contextlib
import hashlib
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from feedline.errors import DataError
from feedline.io import storage

_MAGIC = b"FEEDLINE INDEX 1"
_CLOCK_TICK_NS = 20_000_000  # File times advance in steps of up to 10 ms.


def cached_index(path: str, kind: str, build: Callable[[], np.ndarray]) -> np.ndarray:
    """The int64 array that `build` makes from the file at `path`.

    `kind` names all else that the array depends on: the format, its version and its options.
    """
    path = os.fspath(path)
    name = path if storage.is_remote(path) else os.path.realpath(path)
    entry = _folder() / f"{_digest(kind, name).hex()}.index"
    info = storage.stat(path)
    header = _MAGIC + _digest(info.size, info.stamp)
    if (index := _load(entry, header)) is not None:
        return index
    if not storage.is_remote(path):
        _let_settle(path)
    index = np.ascontiguousarray(build(), "<i8")
    if storage.stat(path) != info:
        raise DataError(f"{path} changed while it was being indexed. Is it still being written?")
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


def _let_settle(path: str) -> None:
    """Waits until the next write to a file that was just written would change its stamp."""
    age = time.time_ns() - os.stat(path).st_ctime_ns
    if 0 <= age < _CLOCK_TICK_NS:
        time.sleep((_CLOCK_TICK_NS - age) / 1e9)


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
