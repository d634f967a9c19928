import numpy as np

def resize_bilinear(source: np.ndarray, target: np.ndarray, align_corners: bool, /) -> None: ...
def parse_plain_csv(
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    delimiter: int,
    kinds: str,
    out: np.ndarray,
    /,
) -> bool: ...
