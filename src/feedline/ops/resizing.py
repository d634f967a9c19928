"""Geometry ops that resample."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from feedline import arguments
from feedline.errors import UsageError
from feedline.images.views import Fill, Views
from feedline.ops.sizes import Method, Padding, Resampling, Size, Sized, checked, column, drawn
from feedline.order.randomness import ChunkRandom

_LONGEST_SIDE = 1 << 30  # The kernels count in int32.


@dataclass(frozen=True)
class Resize(Sized, Resampling):
    """Resamples to `size`, or so that the shorter side is `shorter` or the longer is `longer`.

    With both, the result fits both, as with torchvision's `max_size`. The dtype stays.

    The result is within one level of Pillow's, or with `antialias=False`, of `tf.image.resize`.
    `method` is `"nearest"`, `"bilinear"`, or `"bicubic"` or `"lanczos"`, which at a hard edge can
    be two off.

    Example:
        >>> photos.map(fl.Decode(), fl.Resize((240, 320)))
    """

    size: Size | None = None
    shorter: int | None = None
    method: Method = "bilinear"
    antialias: bool = True
    _: KW_ONLY
    longer: int | None = None

    def __post_init__(self) -> None:
        if (self.size is None) == (self.shorter is None and self.longer is None):
            raise UsageError(
                "Resize needs either a size, or shorter= or longer=: Resize((height, width)), "
                "Resize(224) for a square, or Resize(shorter=256) to keep the proportions."
            )
        for name in ("shorter", "longer"):
            if (side := getattr(self, name)) is not None:
                self._set(**{name: arguments.whole(name, side)})
        if self.size is not None:
            self._set(size=checked("size", self.size))
        self._check_resampling()

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        size = self._proportional(views.sizes) if self.size is None else column(self.size)
        views.resize(size, drawn(self.method, rng), self.antialias)

    def _proportional(self, sizes: np.ndarray) -> np.ndarray:
        if self.shorter:
            sizes = sizes * np.int64(self.shorter) // sizes.min(axis=0)
        if self.longer:
            longest = sizes.max(axis=0)
            wanted = np.minimum(longest, self.longer) if self.shorter else np.int64(self.longer)
            sizes = sizes * wanted // longest
        return np.clip(sizes, 1, _LONGEST_SIDE)


@dataclass(frozen=True)
class RandomScale(Resampling):
    """Resamples by one factor, drawn evenly between `low` and `high`.

    Example:
        >>> photos.map(fl.Decode(), fl.RandomScale(0.75, 1.25), fl.CropOrPad(321))
    """

    low: float
    high: float
    _: KW_ONLY
    method: Method = "bilinear"
    antialias: bool = True
    random = True

    def __post_init__(self) -> None:
        arguments.interval("RandomScale's range", (self.low, self.high))
        self._check_resampling()

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        factor = rng.between((self.low, self.high))
        size = np.clip(np.rint(views.sizes * factor), 1, _LONGEST_SIDE)
        views.resize(size, drawn(self.method, rng), self.antialias)


@dataclass(frozen=True)
class RandomResizedCrop(Sized, Resampling):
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
    method: Method = "bilinear"
    antialias: bool = True
    random = True
    crops = True
    _TRIES: ClassVar[int] = 10

    def __post_init__(self) -> None:
        self._set(
            size=checked("size", self.size),
            scale=arguments.interval("scale", self.scale),
            ratio=arguments.interval("ratio", self.ratio),
        )
        if self.scale[0] > 1:
            raise UsageError(f"scale is a share of the area, up to 1, but is {self.scale}.")
        self._check_resampling()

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
        views.resize(column(self.size), drawn(self.method, rng), self.antialias, (corner, window))


@dataclass(frozen=True)
class Letterbox(Sized, Padding, Resampling):
    """Fits the image inside `size` with its proportions, and centres it on `fill`.

    Example:
        >>> fl.coco("instances.json", "images").map(fl.Decode(), fl.Letterbox(640))
    """

    size: Size
    fill: Fill = 114
    _: KW_ONLY
    mask_fill: int | None = None
    method: Method = "bilinear"
    antialias: bool = True
    crops = False
    _second = "fill"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(size=checked("size", self.size))
        self._check_resampling()

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        size = column(self.size)
        fitted = np.maximum(np.rint(views.sizes * (size / views.sizes).min(axis=0)), 1)
        views.resize(fitted, drawn(self.method, rng), self.antialias)
        views.crop(-((size - fitted) // 2), size, self.fill, self.mask_fill)
