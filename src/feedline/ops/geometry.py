"""Geometry ops. Sizes are `(height, width)`, or one number for a square."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from feedline import arguments
from feedline.errors import UsageError
from feedline.images.layout import METHODS
from feedline.images.views import Views
from feedline.ops.base import GeometryOp
from feedline.order.randomness import ChunkRandom

Size = int | tuple[int, int]
_LONGEST_SIDE = 1 << 30  # The kernels count in int32.


def _checked(name: str, size: Size, least: int = 1) -> Size:
    height, width = arguments.pair(name, size, least)
    return height if height == width else (height, width)


def _column(size: Size) -> int | np.ndarray:
    """A size in a form that broadcasts against `[2, n]`."""
    return size if isinstance(size, int) else np.array(size)[:, None]


def _checked_resampling(method: str, antialias: bool) -> None:
    arguments.choice("method", method, METHODS)
    arguments.choice("antialias", antialias, (True, False))


class _Sized(GeometryOp):
    """Catches `Op(height, width)`, whose width would be taken for another argument."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if len(args) >= 2 and all(isinstance(side, Integral) for side in args[:2]):
            (height, width), name = args[:2], cls.__name__
            advice = f"{name} takes a size as one argument: {name}(({height}, {width}))."
            if cls is not RandomCrop:
                raise UsageError(advice)
            if 2 * width >= height:  # Less than that is a usual padding, as in RandomCrop(32, 4).
                raise UsageError(f"{advice} To pad by {width}, write padding={width}.")
        return super().__new__(cls)


@dataclass(frozen=True)
class _Padding(_Sized):
    size: Size
    _: KW_ONLY
    fill: float | tuple[float, ...] = 0
    mask_fill: int = 255

    def __post_init__(self) -> None:
        fill = arguments.numbers("fill", self.fill)
        self._set(size=_checked("size", self.size), fill=fill if len(fill) > 1 else fill[0])
        arguments.number("mask_fill", self.mask_fill)


@dataclass(frozen=True)
class CropOrPad(_Padding):
    """Crops or pads around the centre, as TensorFlow's `resize_with_crop_or_pad` does.

    Padding is `fill` in the image, in the values current at this step, and `mask_fill` in the mask.

    Example:
        >>> photos.map(fl.Decode(), fl.Resize(shorter=256), fl.CropOrPad(224))
    """

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        size = _column(self.size)
        # Truncation puts the odd pixel at the bottom or right, for a crop and for a pad.
        corner = ((views.sizes - size) / 2).astype(np.int32)
        views.crop(corner, size, self.fill, self.mask_fill)


@dataclass(frozen=True)
class RandomCrop(_Padding):
    """Takes a random window, after `padding` on every side. An image that is too small is padded.

    Example:
        >>> photos.map(fl.Decode(), fl.RandomCrop(32, padding=4))
    """

    padding: Size = 0
    random: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(padding=_checked("padding", self.padding, least=0))

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        size, padding = _column(self.size), _column(self.padding)
        slack = views.sizes + (2 * padding - size)
        corner = (rng.uniforms(2) * (np.abs(slack) + 1)).astype(np.int32) + np.minimum(slack, 0)
        views.crop(corner - padding, size, self.fill, self.mask_fill)


@dataclass(frozen=True)
class Resize(_Sized):
    """Resamples to `size`, or so that the shorter side is `shorter`. The dtype stays.

    The result is within one level of Pillow's, or with `antialias=False`, of `tf.image.resize`.
    `method` is `"nearest"`, `"bilinear"` or `"bicubic"`, which at a hard edge can be two off.

    Example:
        >>> photos.map(fl.Decode(), fl.Resize((240, 320)))
    """

    size: Size | None = None
    shorter: int | None = None
    method: str = "bilinear"
    antialias: bool = True
    resamples: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if (self.size is None) == (self.shorter is None):
            raise UsageError(
                "Resize needs either a size or shorter=: Resize((height, width)), "
                "Resize(224) for a square, or Resize(shorter=256) to keep the proportions."
            )
        if self.size is None:
            self._set(shorter=arguments.whole("shorter", self.shorter))
        else:
            self._set(size=_checked("size", self.size))
        _checked_resampling(self.method, self.antialias)

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        if self.size is None:
            size = views.sizes * np.int64(self.shorter or 1) // views.sizes.min(axis=0)
            views.resize(np.minimum(size, _LONGEST_SIDE), self.method, self.antialias)
        else:
            views.resize(_column(self.size), self.method, self.antialias)


