"""What `storage` and `paths` do for URLs: list, read many ranges at once, and read ahead."""

import errno
import hashlib
import io
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, BinaryIO

import numpy as np

from feedline.data.columns import Blobs
from feedline.errors import DataError, MissingError, StorageError
from feedline.io import network, storage
from feedline.io.paths import is_junk

_FIRST_BLOCK = 1 << 21
_BLOCK = 1 << 22  # Larger ones cost more in page faults than they save in requests.
_MOST_AHEAD = 5  # Blocks.
_LARGEST_SPAN = 1 << 23
_GAP = 1 << 18  # Fetching this many bytes and dropping them costs less than another request.
_LARGEST_UNRANGED = 1 << 24  # For a server that answers each range with the whole file.
_LISTING_PATIENCE = 30  # One listing can be thousands of requests.
_THIS_PROCESS = [os.urandom(16).hex()]
_VERSION_FIELDS = ("ETag", "etag", "generation", "Last-Modified", "Content-MD5", "mtime", "created")


def stat(url: str) -> tuple[int, int]:
    """The size and the stamp."""
    info = network.request("info", url).result()
    if info["type"] == "directory":
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), url)
    if info["size"] is None:
        raise StorageError(f"{url}: the server does not give this file's size. Download it first.")
    # With no word of the version, any read may find another file, so no index may be reused.
    version = [str(info[name]) for name in _VERSION_FIELDS if name in info] or _THIS_PROCESS
    digest = hashlib.sha256(ascii((info["size"], version)).encode()).digest()
    return info["size"], int.from_bytes(digest[:8], "little", signed=True)


def open_file(url: str, size: int) -> BinaryIO:
    return io.BufferedReader(_File(url, size))


def read_on(file: Any) -> Iterator[memoryview]:
    """See `storage.read_on`."""
    file.raw.seek(file.tell())
    file.raw.fetch_ahead()
    while piece := file.raw.view(_BLOCK):
        yield piece


def read_files(paths: Sequence[str]) -> tuple[Blobs, dict[int, Exception]]:
    """See `storage.read_files`. Some of the paths may be local."""
    contents = [b""] * len(paths)
    errors: dict[int, Exception] = {}
    remote = [row for row, path in enumerate(paths) if storage.is_remote(path)]
    local = sorted(set(range(len(paths))).difference(remote))
    with network.pending(network.request("cat_file", paths[row]) for row in remote) as futures:
        blobs, failed = storage.read_files([paths[row] for row in local])
        errors.update((local[row], error) for row, error in failed.items())
        for row, content in zip(local, blobs, strict=True):
            contents[row] = content
        for row, future in zip(remote, futures, strict=True):
            try:
                contents[row] = future.result()
            except MissingError as error:
                errors[row] = error
    return Blobs.of(contents), errors


@dataclass(slots=True)
class _Span:
    """Ranges that lie so close together that one request fetches them."""

    path: str
    start: int
    end: int
    rows: list[int]


def read_ranges(
    paths: Sequence[str], files: np.ndarray, offsets: np.ndarray, out: Blobs
) -> dict[int, Exception]:
    """Fills `out`. See `storage.read_ranges`. Some of the paths may be local."""
    spans: list[_Span] = []
    local = []
    for row in np.lexsort((offsets, files)).tolist():
        path, start = paths[files[row]], int(offsets[row])
        end = start + int(out.sizes[row])
        last = spans[-1] if spans and spans[-1].path == path else None
        if not storage.is_remote(path):
            local.append(row)
        elif last and start - last.end <= _GAP and end - last.start <= _LARGEST_SPAN:
            last.end = max(last.end, end)
            last.rows.append(row)
        elif end > start:
            spans.append(_Span(path, start, end, [row]))

    errors: dict[int, Exception] = {}
    with network.pending(_request_range(s.path, s.start, s.end) for s in spans) as futures:
        names = [paths[files[row]] for row in local]
        blobs, failed = storage.read_ranges(
            names, np.arange(len(local)), offsets[local], out.sizes[local]
        )
        errors.update((local[row], error) for row, error in failed.items())
        for number, row in enumerate(local):
            out.view(row)[:] = blobs.view(number)
        for span, future in zip(spans, futures, strict=True):
            try:
                data = np.frombuffer(_receive(future, span.path, span.start, span.end), np.uint8)
            except MissingError as error:
                errors.update(dict.fromkeys(span.rows, error))
                continue
            for row in span.rows:
                piece = data[offsets[row] - span.start :][: out.sizes[row]]
                if len(piece) == out.sizes[row]:
                    out.view(row)[:] = piece
                else:
                    errors[row] = DataError(storage.TOO_SHORT)
    return errors


