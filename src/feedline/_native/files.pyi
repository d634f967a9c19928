from collections.abc import Callable, Sequence

import numpy as np

NOT_REGULAR: int
CHANGED: int
TOO_SHORT: int

def read_files(
    paths: Sequence[str],
    allocate: Callable[[int], np.ndarray],
    starts: np.ndarray,
    sizes: np.ndarray,
) -> tuple[np.ndarray, dict[int, int]]: ...
def read_ranges(
    paths: Sequence[str],
    files: np.ndarray,
    offsets: np.ndarray,
    sizes: np.ndarray,
    data: np.ndarray,
) -> dict[int, int]: ...
