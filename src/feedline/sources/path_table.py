"""Millions of paths in one buffer. A list of strings would add 57 bytes to each."""

import hashlib
import io
import os
from array import array
from collections.abc import Sequence

import numpy as np

from feedline.data.columns import Paths
from feedline.io.storage import is_remote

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
        self.extend(names)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def extend(self, names: Sequence[str]) -> None:
        """Adds rows. Only whoever builds the source calls this."""
        if not names:
            return
        block = ("\0" + "\0".join(names)).encode(*_CODEC)
        ends = np.append(np.flatnonzero(np.frombuffer(block, np.uint8) == 0)[1:], len(block))
        self._starts.frombytes((ends + self._data.tell()).astype(np.int64).tobytes())
        self._data.write(block)
        self._absolute |= b"\0/" in block or b"://" in block

    def take(self, rows: np.ndarray) -> Paths | list[str]:
        data, starts = self._data.getvalue(), np.frombuffer(self._starts, np.int64)
        if not self._absolute:
            return Paths(self._prefix, data, starts, rows)
        names = Paths("", data, starts, rows)
        return [n if n[:1] == "/" or is_remote(n) else self._prefix + n for n in names]

    def fingerprint(self) -> str:
        """A hash of the names below the folder that they all share, wherever that folder is."""
        data = self._data.getvalue()
        first = data[: self._starts[1]]
        shared = first[: max(first.rfind(b"/"), 0) + 1]
        while len(shared) > 1 and data.count(shared) < len(self):
            shared = shared[: max(shared.rfind(b"/", 0, -1), 0) + 1]
        digest = hashlib.sha256()
        for row in range(0, len(self), _ROWS_AT_ONCE):
            start, end = self._starts[row], self._starts[min(row + _ROWS_AT_ONCE, len(self))]
            digest.update(data[start:end].replace(shared, b"\0"))
        return digest.hexdigest()