def _request_range(url: str, start: int, end: int) -> Future:
    return network.request("cat_file", url, start=start, end=end)


def _receive(future: Future, url: str, start: int, end: int) -> memoryview:
    """The bytes of a range. They are fewer only if the file ends inside it."""
    data = memoryview(future.result())
    if len(data) == end - start:
        return data
    size, _ = stat(url)
    if len(data) == len(range(size)[start:end]):
        return data
    if len(data) != size:
        raise StorageError(f"{url}: asked for bytes {start:,} to {end:,}, but got {len(data):,}.")
    if size > _LARGEST_UNRANGED:
        raise StorageError(f"{url}: the server does not support Range requests. Download it first.")
    return data[start:end]


class _File(io.RawIOBase):
    """Reading on from where the last read ended fetches blocks ahead.

    It fetches further ahead only if the reader has to wait, which saves memory with many files.
    """

    def __init__(self, url: str, size: int) -> None:
        self.name = url
        self._size = size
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
        start, end, future = self._blocks[0]
        if self._first is None:
            if not future.done() and self._position >= 2 * _BLOCK:
                self._ahead = min(self._ahead + 1, _MOST_AHEAD)
            data = _receive(future, self.name, start, end)
            if len(data) < end - start:
                raise StorageError(f"{self.name}: the file shrank while it was being read.")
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
        self._blocks.append((start, end, _request_range(self.name, start, end)))

    def _drop(self, count: int) -> None:
        self._first = None
        for _ in range(count):
            self._blocks.popleft()[2].cancel()


def walk(url: str) -> list[str]:
    """The URLs of the files below a folder, without hidden and junk ones."""
    return _files_below([url.rstrip("/")])


def glob(url: str) -> list[str]:
    """The URLs of the files that a file, a folder or a pattern stands for."""
    # Over HTTP, `?` begins the query, and a page cannot be told from a folder but by its slash.
    http = network.is_http(url)
    wildcard = re.compile(r"[*\[]" if http else r"[*?\[]")
    scheme, host, *parts = re.split("/+", url.partition("?")[0] if http else url)
    first = next((i for i, part in enumerate(parts) if wildcard.search(part)), None)
    if first is None and url.endswith("/"):
        return walk(url)
    if first is None or not http:
        try:
            return [url] if network.request("info", url).result()["type"] == "file" else walk(url)
        except MissingError:
            if first is None:
                return []
    files: list[str] = []
    folders = ["/".join([f"{scheme}//{host}", *parts[:first]])]
    for part in filter(None, parts[first:]):
        if part == "**":
            files, level = [], folders
            while level := _children(level)[1]:
                folders = folders + level
        else:
            files, folders = (
                [name for name in names if fnmatchcase(name.rpartition("/")[2], part)]
                for names in _children(folders)
            )
    return sorted({*files, *_files_below(folders)})


def _files_below(folders: list[str]) -> list[str]:
    found = []
    while folders:
        files, folders = _children(folders)
        found += files
    return found


def _children(folders: list[str]) -> tuple[list[str], list[str]]:
    """The files and the folders in these folders.

    fsspec's own `walk` and `glob` leave out a folder that fails to list, and so lose data quietly.
    """
    files: set[str] = set()
    subfolders: set[str] = set()
    listings = (network.request("ls", f"{f}/", _LISTING_PATIENCE, detail=True) for f in folders)
    with network.pending(listings) as futures:
        for folder, future in zip(folders, futures, strict=True):
            try:
                entries = future.result()
            except MissingError:
                continue
            inside = folder.partition("://")[2].lstrip("/") + "/"
            for entry in entries:
                path = entry["name"].split("://")[-1].strip("/")
                name = path.removeprefix(inside).removeprefix("./")
                link = network.is_http(folder) and re.search("[?#:]", name)
                if path.startswith(inside) and not (link or "/" in name or is_junk(name)):
                    (subfolders if entry["type"] == "directory" else files).add(f"{folder}/{name}")
    return sorted(files), sorted(subfolders)
