import numpy as np

def resize_bilinear(
    source: np.ndarray, target: np.ndarray, align_corners: bool, half_pixel_centers: bool, /
) -> None: ...
def weighted_sums(
    source: np.ndarray, indices: np.ndarray, weights: np.ndarray, target: np.ndarray, /
) -> None: ...
def adjust_hue(source: np.ndarray, delta: float, target: np.ndarray, /) -> None: ...
def adjust_saturation(source: np.ndarray, factor: float, target: np.ndarray, /) -> None: ...
def parse_plain_csv(
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    delimiter: int,
    kinds: str,
    out: np.ndarray,
    /,
) -> bool: ...
