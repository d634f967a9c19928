"""A stream of several files, each of which can be read by itself."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from types import MappingProxyType

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.source import Stream
from feedline.io.interleave import interleave
from feedline.io.offsets import cached_index, index_each
from feedline.io.pinned import Files
from feedline.names import is_remote

_COUNT_VERSION = 1


class FileStream(Stream):
    _files: Files
    _stated: Mapping[str, int] = MappingProxyType({})
    """By path, how many samples a file is said to hold."""
    _counts: tuple[int, ...] | None = None

    @abstractmethod
    def read_file(self, file: int) -> Generator[Chunk, None, None]: ...

    @abstractmethod
    def _count_rules(self) -> tuple:
        """All but its content that decides how many samples a file gives."""

    def read(self, shuffle: Callable[[int], np.ndarray] | None) -> Generator[Chunk, None, None]:
        return interleave(len(self._files), self.read_file, shuffle)

    @property
    def file_count(self) -> int:
        return len(self._files)

    def path(self, file: int) -> str:
        return self._files[file].path

    def rough_size(self) -> int:
        """The bytes of all files, judged by the first, since a server is asked about each."""
        return self._files[0].info.size * len(self._files)

    def uncounted_url(self) -> str | None:
        """A file that `counts` has to download, unless it has done so before."""
        paths = (file.path for file in self._files) if self.remote else ()
        return next((path for path in paths if path not in self._stated and is_remote(path)), None)

    def counts(self) -> tuple[int, ...]:
        """The samples of each file, bad ones included. Reads the files for which none is stated."""
        if self._counts is None:
            self._counts = tuple(index_each(self._count, range(len(self._files))))
        return self._counts

    def count(self, most: int) -> int:
        return super().count(most) if self._counts is None else sum(self._counts)

    def _count(self, number: int) -> int:
        def build() -> np.ndarray:
            with closing(self.read_file(number)) as chunks:
                return np.array([sum(map(len, chunks))])

        if (file := self._files[number]).path in self._stated:
            return self._stated[file.path]
        kind = ascii(("count", _COUNT_VERSION, self._count_rules()))
        return int(cached_index(file, kind, build)[0])
