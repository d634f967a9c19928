"""Millions of paths in one buffer. A list of strings would add 57 bytes to each."""

import hashlib
import io
import os
from array import array
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes

import numpy as np

from feedline.data.columns import Blobs, PathColumn
from feedline.data.fingerprint import amended
from feedline.names import is_http, is_remote, may_hold_secrets, name_of

_CODEC = ("utf-8", "surrogateescape")
_ROWS_AT_ONCE = 1 << 14


class PathTable:
    """Paths by row. Relative names lie under `root`; absolute ones and URLs stand as they are."""

    def __init__(self, root: str, names: Sequence[str] = ()) -> None:
        self._prefix = os.path.join(root, "")
        # Each name follows a NUL, which no path can hold. `getvalue` makes no copy.
        self._data = io.BytesIO()
        self._starts = array("q", [0])  # Of each row's NUL, and then the end.
        self._absolute = False  # Whether any name is.
        self._secret = is_remote(root) and may_hold_secrets(root)  # Whether any URL may hold one.
        self.extend(names)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def extend(self, names: Sequence[str]) -> None:
        """Adds rows. Only whoever builds the source calls this."""
        if not names:
            return
        text = "\0" + "\0".join(names)
        block = text.encode(*_CODEC)
        ends = np.append(np.flatnonzero(np.frombuffer(block, np.uint8) == 0)[1:], len(block))
        self._starts.frombytes((ends + self._data.tell()).astype(np.int64).tobytes())
        self._data.write(block)
        self._absolute |= b"\0/" in block or b"://" in block
        self._secret |= (is_remote(self._prefix) or "://" in text) and may_hold_secrets(text)

    def take(self, rows: np.ndarray) -> PathColumn | list[str]:
        if not self._absolute:
            return self._names(rows, self._prefix)
        return [name if _is_absolute(name) else self._prefix + name for name in self._names(rows)]

    def select(self, rows: np.ndarray) -> "PathTable":
        """A table of these rows."""
        table = PathTable(self._prefix)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            table.extend(list(self._names(rows[start : start + _ROWS_AT_ONCE])))
        return table

    def keys(self, paths: PathColumn | list[str]) -> PathColumn | list[str]:
        """What `take` gave, without the secrets of URLs."""
        return list(map(name_of, paths)) if self._secret else paths

    def public(self) -> "PathTable":
        """The table without the secrets of URLs, which is the same once they are signed again."""
        if not self._secret:
            return self
        prefix = name_of(self._prefix)
        table = PathTable(prefix)
        for start in range(0, len(self), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(self)))
            pairs = zip(self._names(rows), self.keys(self.take(rows)), strict=True)
            table.extend([key if _is_absolute(name) else key[len(prefix) :] for name, key in pairs])
        return table

    def fingerprint(self) -> str:
        """A hash of the names below the folder that they all share, wherever that folder is."""
        own = self._hash()
        return amended(self.public()._hash(), own) if self._secret else own

    def names(self, root: str | None = None) -> Blobs:
        """The names below `root` if all lie there, or else below the folder that they share."""
        table = self.public()
        data, starts = table._data.getvalue(), np.frombuffer(table._starts, np.int64)
        shared = table._shared()
        if root is not None and shared.startswith(own := b"\0" + root.encode(*_CODEC)):
            shared = own
        names = Blobs(
            np.frombuffer(data, np.uint8), starts[:-1] + len(shared), np.diff(starts) - len(shared)
        )
        if b"%" in data and is_http(self.take(np.zeros(1, np.int64))[0]):
            return Blobs.of(list(map(unquote_to_bytes, names)))  # As on the server's disk.
        return names

    def listed_names(self, folder: str) -> Blobs:
        """The names below the table's root, where that is relative to `folder`."""
        root = (
            name_of(self._prefix)
            if is_remote(self._prefix)
            else os.path.join(os.path.normpath(os.path.join(folder, self._prefix)), "")
        )
        if not self._absolute:
            return self.names("")
        data, inside = self._data.getvalue(), b"\0" + root.encode(*_CODEC)
        if self._secret or data.count(inside) in (0, len(self)):
            return self.names(root)
        # Some rows spell out the root, and one file has one name however it is spelled.
        return Blobs.of(data.replace(inside, b"\0").split(b"\0")[1:])

    def _names(self, rows: np.ndarray, prefix: str = "") -> PathColumn:
        return PathColumn(
            prefix, self._data.getvalue(), np.frombuffer(self._starts, np.int64), rows
        )

    def _shared(self) -> bytes:
        """A NUL, and the folder that all names start with."""
        data = self._data.getvalue()
        first = data[: self._starts[1]]
        shared = first[: max(first.rfind(b"/"), 0) + 1]
        while len(shared) > 1 and data.count(shared) < len(self):
            shared = shared[: max(shared.rfind(b"/", 0, -1), 0) + 1]
        return shared

    def _hash(self) -> str:
        data, shared = self._data.getvalue(), self._shared()
        digest = hashlib.sha256()
        for row in range(0, len(self), _ROWS_AT_ONCE):
            start, end = self._starts[row], self._starts[min(row + _ROWS_AT_ONCE, len(self))]
            digest.update(data[start:end].replace(shared, b"\0"))
        return digest.hexdigest()


def _is_absolute(name: str) -> bool:
    return name[:1] == "/" or is_remote(name)
