"""Files of many samples each, as an indexed source or a stream. A `Format` supplies the rest."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple, Protocol, cast

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs, Keys
from feedline.data.fingerprint import digest
from feedline.data.source import Indexed, Source, Stream
from feedline.errors import DataError
from feedline.io import compression, storage
from feedline.io.identity import ChangedError
from feedline.io.interleave import interleave
from feedline.io.lines import Block

Parser = Callable[[Chunk], Chunk]
"""Turns the bytes in a chunk's `data` into its fields."""
Pieces = Callable[[str], Generator[bytes, None, None]]
"""The content of the file at a path."""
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
    classes: Sequence[str] | None = None
    ragged: frozenset[str] = frozenset()
    holds_images: bool = False

    @abstractmethod
    def why_streamed(self, paths: Sequence[str]) -> str | None:
        """Why these files allow no random access, if they do not."""

    @abstractmethod
    def scan(self, path: str, limit: int) -> Generator[Scanned, None, None]:
        """A file's records from first to last. It may decompress to `limit` bytes."""

    def fetch(
        self,
        paths: Sequence[str],
        files: np.ndarray,
        offsets: np.ndarray,
        sizes: np.ndarray,
        stamps: np.ndarray,
    ) -> tuple[Blobs, Errors]:
        """The records that the index has located."""
        return storage.read_ranges(paths, files, offsets, sizes, stamps)

    @abstractmethod
    def index(self, paths: Sequence[str], sizes: Sequence[int], pieces: Pieces) -> Index:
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

    def why_streamed(self, paths: Sequence[str]) -> str | None:
        if compressed := compression.first_compressed(paths):
            return f"{compressed} is compressed"
        return self.unseekable and f"{paths[0]} {self.unseekable}"

    def scan(self, path: str, limit: int) -> Generator[Scanned, None, None]:
        with closing(compression.pieces(path, limit)) as pieces:
            yield from ((rows, numbers, {}) for rows, numbers, _ in self.blocks(path, pieces))


def open_records(paths: list[str], format: Format, limit: int) -> Indexed | Stream:
    """An indexed source where the files allow one. `limit` is on each file's decompressed size."""
    if reason := format.why_streamed(paths):
        return _StreamedFiles(paths, format, limit, reason)
    return _IndexedFiles(paths, format, limit)


class _Files(Source):
    def __init__(self, paths: list[str], format: Format, limit: int) -> None:
        self._paths = paths
        self._format = format
        self._limit = limit
        self._prefixes = [f"{path}:" for path in paths]
        self._locks: dict[int, threading.RLock] = {}
        self._parser: Parser | None = None
        self._fingerprint: str | None = None
        self.classes, self.ragged = format.classes, format.ragged
        self.remote = any(map(storage.is_remote, paths))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_locks": {}, "_parser": None}

    @property
    def _lock(self) -> "threading.RLock":
        """One for each process: a forked child could never take one that was held at the fork."""
        return self._locks.setdefault(os.getpid(), threading.RLock())

    def describe(self) -> str:
        more = f" and {len(self._paths) - 1:,} more" if len(self._paths) > 1 else ""
        return f'{self._format.name}("{self._paths[0]}"{more})'

    def fingerprint(self) -> str:
        if self._fingerprint is None:
            sizes = np.array([info.size for info in storage.for_each(storage.stat, self._paths)])
            files = np.arange(len(sizes)).repeat(3)
            lengths = np.minimum(sizes, _PROBE)[files]
            offsets = (sizes[files] - lengths) * np.tile([0, 1, 2], len(sizes)) // 2
            probes, errors = storage.read_ranges(self._paths, files, offsets, lengths)
            for error in errors.values():
                raise error
            facts = ascii((self._format.name, self._format.identity))
            self._fingerprint = digest(facts, sizes, probes.data)
        return self._fingerprint

    @abstractmethod
    def _sample(self) -> Chunk: ...

    def _pieces(self, path: str) -> Generator[bytes, None, None]:
        return compression.pieces(path, self._limit)

    def _parse(self, chunk: Chunk) -> Chunk:
        with self._lock:
            parser = self._parser = self._parser or self._format.parser(self._sample)
        return parser(chunk)