@dataclass(frozen=True)
class RandomScale(GeometryOp):
    """Resamples by one factor, drawn evenly between `low` and `high`.

    Example:
        >>> photos.map(fl.Decode(), fl.RandomScale(0.75, 1.25), fl.CropOrPad(321))
    """

    low: float
    high: float
    _: KW_ONLY
    method: str = "bilinear"
    antialias: bool = True
    random: ClassVar[bool] = True
    resamples: ClassVar[bool] = True

    def __post_init__(self) -> None:
        arguments.interval("RandomScale's range", (self.low, self.high))
        _checked_resampling(self.method, self.antialias)

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        factor = self.low + rng.uniform() * (self.high - self.low)
        size = np.clip(np.rint(views.sizes * factor), 1, _LONGEST_SIDE)
        views.resize(size, self.method, self.antialias)


@dataclass(frozen=True)
class RandomResizedCrop(_Sized):
    """Resamples a random window to `size`: the usual ImageNet training crop.

    The window covers a share of the area within `scale`, and its width over its height is within
    `ratio`. If ten draws do not fit in the image, it is the largest central window within `ratio`.

    Example:
        >>> photos.map(fl.Decode(), fl.RandomResizedCrop(224), fl.RandomFlip())
    """

    size: Size
    scale: tuple[float, float] = (0.08, 1)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)
    _: KW_ONLY
    method: str = "bilinear"
    antialias: bool = True
    random: ClassVar[bool] = True
    resamples: ClassVar[bool] = True
    _TRIES: ClassVar[int] = 10

    def __post_init__(self) -> None:
        self._set(
            size=_checked("size", self.size),
            scale=arguments.interval("scale", self.scale),
            ratio=arguments.interval("ratio", self.ratio),
        )
        if self.scale[0] > 1:
            raise UsageError(f"scale is a share of the area, up to 1, but is {self.scale}.")
        _checked_resampling(self.method, self.antialias)

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        sizes = views.sizes.astype(np.float64)
        place = rng.uniforms(2)
        shares, shapes = rng.uniforms(2 * self._TRIES).reshape(2, self._TRIES, -1)
        (least, most), (narrow, wide) = self.scale, self.ratio
        side = np.sqrt((least + shares * (most - least)) * (sizes[0] * sizes[1]))
        stretch = np.exp(shapes * (math.log(wide / narrow) / 2) + math.log(narrow) / 2)
        tries = np.rint((side / stretch, side * stretch))
        inside = (tries >= 1) & (tries <= sizes[:, None])
        fits = inside[0] & inside[1]
        first, each = fits.argmax(axis=0), np.arange(sizes.shape[1])
        window = tries[:, first, each]
        if not (found := fits[first, each]).all():
            largest = np.clip(np.rint((sizes[1] / narrow, sizes[0] * wide)), 1, sizes)
            window = np.where(found, window, largest)
            place[:, ~found] = 0.5 - 1e-9  # An odd pixel stays at the bottom or right.
        corner = (place * (sizes - window + 1)).astype(np.int32)
        views.resize(_column(self.size), self.method, self.antialias, (corner, window))


@dataclass(frozen=True)
class RandomFlip(GeometryOp):
    """Mirrors left to right with probability `p`.

    Example:
        >>> photos.map(fl.Decode(), fl.RandomFlip())
    """

    p: float = 0.5
    random: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if not 0 <= arguments.number("p", self.p) <= 1:
            raise UsageError(f"p must be between 0 and 1, but is {self.p}.")

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        views.mirror(where=rng.uniform() < self.p)
