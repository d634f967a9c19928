from collections.abc import Callable, Sequence

import numpy as np

NOT_REGULAR: int
CHANGED: int
TOO_SHORT: int

def describe(path: str) -> tuple[int, int, int]: ...
def read_files(
    paths: list[str] | tuple, allocate: Callable[[int], np.ndarray], table: np.ndarray, /
) -> tuple[np.ndarray, dict[int, int]]: ...

class Heads:
    def __len__(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    def size(self, row: int, /) -> int: ...
    def head(self, row: int, /) -> bytes: ...
    def whole(self, row: int, /) -> bytes | None: ...

def read_heads(
    paths: list[str] | tuple, patience: float, most: int, hashes: np.ndarray, /
) -> tuple[Heads, dict[int, int]]: ...
def read_ranges(
    paths: Sequence[str],
    files: np.ndarray,
    offsets: np.ndarray,
    sizes: np.ndarray,
    stamps: np.ndarray,
    data: np.ndarray,
) -> dict[int, int]: ...
