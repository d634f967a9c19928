"""Image files, of which only the header is read ahead."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._native import files as native
from feedline.data.columns import Blobs
from feedline.io.storage import errors_by_row, local_names, read_identified

# A file in the page cache opens in a few microseconds. A slower one is not worth opening twice.
_SLOW_SECONDS = 50e-6


class StaleError(Exception):
    """A file has changed since its head was read. It is not a bad file, only one to read again."""


class Heads(Sequence[bytes]):
    """Files of which only the start may be in memory. The rest is read when it is needed."""

    def __init__(self, files: native.Heads) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, row: Any) -> Any:
        if (content := self.files.whole(row)) is None:
            raise StaleError
        return content


def read_heads(
    paths: Sequence[str], most: int
) -> tuple[Blobs | Heads, dict[int, Exception], np.ndarray]:
    """`read_identified`, less what follows a JPEG's header. `MemoryError` past `most` bytes."""
    if (names := local_names(paths)) is None:
        return read_identified(paths)
    hashes = np.empty(len(paths), np.int64)
    files, statuses = native.read_heads(names, _SLOW_SECONDS, most, hashes)
    return Heads(files), errors_by_row(statuses, paths), hashes
