from collections.abc import Sequence

import numpy as np

class Values:
    """One feature of several messages. native/records/example.h describes the fields."""

    integers: np.ndarray
    floats: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    counts: np.ndarray
    kinds: np.ndarray
    steps: np.ndarray
    step_counts: np.ndarray
    common_count: int

def crc32c(data: bytes, portable: bool, /) -> int: ...
def payload_length(header: bytes, /) -> int | None: ...
def bounds(data: np.ndarray, /) -> np.ndarray: ...
def damaged(data: np.ndarray, starts: np.ndarray, sizes: np.ndarray, /) -> list[int]: ...
def framed(
    records: Sequence[bytes | Sequence[tuple[bytes, int, Sequence[bytes | np.ndarray]]]], /
) -> bytes: ...
def parse(
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    features: Sequence[tuple[bytes, int, bool]],
    /,
) -> tuple[list[Values], list[int]]: ...
def features(
    data: np.ndarray, starts: np.ndarray, sizes: np.ndarray, /
) -> list[tuple[bytes, int, bool]]: ...
def gather(data: np.ndarray, starts: np.ndarray, sizes: np.ndarray, out: np.ndarray, /) -> None: ...

# The fields of `Listing` in native/records/tar.h.
def list_tar_data(data: np.ndarray, most: int, /) -> tuple[bytes, bytes, bytes, int, int]: ...
def list_tar_file(
    descriptor: int, start: int, most: int, /
) -> tuple[bytes, bytes, bytes, int, int]: ...
