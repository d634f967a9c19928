"""Pixel operations as data. The kernel runs an image's edits in turn, while it is in cache.

An edit is `NUMBERS` float64 values: its kind, a method, and up to six numbers.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

KIND, METHOD, FIRST = 0, 1, 2
NUMBERS = 8
NO_PROGRAMS = np.empty((1, 0, NUMBERS))
PADDING_MODES = ("edge", "reflect", "symmetric")
MOST_BLUR_RADIUS = 128


class Kind(IntEnum):
    """In the order of native/pixels/layout.h. The first ones move pixels of any type."""

    NONE = 0
    WARP = 1
    """The 2x3 matrix from the result's x and y to the source's, row by row."""
    EXTEND = 2
    """Top, left, height and width of what is no padding, and a place in `PADDING_MODES`."""
    FLIP = 3
    """Whether to reverse the rows, and the columns."""
    BRIGHTNESS = 4
    """A factor, as for the next two and for sharpness."""
    CONTRAST = 5
    SATURATION = 6
    HUE = 7
    """A share of the circle."""
    SHARPNESS = 8
    BLUR = 9
    """Sigma, and the radius down and across."""
    SOLARIZE = 10
    """The lowest value that is inverted."""
    SOLARIZE_ADD = 11
    """What is added to the values below 128."""
    POSTERIZE = 12
    """The bits that stay."""
    EQUALIZE = 13
    AUTO_CONTRAST = 14


def edit(count: int, kind: ArrayLike, *numbers: ArrayLike, method: ArrayLike = 0) -> np.ndarray:
    """`[NUMBERS, count]`: an edit for each image. Each argument is one value, or one for each."""
    result = np.zeros((NUMBERS, count))
    for place, value in enumerate((kind, method, *numbers)):
        result[place] = value
    return result


def blends(program: np.ndarray) -> bool:
    """Whether it makes values between those of neighbouring pixels, colour edits aside."""
    return bool(program[program[:, KIND] == Kind.WARP, METHOD].any())


def moved(own: np.ndarray, factor: np.ndarray | int, nearest: bool) -> np.ndarray:
    """What an edit is for another image that follows, and is `factor` times as large."""
    result, kind = own.copy(), own[KIND]
    result[KIND] *= kind <= Kind.FLIP
    result[METHOD] *= not nearest
    result[FIRST + 2 :: 3] *= np.where(kind == Kind.WARP, factor, 1)
    result[FIRST : FIRST + 4] *= np.where(kind == Kind.EXTEND, factor, 1)
    return result
