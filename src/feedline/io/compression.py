"""The one place where files are decompressed: GZIP, ZLIB, BZIP2 and XZ."""

import importlib
import re
import zlib
from collections.abc import Generator, Iterator
from functools import partial
from typing import Any, BinaryIO

from feedline.errors import DataError
from feedline.io import pinned

LIMIT = 1 << 38
"""The default of every `max_decompressed_bytes`."""

_PIECE = 1 << 20
_COMPRESSED_PIECE = 1 << 17
_HEAD = 10  # No compressed file is shorter.
# Raw records may begin with any bytes, so each pattern takes in all that its format fixes.
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08[\x00-\x1f].{4}[\x00\x02\x04][\x00-\x13\xff])"
    rb"|(?P<bzip2>BZh[1-9](?:1AY&SY|\x17rE8P\x90))"
    rb"|(?P<xz>\xfd7zXZ\x00)",
    re.DOTALL,
)
WINDOW_BITS = {"gzip": 31, "zlib": 15}


class StreamError(DataError):
    """Compressed data is damaged, cut short or past the limit. The caller names the file."""


def kind_of(head: bytes) -> str | None:
    """`"gzip"`, `"bzip2"`, `"xz"` or None. ZLIB's two bytes are too few to tell it from data."""
    return (magic := _MAGIC.match(head)) and magic.lastgroup


def pieces(file: pinned.File | str, limit: int) -> Generator[bytes, None, None]:
    """A file's content, a megabyte or two at a time. A compressed one may grow to `limit` bytes."""
    with pinned.open_file(file) as stored:
        kind = kind_of(stored.read(_HEAD))
        stored.seek(0)
        try:
            yield from content(stored, kind, _PIECE, limit)
        except StreamError as error:
            raise DataError(f"{file}: {error}") from error


def content(file: BinaryIO, kind: str | None, least: int, limit: int = LIMIT) -> Iterator[bytes]:
    """The rest of a plain or compressed file. Each piece but the last has `least` bytes or more."""
    if kind is None:
        yield from iter(partial(file.read, least), b"")
        return
    held: list[bytes] = []
    size = 0
    for piece in decompress(file, kind, limit):
        held.append(piece)
        if (size := size + len(piece)) >= least:
            yield b"".join(held)
            held, size = [], 0
    if size:
        yield b"".join(held)


def decompress(file: BinaryIO, kind: str, limit: int) -> Iterator[bytes]:
    """The content of the rest of a file, in pieces that are not empty, up to any `StreamError`."""
    room = limit
    for piece in _streams(file, kind):
        if usable := piece[:room]:
            yield usable
        if (room := room - len(piece)) < 0:
            raise StreamError(
                f"the file grows past the limit of {limit:,} bytes when decompressed. "
                "Raise `max_decompressed_bytes` if it really is that large."
            )


def _streams(file: BinaryIO, kind: str) -> Iterator[bytes]:
    """A file may be several streams in a row, with zeros between and after them.

    The standard library's `BZ2File` and `LZMAFile` take a damaged later stream for the end.
    """
    start, damage = _codec(kind)
    stream = start()
    if not (pending := file.read(_COMPRESSED_PIECE)):
        return
    while True:
        if not pending and (stream.eof or getattr(stream, "needs_input", True)):
            pending = file.read(_COMPRESSED_PIECE)
        if stream.eof:
            if not pending:
                return
            if not (pending := pending.lstrip(b"\0")):
                continue
            stream = start()
        starved = not pending and getattr(stream, "needs_input", True)
        before = stream.copy() if kind in WINDOW_BITS else None
        try:
            piece = stream.decompress(pending, _PIECE)
        except damage as error:
            if before:
                yield _salvage(before, pending)
            raise StreamError(f"the {kind.upper()} stream is damaged ({error}).") from error
        if starved and not (piece or stream.eof):
            raise StreamError(f"the {kind.upper()} stream is cut short.")
        yield piece
        pending = stream.unused_data if stream.eof else getattr(stream, "unconsumed_tail", b"")


def _codec(kind: str) -> tuple[Any, type[Exception]]:
    """What makes a decompressor, and what that raises. Some Pythons lack `bz2` or `lzma`."""
    if kind == "bzip2":
        return importlib.import_module("bz2").BZ2Decompressor, OSError
    if kind == "xz":
        lzma = importlib.import_module("lzma")
        return partial(lzma.LZMADecompressor, lzma.FORMAT_XZ), lzma.LZMAError
    return partial(zlib.decompressobj, WINDOW_BITS[kind]), zlib.error


def _salvage(stream: "zlib._Decompress", compressed: bytes) -> bytes:
    """What comes before the damage. A call that fails returns nothing, so feed single bytes."""
    output = bytearray()
    try:
        for at in range(len(compressed)):
            output += stream.decompress(compressed[at : at + 1])
    except zlib.error:
        pass
    return bytes(output)
