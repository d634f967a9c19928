from collections.abc import Sequence

import numpy as np

from .files import Heads

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str, /) -> bool: ...

class Style:
    def __init__(
        self,
        antialias: bool,
        fill: Sequence[float],
        standardize: bool,
        reverse_channels: bool,
        scale: Sequence[float],
        offset: Sequence[float],
        programs: np.ndarray,
        across_first: bool,
        /,
    ) -> None: ...

def paint(
    images: np.ndarray | list[np.ndarray],
    views: np.ndarray,
    style: Style,
    out: np.ndarray | list[np.ndarray],
    /,
) -> None: ...
def erase(
    images: np.ndarray | list[np.ndarray], areas: np.ndarray, palette: np.ndarray, /
) -> None: ...
def mix(batch: np.ndarray, rows: np.ndarray, weight: float, /) -> None: ...

class SeekIndex:
    @property
    def hits(self) -> int: ...
    @property
    def misses(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def entries(self) -> int: ...

class SeekCache(SeekIndex):
    def __init__(self, budget_bytes: int, /) -> None: ...

class SeekStore(SeekIndex):
    room: int
    def __init__(self, most_open: int, /) -> None: ...
    def use(self, paths: Sequence[bytes], /) -> None: ...
    def pack(self, most_bytes: int, /) -> bytes: ...
    @property
    def unwritten(self) -> int: ...

class Jpegs:
    timed: bool
    def __init__(
        self,
        files: Heads | tuple[bytes, ...] | tuple[np.ndarray, np.ndarray, np.ndarray],
        orient: bool,
        reduce: bool,
        fast_dct: bool,
        seek: SeekIndex | None,
        ids: np.ndarray,
        /,
    ) -> None: ...
    def probe(
        self, rows: np.ndarray, max_pixels: int, sizes: np.ndarray, rotated: np.ndarray, /
    ) -> list[int]: ...
    def render(
        self,
        rows: np.ndarray,
        views: np.ndarray,
        style: Style,
        out: np.ndarray | list[np.ndarray],
        /,
    ) -> list[int]: ...
    @property
    def seconds(self) -> list[float]: ...
