"""Files of many samples each, as an indexed source or a stream. A `Format` supplies the rest."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from types import MappingProxyType
from typing import Any, Protocol, cast

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs, Keys
from feedline.data.fingerprint import digest
from feedline.data.source import Indexed, Source, Stream
from feedline.io import compression, sniff
from feedline.io.file_stream import FileStream
from feedline.io.lines import Block
from feedline.io.pinned import File, Files
from feedline.names import describe_call, is_remote, name_of, printable

Parser = Callable[[Chunk], Chunk]
"""Turns the bytes in a chunk's `data` into its fields."""
Pieces = Callable[[File], Generator[bytes, None, None]]
"""The content of a file."""
Errors = Mapping[int, Exception]
Scanned = tuple[Blobs, np.ndarray, Errors]
"""Some records, the number in each one's key, and the errors by row."""

# What a format may learn from. Results depend on these, so they must not change.
_SAMPLE_RUNS = 100
_SAMPLE_RUN = 100
_SAMPLE_BYTES = 1 << 24
_PROBE = 512  # Bytes that a fingerprint takes from a file's start, middle and end.


class Index(Protocol):
    def __len__(self) -> int: ...

    def locate(self, indices: np.ndarray) -> tuple[np.ndarray, ...]:
        """The file, offset, size and number of each record."""


class Format(ABC):
    name: str
    """The function that makes such a source."""
    identity: tuple
    """The options that decide which records there are. It is part of stored fingerprints."""
    rules: tuple = ()
    """All else but a file's content that decides where its records are. It names cache entries."""
    counts: Mapping[str, int] = MappingProxyType({})
    """By path, how many records a file is said to hold."""
    findings: tuple = ()
    """What `index` found that decides which records there are."""
    classes: Sequence[str] | None = None
    ragged: frozenset[str] = frozenset()
    holds_images: bool = False

    @abstractmethod
    def why_streamed(self, files: Files) -> str | None:
        """Why these files allow no random access, if they do not."""

    @abstractmethod
    def scan(self, file: File, limit: int) -> Generator[Scanned, None, None]:
        """A file's records from first to last. It may decompress to `limit` bytes."""

    def fetch(
        self, files: Files, which: np.ndarray, offsets: np.ndarray, sizes: np.ndarray
    ) -> tuple[Blobs, Errors]:
        """The records that the index has located."""
        return files.read_ranges(which, offsets, sizes)

    @abstractmethod
    def index(self, files: Files, pieces: Pieces) -> Index:
        """Finds the records of plain files."""

    @abstractmethod
    def parser(self, sample: Callable[[], Chunk]) -> Parser:
        """`sample` gives some thousand records to learn from, always the same ones."""


class ContentFormat(Format):
    """A format without checksums, whose files may be GZIP, BZIP2 or XZ."""

    unseekable: str | None = None
    """Why even a plain file can only be read from its start, such as `is utf-16 text`."""

    @abstractmethod
    def blocks(self, path: str, pieces: Iterable[bytes]) -> Iterator[Block]:
        """The records in a file's content."""

    def check_start(self, path: str, head: bytes) -> None:
        """May refuse a plain file by its first bytes, when the source is made."""

    def why_streamed(self, files: Files) -> str | None:
        for file, head in zip(files, files.heads(sniff.HEAD_BYTES), strict=True):
            if compression.kind_of(head):
                return f"{file} is compressed"
            self.check_start(file.path, head)
        return self.unseekable and f"{files[0]} {self.unseekable}"

    def scan(self, file: File, limit: int) -> Generator[Scanned, None, None]:
        with closing(compression.pieces(file, limit)) as pieces:
            yield from ((rows, numbers, {}) for rows, numbers, _ in self.blocks(file.path, pieces))


def open_records(paths: list[str] | Files, format: Format, limit: int) -> Indexed | Stream:
    """An indexed source where the files allow one. `limit` is on each file's decompressed size."""
    files = paths if isinstance(paths, Files) else Files(paths)
    if reason := format.why_streamed(files):
        return _StreamedFiles(files, format, limit, printable(reason))
    return _IndexedFiles(files, format, limit)


