"""Reading URLs: many files or ranges at once, and ahead of a reader."""

import io
import os
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from operator import methodcaller
from typing import Any, BinaryIO

from fsspec.utils import merge_offset_ranges

from feedline.errors import MissingError, StorageError
from feedline.io.identity import ChangedError, FileInfo
from feedline.io.remote import network
from feedline.io.remote.backend import Backend

_FIRST_BLOCK = 1 << 21
_BLOCK = 1 << 22  # Larger ones cost more in page faults than they save in requests.
_MOST_AHEAD = 5  # Blocks.
_LARGEST_SPAN = 1 << 23
_GAP = 1 << 18  # Fetching this many bytes and dropping them costs less than another request.
_LARGEST_UNRANGED = 1 << 24  # For a server that answers each range with the whole file.
_PAST_THE_END = 416

Range = tuple[str, int, int]
"""A URL, a start and an end."""


def stat(url: str) -> FileInfo:
    return _request_stat(url).result()


def open_file(url: str, info: FileInfo) -> BinaryIO:
    return io.BufferedReader(_File(url, info))


def read_on(file: Any) -> Iterator[memoryview]:
    """See `storage.read_on`."""
    file.raw.seek(file.tell())
    file.raw.fetch_ahead()
    while piece := file.raw.view(_BLOCK):
        yield piece


def read_files(urls: Sequence[str]) -> list[bytes | MissingError]:
    with network.pending(
        network.request(url, methodcaller("read", url)) for url in urls
    ) as futures:
        return list(map(_result, futures))


def read_ranges(
    ranges: Sequence[Range], stamps: Mapping[str, int]
) -> list[memoryview | MissingError]:
    """The bytes of each range, which are fewer only if the file ends inside it.

    Neighbours share a request. A file in `stamps` must have that stamp once it has been read.
    """
    urls, starts, ends = map(list, zip(*ranges, strict=True))
    merged = merge_offset_ranges(urls, starts, ends, _GAP, _LARGEST_SPAN)
    spans = list(zip(*merged, strict=True))
    with network.pending(_request_range(*span) for span in spans) as futures:
        answers = list(map(_result, futures))
    found = [
        (span[0], a[1]) for span, a in zip(spans, answers, strict=True) if isinstance(a, tuple)
    ]
    unsaid = sorted({url for url, info in found if info is None and url in stamps})
    with network.pending(map(_request_stat, unsaid)) as futures:
        found += zip(unsaid, (future.result() for future in futures), strict=True)
    for url, info in found:
        if info and url in stamps and info.stamp != stamps[url]:
            raise ChangedError.at(url)

    def cut(url: str, start: int, end: int) -> memoryview | MissingError:
        span = bisect_right(spans, (url, start), key=lambda span: span[:2]) - 1
        if isinstance(answer := answers[span], MissingError):
            return answer
        return answer[0][start - spans[span][1] : end - spans[span][1]]

    return [cut(*each) for each in ranges]


def _result(future: Future) -> Any:
    try:
        return future.result()
    except MissingError as error:
        return error


def _request_stat(url: str) -> Future[FileInfo]:
    return network.request(url, methodcaller("stat", url))


def _request_range(url: str, start: int, end: int, identify: bool = False) -> Future:
    """Gives the bytes, and the file's `FileInfo` if it came with them or `identify` asks for it."""

    async def fetch(backend: Backend) -> tuple[memoryview, FileInfo | None]:
        try:
            data, info = await backend.read_range(url, start, end) if end > start else (b"", None)
        except Exception as error:
            if network.status_of(error) != _PAST_THE_END:
                raise
            data, info = b"", None
        if len(data) == end - start and not identify:
            return memoryview(data), info
        info = info or await backend.stat(url)
        if len(data) == len(range(info.size)[start:end]):
            return memoryview(data), info
        if len(data) != info.size:
            raise ConnectionError(f"asked for bytes {start:,} to {end:,}, but got {len(data):,}")
        if info.size > _LARGEST_UNRANGED:
            raise StorageError(
                f"{url}: the server does not support Range requests. Download it first."
            )
        return memoryview(data)[start:end], info

    return network.request(url, fetch)


class _File(io.RawIOBase):
    """Reading on from where the last read ended fetches blocks ahead.

    It fetches further ahead only if the reader has to wait, which saves memory with many files.
    """

    def __init__(self, url: str, info: FileInfo) -> None:
        self.name = url
        self._size, self._stamp = info.size, info.stamp
        self._position = 0
        self._blocks: deque[tuple[int, int, Future]] = deque()  # Consecutive ranges.
        self._first: memoryview | None = None  # The first block's bytes, once they are here.
        self._ahead = 1

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        piece = self.view(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def view(self, most: int) -> memoryview:
        """Reads without a copy, up to the end of a block."""
        if self._position >= self._size:
            return memoryview(b"")
        if not (
            self._blocks and self._blocks[0][0] <= self._position < self._blocks[-1][1] + _BLOCK
        ):
            self._drop(len(self._blocks))
            self._request(self._position, _FIRST_BLOCK)
        while self._position >= self._blocks[0][1]:
            self.fetch_ahead(passed=1)
            self._drop(1)
        start, _, future = self._blocks[0]
        if self._first is None:
            if not future.done() and self._position >= 2 * _BLOCK:
                self._ahead = min(self._ahead + 1, _MOST_AHEAD)
            data, info = future.result()
            if info.stamp != self._stamp:
                raise ChangedError.at(self.name)
            self._first = data
        piece = self._first[self._position - start :][:most]
        self._position += len(piece)
        return piece

    def close(self) -> None:
        self._drop(len(self._blocks))
        super().close()

    def fetch_ahead(self, passed: int = 0) -> None:
        while 0 < len(self._blocks) <= passed + self._ahead and self._blocks[-1][1] < self._size:
            self._request(self._blocks[-1][1], _BLOCK)

    def _request(self, start: int, size: int) -> None:
        end = min(start + size, self._size)
        self._blocks.append((start, end, _request_range(self.name, start, end, identify=True)))

    def _drop(self, count: int) -> None:
        self._first = None
        for _ in range(count):
            self._blocks.popleft()[2].cancel()
