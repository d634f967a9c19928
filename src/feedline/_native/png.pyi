from collections.abc import Sequence

import numpy as np

from .files import Heads

class Pngs:
    def __init__(
        self,
        files: Heads | tuple[bytes, ...] | tuple[np.ndarray, np.ndarray, np.ndarray],
        channels: int,
        blends: bool,
        doubts_alpha: bool,
        classes: Sequence[int] | None,
        /,
    ) -> None: ...
    def probe(self, rows: np.ndarray, max_pixels: int, sizes: np.ndarray, /) -> list[int]: ...
    def gather(
        self, rows: np.ndarray, most_bytes: int, /
    ) -> tuple[tuple[int, int, int, int], list[tuple[bytes, int]]]: ...
    def decode(
        self, rows: np.ndarray, inflated: tuple[bytes, ...], views: np.ndarray, out: np.ndarray, /
    ) -> list[int]: ...
