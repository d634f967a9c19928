from collections.abc import Sequence

import numpy as np

from .files import Heads
from .work import Call

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str, /) -> bool: ...

class Style:
    def __init__(
        self,
        method: int,
        antialias: bool,
        fill: Sequence[float],
        standardize: bool,
        reverse_channels: bool,
        scale: Sequence[float],
        offset: Sequence[float],
        /,
    ) -> None: ...

def paint(
    images: np.ndarray | list[np.ndarray],
    views: np.ndarray,
    style: Style,
    out: np.ndarray | list[np.ndarray],
    /,
) -> None: ...

class SeekCache:
    def __init__(self, budget_bytes: int, /) -> None: ...
    @property
    def hits(self) -> int: ...
    @property
    def misses(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def entries(self) -> int: ...

class Jpegs:
    fast_dct: bool
    def __init__(
        self,
        files: Heads | tuple[bytes, ...] | tuple[np.ndarray, np.ndarray, np.ndarray],
        orient: bool,
        max_pixels: int,
        sizes: np.ndarray,
        rotated: np.ndarray,
        /,
    ) -> None: ...
    @property
    def declined(self) -> list[int]: ...
    @property
    def coded_bytes(self) -> int: ...
    timed: bool
    @property
    def seconds(self) -> list[float]: ...
    def aim(
        self,
        views: np.ndarray,
        style: Style,
        reduce: bool,
        seek: SeekCache | None,
        ids: np.ndarray | None,
        /,
    ) -> None: ...
    def decode(self, out: np.ndarray | list[np.ndarray], first: int, /) -> list[int]: ...
    def call(self, out: np.ndarray, first: int, parts: int, /) -> Call: ...
