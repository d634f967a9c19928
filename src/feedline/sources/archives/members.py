"""The list of what a tar or zip file holds. A member's name is only ever a name, never a path."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from feedline.data.columns import Blobs
from feedline.errors import DataError
from feedline.io.offsets import cached_index
from feedline.io.pinned import File
from feedline.names import is_junk

MOST_BYTES = 1 << 28
"""The default of every `max_member_bytes`."""

_CODEC = ("utf-8", "surrogateescape")
_EMPTY_PARTS = re.compile(rb"(?<![^\0/])(?:\.{0,2}/)+")


class Members(NamedTuple):
    text: bytes
    """Each name, followed by a NUL. That of a folder ends with a slash."""
    table: np.ndarray
    """An int64 row for each, which the format defines."""

    def names(self) -> list[str]:
        return decoded(self.text)


def cached_members(file: File, kind: str, build: Callable[[], Members]) -> Members:
    """See `cached_index`. The array is the table's shape, the text's size, and then those two."""

    def flat() -> np.ndarray:
        text, table = build()
        padded = np.frombuffer(text + bytes(-len(text) % 8), "<i8")
        return np.concatenate([[*table.shape, len(text)], table.ravel(), padded])

    index = cached_index(file, kind, flat)
    rows, columns, size = index[:3].tolist()
    table, text = np.split(index[3:], [rows * columns])
    return Members(text.view(np.uint8)[:size].tobytes(), table.reshape(rows, columns).copy())


def cleaned(text: bytes) -> bytes:
    """Names without `./`, `../` or a leading slash, as unpacking would make them."""
    needed = text.startswith(b"/") or any(odd in text for odd in (b"./", b"//", b"\0/"))
    return _EMPTY_PARTS.sub(b"", text) if needed else text


def as_text(name: bytes) -> str:
    return name.decode(*_CODEC)


def decoded(text: bytes) -> list[str]:
    return as_text(text).split("\0")[:-1]


def encoded(names: list[str]) -> bytes:
    return "\0".join([*names, ""]).encode(*_CODEC)


def as_blobs(text: bytes) -> Blobs:
    data = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero(data == 0)
    sizes = np.diff(ends, prepend=-1) - 1
    return Blobs(data, ends - sizes, sizes)


def is_hidden(name: str) -> bool:
    """Whether the listing of a folder would leave this member out."""
    return any(map(is_junk, name.split("/")))


def too_large(size: int, limit: int) -> DataError:
    return DataError(
        f"this member has {size:,} bytes, past the limit of {limit:,}. "
        "Raise `max_member_bytes` if your files are that large."
    )
