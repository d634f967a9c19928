"""The content of files that may be compressed with GZIP, BZIP2 or XZ, told apart by content."""

import importlib
import re
import zlib
from collections.abc import Generator, Sequence
from typing import Any, BinaryIO

import numpy as np

from feedline.errors import DataError, StorageError
from feedline.io import storage

_PIECE = 1 << 20
_HEAD = 10  # No compressed file is shorter.
# Raw records may begin with any bytes, so each pattern takes in all that its format fixes.
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08[\x00-\x1f].{4}[\x00\x02\x04][\x00-\x13\xff])"
    rb"|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
    rb"|(?P<lzma>\xfd7zXZ\x00)",
    re.DOTALL,
)


def first_compressed(paths: Sequence[str]) -> str | None:
    """The first of these files that is compressed."""
    files = np.arange(len(paths))
    heads, errors = storage.read_ranges(paths, files, files * 0, np.full(len(paths), _HEAD))
    found = (row for row, head in enumerate(heads) if row not in errors and _MAGIC.match(head))
    return next((paths[row] for row in found), None)


def pieces(path: str, limit: int) -> Generator[bytes, None, None]:
    """A file's content, piece by piece. A compressed one may grow to `limit` bytes."""
    with storage.open_file(path) as file:
        magic = _MAGIC.match(file.read(_HEAD))
        file.seek(0)
        if magic is None:
            yield from iter(lambda: file.read(_PIECE), b"")
        else:
            yield from _decompress(path, file, str(magic.lastgroup), limit)


def _decompress(path: str, file: BinaryIO, name: str, limit: int) -> Generator[bytes, None, None]:
    module: Any = importlib.import_module(name)  # Some builds of Python lack `bz2` or `lzma`.
    done = 0
    with module.open(file) as content:
        while True:
            try:
                piece = content.read(_PIECE)
            except (EOFError, OSError, getattr(module, "LZMAError", zlib.error)) as error:
                if isinstance(error, StorageError):
                    raise
                raise DataError(f"{path}: the compressed data is damaged: {error}.") from error
            if not piece:
                return
            if (done := done + len(piece)) > limit:
                raise DataError(
                    f"{path}: the file grows past the limit of {limit:,} bytes when decompressed. "
                    "Raise `max_decompressed_bytes` if it really is that large."
                )
            yield piece
