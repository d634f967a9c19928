"""Ops that turn a path or encoded bytes into pixels."""

import dataclasses
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from feedline import arguments
from feedline.errors import UsageError
from feedline.images.layout import Decoding
from feedline.ops.base import DecodeOp


@dataclass(frozen=True)
class Decode(DecodeOp):
    """Decodes a path or encoded bytes to `[height, width, channels]`, bit for bit as Pillow does.

    Attributes:
        channels: 1 (grey), 3 (RGB) or 4 (RGBA).
        orient: Whether to apply the EXIF orientation. `None` applies it, but takes a rotated photo
            that has a mask or boxes for an error; `True` then turns the image alone.
        dtype: `"uint16"` keeps 16-bit data.
        reduce: Lets JPEGs far larger than the output be scaled inside the DCT. This is faster,
            and changes the pixels a little.
        max_pixels: Larger images are refused before any memory is allocated.

    Example:
        >>> fl.image_folder("photos").map(fl.Decode(), fl.Resize(224))
    """

    channels: int = 3
    orient: bool | None = None
    dtype: DTypeLike = "uint8"
    _: KW_ONLY
    reduce: bool = False
    max_pixels: int = Decoding.max_pixels

    def __post_init__(self) -> None:
        arguments.choice("channels", self.channels, (1, 3, 4))
        arguments.choice("orient", self.orient, (None, True, False))
        arguments.whole("max_pixels", self.max_pixels)
        name = next((n for n in ("uint8", "uint16") if self.dtype in (n, getattr(np, n))), None)
        if name is None:
            raise UsageError(
                f"Decode's dtype must be one of 'uint8', 'uint16', not {self.dtype!r}. "
                "For floats, follow it with Rescale(1 / 255) or Cast."
            )
        self._set(dtype=name)

    @cached_property
    def decoding(self) -> Decoding:
        return Decoding(
            channels=self.channels,
            dtype=str(self.dtype),
            orient=self.orient in (None, True),
            reduce=self.reduce,
            max_pixels=self.max_pixels,
        )

    @property
    def doubts_rotation(self) -> bool:
        return self.orient is None


@dataclass(frozen=True)
class DecodeMask(DecodeOp):
    """Decodes a mask to class numbers, `[height, width]`: palette indices, never colours.

    Example:
        >>> fl.image_list("pairs.txt").map(fl.Decode(), fl.DecodeMask(), fl.RandomCrop(321))
    """

    field: str = dataclasses.field(default="mask", kw_only=True)
    _: KW_ONLY
    max_pixels: int = Decoding.max_pixels

    def __post_init__(self) -> None:
        arguments.whole("max_pixels", self.max_pixels)

    @cached_property
    def decoding(self) -> Decoding:
        return Decoding(channels=1, orient=False, mask=True, max_pixels=self.max_pixels)
