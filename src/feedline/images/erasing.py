"""Overwrites a rectangle of each finished image, whatever its dtype and layout."""

import functools
from typing import NamedTuple

import numpy as np

from feedline._native import images as native
from feedline.errors import UsageError
from feedline.images.forms import Form
from feedline.images.pixels import Arrays, cast

_QUANTILES = 1 << 14  # They reach four standard deviations, and stay in the processor's cache.


class Erasure(NamedTuple):
    areas: np.ndarray
    """int64 `[n, 5]`: top, left, height, width, and the seed of its noise."""
    palette: np.ndarray
    """`[channels or 1, values, bytes]`, from which each pixel is drawn."""

    @classmethod
    def of(cls, areas: np.ndarray, fill: str | float | tuple[float, ...], form: Form) -> "Erasure":
        if isinstance(fill, str):
            values = _noise(form.dtype)[None]
        else:
            values = cast(np.reshape(fill, (-1, 1)), form.dtype)
            if len(values) not in (1, form.channels):
                raise UsageError(f"fill={fill} does not fit {form.channels} channel(s).")
        return cls(areas, values[..., None].view(np.uint8))

    def apply(self, rows: np.ndarray, out: Arrays) -> None:
        native.erase(out, self.areas[rows], self.palette)


@functools.cache
def _noise(dtype: np.dtype) -> np.ndarray:
    from statistics import NormalDist

    if dtype == np.uint8:
        return np.arange(256, dtype=dtype)
    if dtype.kind != "f":
        raise UsageError(f'fill="noise" takes uint8 or floats, not {dtype}. Put Rescale first.')
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    return np.array([*map(NormalDist().inv_cdf, shares.tolist())], dtype)
