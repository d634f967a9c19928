"""Affine matrices as `[2, 3, n]`: x first, and one for each image. A pixel's centre is at +0.5."""

import numpy as np
from numpy.typing import ArrayLike

IDENTITY = np.eye(2, 3)[..., None]


def straight(scale: ArrayLike, shift: ArrayLike) -> np.ndarray:
    """Scales and then shifts each axis by `[2, n]` numbers, which have y first as sizes do."""
    scale, shift = np.broadcast_arrays(scale, shift)
    result = np.zeros((2, 3, scale.shape[1]))
    result[1, 1], result[0, 0] = scale
    result[::-1, 2] = shift
    return result


def about(centre: np.ndarray, linear: np.ndarray, shift: ArrayLike = 0) -> np.ndarray:
    """Takes `centre + shift` to `centre`, and all else by the `[2, 2, n]` matrix around it."""
    offset = centre - (linear * (centre + shift)).sum(axis=1)
    return np.concatenate([linear, offset[:, None]], axis=1)


def inverted(matrices: np.ndarray) -> np.ndarray:
    (a, b, x), (c, d, y) = matrices
    return np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]]) / (a * d - b * c)


def applied(matrices: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The new x and y of places that have a matrix each, along their last axis."""
    return np.array([row[0] * x + row[1] * y + row[2] for row in matrices])
