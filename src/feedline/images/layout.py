"""What to take from each image and how to write it: the description that the kernels act on."""

from dataclasses import dataclass, field

import numpy as np

from feedline.errors import DataError
from feedline.images.edits import NO_PROGRAMS

# Columns of the int32 [n, VIEW_COLUMNS] table that has a row per image. In the order applied:
# the window to cut from the upright image, which lies inside it and is not empty;
TOP, LEFT, HEIGHT, WIDTH = 0, 1, 2, 3
# whether to mirror that window left to right;
MIRROR_BEFORE = 4
# the size to resample it to, which is its own size for no resampling;
SCALED_HEIGHT, SCALED_WIDTH = 5, 6
# the window to cut from the result, which is padded where it reaches outside;
OUT_TOP, OUT_LEFT, OUT_HEIGHT, OUT_WIDTH = 7, 8, 9, 10
# whether to mirror the output, padding included;
MIRROR_AFTER = 11
# whether to exchange its rows and columns;
TRANSPOSE = 12
# the resampling, as a place in METHODS;
METHOD = 13
# and which of the style's programs edits the result.
PROGRAM = 14
VIEW_COLUMNS = 15

CORNER, SIZE = slice(TOP, LEFT + 1), slice(HEIGHT, WIDTH + 1)
SCALED = slice(SCALED_HEIGHT, SCALED_WIDTH + 1)
OUT_CORNER, OUT_SIZE = slice(OUT_TOP, OUT_LEFT + 1), slice(OUT_HEIGHT, OUT_WIDTH + 1)

MOST_CHANNELS = 4
"""Of one call of a kernel."""
METHODS = ("nearest", "bilinear", "bicubic", "lanczos")
DTYPES = ("uint8", "uint16", "int16", "int32", "uint32", "float32", "float64")
"""That files can be decoded to."""
CHANNEL_NAMES = ("red", "green", "blue", "alpha")
SCAN_BITS = 14
"""A 16-bit image that uses no more, as scans do, would be almost black in its high bytes."""

ValueMap = tuple[tuple[float | tuple[int, ...], int], ...]
"""Pairs of a mask's stored number or RGB colour, and its class."""


def whole_views(sizes: np.ndarray) -> np.ndarray:
    """The views that change nothing, for `[2, n]` sizes, with a column for each image."""
    table = np.zeros((VIEW_COLUMNS, sizes.shape[1]), np.int32)
    table[SIZE] = table[SCALED] = table[OUT_SIZE] = sizes
    return table


def out_sizes(table: np.ndarray) -> np.ndarray:
    """Of one view, or of a table with a column for each."""
    sizes, transposed = table[OUT_SIZE], table[TRANSPOSE]
    return np.where(transposed, sizes[::-1], sizes) if np.count_nonzero(transposed) else sizes


class NeedsArgument(DataError):
    """A sound file that an op can decode only once the user has stated `argument`."""

    def __init__(self, message: str, argument: str = "") -> None:
        super().__init__(message)
        self.argument = argument


@dataclass(frozen=True)
class Style:
    """The part of the description that all images of a chunk share. Applied in this order."""

    antialias: bool = True
    """The resampled image is rounded to the input's dtype before anything else happens."""
    fill: tuple[float, ...] = (0.0,)
    """The padding, in input values: one number, or one per input channel."""
    programs: np.ndarray = field(default_factory=lambda: NO_PROGRAMS, compare=False)
    """float64 `[programs, edits, NUMBERS]`: see edits.py."""
    standardize: bool = False
    """Bring each output image, padding included, to mean 0 and variance 1."""
    reverse_channels: bool = False
    """Swap channels 0 and 2: RGB to BGR. Alpha stays last."""
    scale: tuple[float, ...] = (1.0,)
    offset: tuple[float, ...] = (0.0,)
    """`x * scale + offset` in float32: one number each, or one per output channel."""
    across_first: bool = False
    """Resample as PyTorch does, where Pillow would take a tall image down first."""


@dataclass(frozen=True)
class Decoding:
    """How to turn encoded bytes into pixels."""

    channels: int = 3
    dtype: str = "uint8"
    orient: bool = True
    """Apply the EXIF orientation."""
    mask: bool = False
    """Class numbers rather than colours: one channel of palette indices or grey values."""
    reduce: bool = False
    """Allow scaling inside the DCT where the view shrinks the image a lot."""
    max_pixels: int = 1 << 28
    fast_dct: bool = False
    """TensorFlow's pixels of a JPEG rather than Pillow's."""
    truncated: bool = False
    """Take what there is of a file that is cut short."""
    background: tuple[float, ...] | None = None
    """The RGB colour, in 0..255, that transparency is blended onto."""
    unstated: frozenset[str] = frozenset()
    """Which of `channels`, `dtype` and `background` are only defaults, and so may lose nothing."""
    values: ValueMap | None = None
    channel: int | str | None = None
    """The one that holds a mask."""
