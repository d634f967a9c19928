"""TensorFlow 1's four ways to resample an image, each rounded step by step as it rounds."""

from typing import NamedTuple

import numpy as np

from feedline._native import tf1 as native
from feedline.data import buffers

_HALF = np.float32(0.5)
_CUBIC_STEPS = 1024  # A position between two pixels is rounded to this many steps.


class Grid(NamedTuple):
    """Where the output's pixels sample the input: by default, at their top left corners."""

    align_corners: bool = False
    half_pixel_centers: bool = False

    def scale(self, source: int, target: int) -> np.float32:
        less = self.align_corners and target > 1
        return np.float32(source - less) / np.float32(target - less)

    def positions(self, source: int, target: int) -> np.ndarray:
        """Measured from the input's edge, where the centre of its first pixel may be at a half."""
        places = np.arange(target, dtype=np.float32) + _HALF * self.half_pixel_centers
        return places * self.scale(source, target)


def bilinear(image: np.ndarray, out: np.ndarray, grid: Grid) -> None:
    source = np.require(image, np.uint8 if image.dtype == np.uint8 else np.float32, ["C", "A"])
    native.resize_bilinear(source, out, *grid)


def nearest(image: np.ndarray, out: np.ndarray, grid: Grid) -> None:
    for axis in (0, 1):
        at = grid.positions(image.shape[axis], out.shape[axis]).astype(np.float64)
        image = image.take((at + 0.5 * grid.align_corners).astype(int), axis, mode="clip")
    out[...] = image


def bicubic(image: np.ndarray, out: np.ndarray, grid: Grid) -> None:
    rows, columns = (_cubic_taps(image.shape[at], out.shape[at], grid) for at in (0, 1))
    out[...] = _sums(_sums(image, 0, *rows), 1, *columns)


def _cubic_taps(source: int, target: int, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    at = grid.positions(source, target) - _HALF * grid.half_pixel_centers
    whole, offsets = np.floor(at), np.arange(-1, 3)
    x = np.abs(np.rint((at - whole) * _CUBIC_STEPS)[:, None] / _CUBIC_STEPS - offsets)
    a = -0.5 if grid.half_pixel_centers else -0.75
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, a * (((x - 5) * x + 8) * x - 4)
    weights, taps = np.where(x <= 1, near, far).astype(np.float32), whole[:, None] + offsets
    inside = taps.clip(0, source - 1)
    if grid.half_pixel_centers:  # Taps outside the image give their share to the others.
        weights *= taps == inside
        weights *= 1 / weights.cumsum(1)[:, -1:]
    return inside, weights


def area(image: np.ndarray, out: np.ndarray, grid: Grid) -> None:
    # A scale is 0 where a single pixel's corners are aligned.
    scales = [grid.scale(image.shape[at], out.shape[at]) or np.float32(1) for at in (0, 1)]
    for axis in (1, 0):
        image = _sums(image, axis, *_area_taps(image.shape[axis], out.shape[axis], scales[axis]))
    np.multiply(image, np.float32(1 / float(scales[0] * scales[1])), out=out)


def _area_taps(source: int, target: int, scale: np.float32) -> tuple[np.ndarray, np.ndarray]:
    edges = np.arange(target + 1, dtype=np.float32)[:, None] * scale
    start, end = edges[:-1], edges[1:]
    taps = np.floor(start) + np.arange(int(scale) + 3, dtype=np.float32)
    covered = np.minimum(taps + 1, end) - np.maximum(taps, start)
    weights = np.where((taps < start) & (taps + 1 > end), scale, covered)
    return np.where(taps < end, taps.clip(0, source - 1), -1), weights


def _sums(image: np.ndarray, axis: int, taps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    source = np.require(image, np.float32, ["C", "A"])
    shape = (*source.shape[:axis], len(taps), *source.shape[axis + 1 :])
    out, outer = buffers.empty(shape, np.float32), len(source) if axis else 1
    lines = source.reshape(outer, source.shape[axis], -1)
    native.weighted_sums(lines, taps.astype(np.int64), weights, out.reshape(outer, len(taps), -1))
    return out