class _Located(NamedTuple):
    records: Index
    stamps: np.ndarray


class _IndexedFiles(_Files, Indexed):
    _located: _Located | None = None

    def __len__(self) -> int:
        return len(self._locate().records)

    def read(self, indices: np.ndarray) -> Chunk:
        return self._parse(self._fetch(indices))

    def _sample(self) -> Chunk:
        indices = np.arange(min(len(self), _SAMPLE_RUNS * _SAMPLE_RUN))
        # Runs, and not single records, keep a remote file's requests few.
        indices += indices // _SAMPLE_RUN * (len(self) - len(indices)) // (_SAMPLE_RUNS - 1)
        _, _, sizes, _ = self._locate().records.locate(indices)
        return self._fetch(indices[:: 1 + int(sizes.sum()) // _SAMPLE_BYTES])

    def _fetch(self, indices: np.ndarray) -> Chunk:
        located = self._locate()
        try:
            return self._fetch_from(located, indices)
        except ChangedError as change:
            fresh = self._locate(stale=located)
            if len(fresh.records) != len(located.records):
                raise DataError(
                    f"{change} The dataset had {len(located.records):,} samples, and would now "
                    f"have {len(fresh.records):,}. Make it again to read the new ones."
                ) from None
            return self._fetch_from(fresh, indices)

    def _fetch_from(self, located: _Located, indices: np.ndarray) -> Chunk:
        files, offsets, sizes, numbers = located.records.locate(indices)
        data, errors = self._format.fetch(self._paths, files, offsets, sizes, located.stamps)
        return Chunk({"key": Keys(self._prefixes, files, numbers), "data": data}).fail(errors)

    def _locate(self, stale: _Located | None = None) -> _Located:
        """The index, built anew if it is `stale`. One of another length is returned, not kept."""
        with self._lock:
            if self._located is not None and self._located is not stale:
                return self._located
            sizes, stamps, _ = zip(*storage.for_each(storage.stat, self._paths), strict=True)
            index = self._format.index(self._paths, sizes, self._pieces)
            fresh = _Located(index, np.array(stamps, np.int64))
            if stale is None or len(stale.records) == len(index):
                self._located, self._parser, self._fingerprint = fresh, None, None
            return fresh


class _StreamedFiles(_Files, Stream):
    def __init__(self, paths: list[str], format: Format, limit: int, reason: str) -> None:
        super().__init__(paths, format, limit)
        self.reason, self.holds_images = reason, format.holds_images

    def read(self, shuffle: Callable[[int], np.ndarray] | None) -> Generator[Chunk, None, None]:
        return interleave(len(self._paths), self._read_file, shuffle)

    def _read_file(self, file: int) -> Generator[Chunk, None, None]:
        with closing(self._fetch_file(file)) as chunks:
            yield from map(self._parse, chunks)

    def _fetch_file(self, file: int) -> Generator[Chunk, None, None]:
        with closing(self._format.scan(self._paths[file], self._limit)) as blocks:
            for rows, numbers, errors in blocks:
                keys = Keys(self._prefixes, np.full(len(rows), file), numbers)
                yield Chunk({"key": keys, "data": rows}).fail(errors)

    def _sample(self) -> Chunk:
        parts, wanted = [Chunk({"key": []})], _SAMPLE_RUNS * _SAMPLE_RUN
        room = _SAMPLE_BYTES
        for file in range(len(self._paths)):
            with closing(self._fetch_file(file)) as chunks:
                for chunk in chunks:
                    ends = cast(Blobs, chunk.columns["data"]).sizes.cumsum()
                    parts.append(chunk.take(slice(min(wanted, ends.searchsorted(room) + 1))))
                    wanted, room = wanted - len(parts[-1]), room - int(ends.max(initial=0))
                    if wanted == 0 or room <= 0:
                        return Chunk.concat(parts)
        return Chunk.concat(parts)