class FileSource(Source):
    """What all sources have whose files hold many samples each."""

    def __init__(self, function: str, files: Files) -> None:
        self._function, self._files = function, files
        self._locks: dict[int, threading.RLock] = {}
        self._fingerprint: str | None = None
        self.remote = any(is_remote(file.path) for file in files)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_locks": {}}

    @property
    def _lock(self) -> "threading.RLock":
        """One for each process: a forked child could never take one that was held at the fork."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def describe(self) -> str:
        return describe_call(self._function, self._files[0].path, len(self._files))

    def fingerprint(self) -> str:
        if self._fingerprint is None:
            sizes = np.array([info.size for info in self._files.infos()])
            files, lengths = np.arange(len(sizes)), np.minimum(sizes, _PROBE)
            # One probe of each file at a time, or a server would send what lies between them too.
            starts = ((sizes - lengths) * part // 2 for part in range(3))
            parts = [self._files.read_all(files, offsets, lengths) for offsets in starts]
            probes = Blobs.of([probe for own in zip(*parts, strict=True) for probe in own])
            self._fingerprint = digest(ascii((self._function, self._facts())), sizes, probes.data)
        return self._fingerprint

    def _facts(self) -> tuple:
        """All but the files that decides which samples there are, for the fingerprint."""
        return ()


class _Files(FileSource):
    def __init__(self, files: Files, format: Format, limit: int) -> None:
        super().__init__(format.name, files)
        self._format = format
        self._limit = limit
        self._prefixes = [f"{name_of(file.path)}:" for file in files]
        self._parser: Parser | None = None
        self.classes, self.ragged = format.classes, format.ragged

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_parser": None}

    def _facts(self) -> tuple:
        return self._format.identity + self._format.findings

    @abstractmethod
    def _sample(self) -> Chunk: ...

    def _pieces(self, file: File) -> Generator[bytes, None, None]:
        return compression.pieces(file, self._limit)

    def _parse(self, chunk: Chunk) -> Chunk:
        with self._lock:
            parser = self._parser = self._parser or self._format.parser(self._sample)
        return parser(chunk)


class _IndexedFiles(_Files, Indexed):
    _index: Index | None = None

    def __len__(self) -> int:
        return len(self._locate())

    def fingerprint(self) -> str:
        self._locate()  # For the format's findings.
        return super().fingerprint()

    def read(self, indices: np.ndarray) -> Chunk:
        return self._parse(self._fetch(indices))

    def _sample(self) -> Chunk:
        indices = np.arange(min(len(self), _SAMPLE_RUNS * _SAMPLE_RUN))
        # Runs, and not single records, keep a remote file's requests few.
        indices += indices // _SAMPLE_RUN * (len(self) - len(indices)) // (_SAMPLE_RUNS - 1)
        _, _, sizes, _ = self._locate().locate(indices)
        return self._fetch(indices[:: 1 + int(sizes.sum()) // _SAMPLE_BYTES])

    def _fetch(self, indices: np.ndarray) -> Chunk:
        files, offsets, sizes, numbers = self._locate().locate(indices)
        data, errors = self._format.fetch(self._files, files, offsets, sizes)
        return Chunk({"key": Keys(self._prefixes, files, numbers), "data": data}).fail(errors)

    def _locate(self) -> Index:
        with self._lock:
            if self._index is None:
                self._index = self._format.index(self._files, self._pieces)
            return self._index


class _StreamedFiles(_Files, FileStream):
    def __init__(self, files: Files, format: Format, limit: int, reason: str) -> None:
        super().__init__(files, format, limit)
        self.reason, self.holds_images = reason, format.holds_images
        self._stated = dict(format.counts)

    def _count_rules(self) -> tuple:
        return self._format.name, self._format.identity, self._format.rules, self._limit

    def read_file(self, file: int) -> Generator[Chunk, None, None]:
        with closing(self._fetch_file(file)) as chunks:
            yield from map(self._parse, chunks)

    def _fetch_file(self, file: int) -> Generator[Chunk, None, None]:
        with closing(self._format.scan(self._files[file], self._limit)) as blocks:
            for rows, numbers, errors in blocks:
                keys = Keys(self._prefixes, np.full(len(rows), file), numbers)
                yield Chunk({"key": keys, "data": rows}).fail(errors)

    def _sample(self) -> Chunk:
        parts, wanted = [Chunk({"key": []})], _SAMPLE_RUNS * _SAMPLE_RUN
        room = _SAMPLE_BYTES
        for file in range(len(self._files)):
            with closing(self._fetch_file(file)) as chunks:
                for chunk in chunks:
                    ends = cast(Blobs, chunk.columns["data"]).sizes.cumsum()
                    parts.append(chunk.take(slice(min(wanted, ends.searchsorted(room) + 1))))
                    wanted, room = wanted - len(parts[-1]), room - int(ends.max(initial=0))
                    if wanted == 0 or room <= 0:
                        return Chunk.concat(parts)
        return Chunk.concat(parts)
