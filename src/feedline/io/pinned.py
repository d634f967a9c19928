"""The files of a dataset, held to the place and the content that they had when it was made."""

import os
import time
import zlib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from operator import attrgetter
from typing import Any, BinaryIO

import numpy as np

from feedline.data.columns import Blobs
from feedline.io import faults, storage
from feedline.io.identity import ChangedError, FileInfo
from feedline.io.paths import WorkingFolder
from feedline.names import is_remote

_CLOCK_TICK_NS = 20_000_000  # File times advance in steps of up to 10 ms.
_CHECKED_BYTES = 6 << 20  # Of all local files together, but
_LEAST_CHECKED = 1536  # at least this many of each.
_RECHECKS = 3  # `chmod -R` may reach one file while another is being confirmed.


class File:
    """A file that raises `ChangedError` once it has been rewritten.

    A local file's stamp also changes with its permissions or links, and differs for a copy on
    another machine. A checksum of `checked` bytes tells those cases from a rewrite.
    """

    def __init__(self, path: str, folder: WorkingFolder, checked: int) -> None:
        self.path = path
        """As it was typed."""
        self._folder = folder
        self._checked = checked
        self._info: FileInfo | None = None
        if not is_remote(path):
            self._info = self._settled_info()
            self._written, self._checksum = self._last_write(), self._sum(self._info)

    def __str__(self) -> str:
        return self.path

    @property
    def address(self) -> str:
        return self._folder.address(self.path)

    @property
    def info(self) -> FileInfo:
        """A server is first asked here, so that thousands of shards are quick to list."""
        if self._info is None:
            self._info = storage.stat(self.path)
        return self._info

    def open(self) -> BinaryIO:
        if is_remote(self.path) and self.info.size:  # Each block is checked as it arrives.
            return storage.open_file(self.path, self.info)
        with ExitStack() as failed:
            file = failed.enter_context(storage.open_file(self.address))
            self.confirm()  # Only now, or the file could be replaced in between.
            failed.pop_all()
        return file

    def confirm(self) -> None:
        """Raises if the file has been rewritten. After a harmless change, it renews `info`."""
        known = self.info
        if storage.stat(self.address) == known:
            return
        if is_remote(self.path):
            raise ChangedError.at(self.path)
        info, written = self._settled_info(), self._last_write()
        rewritten = written[:2] == self._written[:2] and written != self._written
        if (
            info.size != known.size
            or (rewritten and info.size > self._checked)
            or self._sum(info) != self._checksum
        ):
            raise ChangedError.at(self.address, self.path)
        self._info, self._written = info, written

    def _settled_info(self) -> FileInfo:
        """Waits, for a file that was just written, until another write would change its stamp."""
        info = storage.stat(self.address)
        age = time.time_ns() - self._stat().st_ctime_ns
        if 0 <= age < _CLOCK_TICK_NS:
            time.sleep((_CLOCK_TICK_NS - age) / 1e9)
        return info

    def _last_write(self) -> tuple[str, str, int]:
        """Which copy of the file this is, and its time of modification."""
        return os.uname().nodename, self.address, self._stat().st_mtime_ns

    def _stat(self) -> os.stat_result:
        return faults.retried(partial(os.stat, self.address), self.path)

    def _sum(self, info: FileInfo) -> int:
        return faults.retried(partial(self._read_sum, info), self.path)

    def _read_sum(self, info: FileInfo) -> int:
        """A checksum of the start, the middle and the end, which for a small file is all of it."""
        length, total = -(-min(info.size, self._checked) // 3), 0
        with open(self.address, "rb", buffering=0) as file:
            for part in range(3):
                file.seek((info.size - length) * part // 2)
                total = zlib.crc32(file.read(length), total)
        return total


def open_file(file: File | str) -> BinaryIO:
    return file.open() if isinstance(file, File) else storage.open_file(file)


class Files(Sequence[File]):
    """Files whose ranges are read together."""

    _known: tuple[list[str], np.ndarray] | None = None  # The addresses and the stamps.

    def __init__(self, paths: Sequence[str]) -> None:
        folder, checked = WorkingFolder(paths), max(_CHECKED_BYTES // len(paths), _LEAST_CHECKED)
        self._files = [File(path, folder, checked) for path in paths]

    def __getstate__(self) -> dict[str, Any]:
        return {"_files": self._files}

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, number: Any) -> Any:
        return self._files[number]

    def infos(self) -> list[FileInfo]:
        return storage.for_each(attrgetter("info"), self._files)

    def heads(self, size: int) -> Blobs:
        """The first bytes of each file."""
        sizes = np.minimum([info.size for info in self.infos()], size)
        return self.read_all(np.arange(len(self)), sizes * 0, sizes)

    def read_all(self, files: np.ndarray, offsets: np.ndarray, sizes: np.ndarray) -> Blobs:
        """`read_ranges`, where any error is raised."""
        blobs, errors = self.read_ranges(files, offsets, sizes)
        for error in errors.values():
            raise error
        return blobs

    def read_ranges(
        self, files: np.ndarray, offsets: np.ndarray, sizes: np.ndarray
    ) -> tuple[Blobs, dict[int, Exception]]:
        """See `storage.read_ranges`."""
        if self._known is None:
            stamps = np.array([info.stamp for info in self.infos()], np.int64)
            self._known = [file.address for file in self._files], stamps
        addresses, stamps = self._known
        for _ in range(_RECHECKS):
            with suppress(ChangedError):
                return storage.read_ranges(addresses, files, offsets, sizes, stamps)
            for number in np.unique(files).tolist():
                self._files[number].confirm()
                stamps[number] = self._files[number].info.stamp
        return storage.read_ranges(addresses, files, offsets, sizes, stamps)
