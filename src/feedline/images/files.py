"""The encoded images of a column. Of a local file, only the header is read ahead."""

import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from feedline._native import files as native
from feedline.data import buffers
from feedline.data.chunk import Errors
from feedline.data.columns import Blobs, PathColumn
from feedline.errors import DataError, UsageError
from feedline.images.forms import is_pillow
from feedline.io import storage
from feedline.names import is_remote

# A file in the page cache opens in a few microseconds. A slower one is not worth opening twice.
_SLOW_SECONDS = 50e-6
_NO_LIMIT = 1 << 62


class Changed(DataError):
    """A file no longer has the header that was read. Its sample is planned again."""


class Heads(Sequence[bytes]):
    """Files of which only the start may be in memory. The rest is read when it is needed."""

    def __init__(self, files: native.Heads, addresses: Sequence[str]) -> None:
        self.files, self._addresses = files, addresses

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, row: Any) -> Any:
        if (content := self.files.whole(row)) is not None:
            return content
        # That may have been a fault of the mount, which this waits out or raises.
        with buffers.Meter():
            (content,), _ = storage.read_files([self._addresses[row]])
        if len(content) != self.files.size(row) or not content.startswith(self.files.head(row)):
            raise Changed("the file keeps changing while it is being read.")
        return content


class Files(NamedTuple):
    contents: Sequence[bytes]
    errors: Errors
    origins: Sequence[str]
    """By row, the path of the image, or else its sample's key."""
    hashes: np.ndarray | None = None
    """Of each path, where reading has made them."""
    held: Mapping[int, Any] = MappingProxyType({})
    """By row, the Pillow images, whose contents are empty."""

    def size(self, row: int) -> int:
        contents = self.contents
        if isinstance(contents, Heads):
            return contents.files.size(row)
        return int(contents.sizes[row]) if isinstance(contents, Blobs) else len(contents[row])

    def for_kernels(self) -> Any:
        """The contents, as the native codecs take them."""
        contents = self.contents
        if isinstance(contents, Heads):
            return contents.files
        return contents.arrays if isinstance(contents, Blobs) else tuple(contents)

    def identities(self, field: str) -> np.ndarray:
        """What the seek index knows each image by. A clash costs time, never a wrong pixel."""
        if self.hashes is not None:
            return self.hashes
        return np.fromiter(map(hash, self.origins), np.int64, len(self.origins)) ^ hash(field)


def open_column(values: Any, keys: Any, field: str, folder: str) -> Files:
    """A column of paths, encoded bytes or Pillow images. Relative paths start from `folder`."""
    kinds = None if isinstance(values, Blobs | PathColumn) else set(map(type, values))
    if isinstance(values, Blobs) or kinds == {bytes}:
        return Files(values, {}, keys)
    if isinstance(values, PathColumn) or kinds == {str}:
        return read_heads(values, folder)
    if all(issubclass(kind, str | os.PathLike) for kind in kinds or ()):
        return read_heads(list(map(os.fsdecode, values)), folder)
    return _gather(list(values), list(keys), field, folder)


def read_heads(paths: Sequence[str], folder: str = "") -> Files:
    """Local files up to the end of a JPEG's header. With a URL among them, or after a fault of
    their mount, all are read whole."""
    addresses = under(folder, paths)
    if (names := storage.local_names(addresses)) is None:
        return _read_whole(paths, addresses)
    hashes, room = np.empty(len(paths), np.int64), buffers.room()
    try:
        heads, statuses = native.read_heads(names, _SLOW_SECONDS, int(min(room, _NO_LIMIT)), hashes)
    except MemoryError:
        if room < _NO_LIMIT:
            raise buffers.OverLimit from None
        raise
    if storage.passing_rows(statuses):
        return _read_whole(paths, addresses)
    buffers.charge(heads.nbytes)
    return Files(Heads(heads, addresses), storage.errors_by_row(statuses, paths), paths, hashes)


def _read_whole(paths: Sequence[str], addresses: Sequence[str]) -> Files:
    blobs, errors, hashes = storage.read_identified(addresses)
    buffers.charge(int(min(blobs.data.nbytes, buffers.room())))  # Too late to refuse them.
    return Files(blobs, errors, paths, hashes)


def under(folder: str, paths: Sequence[str]) -> Sequence[str]:
    """The paths, with the relative ones starting from `folder`."""
    if not folder:
        return paths

    def joined(path: str) -> str:
        return path if is_remote(path) else os.path.join(folder, path)

    if isinstance(paths, PathColumn):
        return PathColumn(joined(paths.prefix), paths.names, paths.bounds, paths.rows)
    return [path if path[:1] in "/" else joined(path) for path in paths]


def _gather(values: list[Any], origins: list[str], field: str, folder: str) -> Files:
    """Any mix of paths, bytes and Pillow images."""
    errors: Errors = {}
    held = {}
    rows: list[int] = []
    for row, value in enumerate(values):
        values[row] = b""
        if isinstance(value, str | os.PathLike):
            origins[row] = os.fsdecode(value)
            rows.append(row)
        elif is_pillow(value):
            held[row] = value
        elif isinstance(value, np.ndarray) and value.ndim > 1:
            errors[row] = UsageError(
                f'{origins[row]}: "{field}" already holds pixels, {value.dtype} {value.shape}. '
                "Remove the op that decodes it."
            )
        elif isinstance(value, bytes | bytearray | memoryview | np.ndarray):
            values[row] = bytes(value)
        else:
            errors[row] = DataError(f'"{field}" is {value!r:.60}, not a path or encoded bytes.')
    if rows:
        contents, failed = storage.read_files(under(folder, [origins[row] for row in rows]))
        errors.update((rows[i], error) for i, error in failed.items())
        for row, content in zip(rows, contents, strict=True):
            values[row] = content
    return Files(values, errors, origins, held=held)
