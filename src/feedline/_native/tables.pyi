from collections.abc import Sequence

import numpy as np

NO_DELIMITER: int

def scan_lines(
    text: bytes, last: bool, line: int, skip: int, delimiter: int, quoting: bool, strict: bool
) -> tuple[bytes, int, int, bool]: ...
def read_numbers(
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    delimiter: int,
    width: int,
    fields: Sequence[tuple[np.ndarray, Sequence[int]]],
) -> bool: ...
