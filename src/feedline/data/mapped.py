"""Pickles an array that is mapped from a file as the place of that file, and not as a copy."""

import mmap
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.errors import DataError


@dataclass(frozen=True)
class _Reference:
    arguments: tuple

    def __reduce__(self) -> tuple:
        return _reopen, self.arguments


def by_reference(value: Any) -> Any:
    """What to pickle in place of a column."""
    whole = value
    while isinstance(whole, np.ndarray) and not isinstance(whole.base, mmap.mmap):
        whole = whole.base
    # Under mode "c", changes stay in this process.
    if not isinstance(whole, np.memmap) or whole.mode == "c" or not value.size:
        return value
    if not (whole.filename and os.path.isfile(whole.filename)):
        return value
    offset = whole.offset + value.ctypes.data - whole.ctypes.data
    size = os.path.getsize(whole.filename)
    return _Reference((str(whole.filename), size, value.shape, value.dtype, offset, value.strides))


def _reopen(
    path: str, size: int, shape: tuple, dtype: np.dtype, offset: int, strides: tuple
) -> np.ndarray:
    if not os.path.isfile(path) or os.path.getsize(path) != size:
        raise DataError(
            f"{path}: this dataset was pickled with a memory map of this file, which is missing "
            "here or has another size. Every process must see it under the same path."
        )
    return np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, strides)
