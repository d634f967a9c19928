"""Ops that turn a path, encoded bytes or a Pillow image into pixels."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from feedline import arguments
from feedline.errors import UsageError
from feedline.images.layout import CHANNEL_NAMES, DTYPES, Decoding, ValueMap
from feedline.ops.base import DecodeOp
from feedline.ops.facts import Facts


@dataclass(frozen=True)
class Decode(DecodeOp):
    """Decodes a path, bytes or a Pillow image to `[height, width, channels]`, as Pillow does.

    A file whose picture the defaults would lose is an error that names the argument to state.

    Attributes:
        channels: 1 (grey), 2 (grey and alpha), 3 (RGB), 4 (RGBA), or a TIFF's number of bands.
            `None` gives RGB, or all the bands of a TIFF that holds no colours.
        orient: Whether to apply the EXIF orientation. `None` applies it, but takes a rotated photo
            that has a mask or boxes for an error; `True` then turns the image alone.
        dtype: `None` gives uint8 where that keeps the picture. `"uint16"` keeps 16-bit data, and
            `"float32"` float and signed data. `"int16"`, `"int32"`, `"uint32"` and `"float64"`
            also give the stored values. `"uint8"` takes the highest bits of any 16-bit file.
        background: The colour that transparency is blended onto: a grey level or RGB in 0..255,
            or a name such as `"white"`. `None` drops alpha, unless the picture lies in it.
        truncated: Accepts a file that is cut short, with the rest as Pillow fills it.
        size_field: Adds the decoded photo's height and width, before any crop, under this name.
        reduce: Lets JPEGs far larger than the output be scaled inside the DCT. This is faster,
            and changes the pixels a little.
        max_pixels: Larger images are refused before any memory is allocated.

    Example:
        >>> fl.image_folder("photos").map(fl.Decode(), fl.Resize(224))
    """

    channels: int | None = None
    orient: bool | None = None
    dtype: DTypeLike | None = None
    _: KW_ONLY
    background: float | Sequence[float] | str | None = None
    truncated: bool = False
    size_field: str | None = None
    reduce: bool = False
    max_pixels: int = Decoding.max_pixels

    def __post_init__(self) -> None:
        if self.channels is not None:
            self._set(channels=arguments.whole("channels", self.channels))
        arguments.choice("orient", self.orient, (None, True, False))
        arguments.choice("truncated", self.truncated, (True, False))
        arguments.whole("max_pixels", self.max_pixels)
        if self.dtype is not None:
            name = next((n for n in DTYPES if self.dtype in (n, getattr(np, n))), self.dtype)
            self._set(dtype=arguments.choice("Decode's dtype", name, DTYPES))
        if self.background is not None:
            self._set(background=_colour(self.background))
        if not isinstance(self.size_field, str | None) or self.size_field in (
            self.field,
            "key",
            "",
        ):
            raise UsageError(f"size_field needs a new field's name, not {self.size_field!r}.")

    @cached_property
    def decoding(self) -> Decoding:
        defaults = ("channels", "dtype", "background")
        return Decoding(
            channels=self.channels or 3,
            dtype=str(self.dtype or "uint8"),
            orient=self.orient in (None, True),
            reduce=self.reduce,
            max_pixels=self.max_pixels,
            truncated=bool(self.truncated),
            background=None if self.background is None else _colour(self.background),
            unstated=frozenset(name for name in defaults if getattr(self, name) is None),
        )

    def writes(self, facts: Facts) -> frozenset[str]:
        return super().writes(facts) | ({self.size_field} if self.size_field else set())

    def doubts_rotation(self, facts: Facts) -> bool:
        return self.orient is False if facts.upright else self.orient is None


@dataclass(frozen=True)
class DecodeMask(DecodeOp):
    """Decodes a mask to class numbers, `[height, width]`: palette indices or stored grey values.

    Attributes:
        values: Maps stored numbers or RGB colours to classes. In a list, each has its position for
            its class. A value that is not there makes a bad sample, except in a lossy file such as
            a JPEG, where the nearest counts. The mask is uint8 if the classes fit, else int32.
        channel: The one that holds the mask: `"red"`, `"green"`, `"blue"`, `"alpha"` or a number.
        max_pixels: Larger images are refused before any memory is allocated.

    Example:
        >>> fl.image_list("pairs.txt").map(fl.Decode(), fl.DecodeMask(), fl.RandomCrop(321))
    """

    field: str = dataclasses.field(default="mask", kw_only=True)
    values: Mapping[Any, int] | Sequence[Any] | None = None
    channel: int | str | None = None
    _: KW_ONLY
    max_pixels: int = Decoding.max_pixels

    def __post_init__(self) -> None:
        arguments.whole("max_pixels", self.max_pixels)
        if isinstance(self.channel, str):
            arguments.choice("channel", self.channel, CHANNEL_NAMES)
        elif self.channel is not None:
            self._set(channel=arguments.whole("channel", self.channel, 0))
        if self.values is not None:
            self._set(values=_Classes(_value_map(self.values)))

    @cached_property
    def decoding(self) -> Decoding:
        return Decoding(
            channels=1,
            orient=False,
            mask=True,
            max_pixels=self.max_pixels,
            values=None if self.values is None else _value_map(self.values),
            channel=self.channel,
        )


class _Classes(dict):
    """An op's own copy of `values`. Ops can be hashed."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def _colour(value: Any) -> tuple[float, ...]:
    if isinstance(value, str):
        from PIL import ImageColor

        try:
            value = ImageColor.getrgb(value)
        except ValueError:
            raise UsageError(f'background={value!r} is no colour\'s name, as "white" is.') from None
    levels = arguments.numbers("background", value)
    if len(levels) not in (1, 3) or not 0 <= min(levels) <= max(levels) <= 255:
        raise UsageError(f"background needs a grey level or RGB in 0..255, but is {value!r}.")
    return levels * (3 // len(levels))


def _value_map(values: Any) -> ValueMap:
    if isinstance(values, Mapping):
        pairs = list(values.items())
    else:
        listed = isinstance(values, list | tuple | range) or np.ndim(values) > 0
        pairs = [(value, number) for number, value in enumerate(values)] if listed else []
    if not pairs:
        raise UsageError(
            f"values needs a dict such as {{0: 0, 255: 1}}, or a list, not {values!r}."
        )
    result: dict[Any, int] = {}
    for value, number in pairs:
        levels = [int(n) if n.is_integer() else n for n in arguments.numbers("values", value)]
        if len(levels) not in (1, 3):
            raise UsageError(f"values takes stored numbers or RGB colours, not {value!r}.")
        if (key := levels[0] if len(levels) == 1 else tuple(levels)) in result:
            raise UsageError(f"values has {key} twice.")
        if abs(arguments.whole("A class in values", number, None)) >= 1 << 31:
            raise UsageError(f"The class {number} in values does not fit int32.")
        result[key] = int(number)
    return tuple(result.items())
