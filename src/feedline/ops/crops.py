"""Geometry ops that take a window. Where it reaches outside the image, it is padded."""

from dataclasses import KW_ONLY, dataclass

import numpy as np

from feedline import arguments
from feedline.images.edits import PADDING_MODES
from feedline.images.views import Fill, Views
from feedline.ops.sizes import Padding, Size, Sized, checked, column
from feedline.order.randomness import ChunkRandom


@dataclass(frozen=True)
class _Window(Sized, Padding):
    size: Size
    _: KW_ONLY
    fill: Fill = 0
    mask_fill: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(size=checked("size", self.size))


@dataclass(frozen=True)
class CropOrPad(_Window):
    """Crops or pads around the centre, as TensorFlow's `resize_with_crop_or_pad` does.

    Padding is `fill` in the image, in the values current at this step, and `mask_fill` in the mask.

    Example:
        >>> photos.map(fl.Decode(), fl.CropOrPad(208))
    """

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        size = column(self.size)
        # Truncation puts the odd pixel at the bottom or right, for a crop and for a pad.
        views.crop(np.trunc((views.sizes - size) / 2), size, self.fill, self.mask_fill)


@dataclass(frozen=True)
class CenterCrop(_Window):
    """Takes the centre exactly as torchvision does, which is what its models were evaluated on.

    It rounds half a pixel to the even side, where `CropOrPad` rounds down.

    Example:
        >>> photos.map(fl.Decode(), fl.Resize(shorter=256), fl.CenterCrop(224))
    """

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        size = column(self.size)
        half = (views.sizes - size) / 2
        corner = np.where(half < 0, np.trunc(half), np.rint(half))
        views.crop(corner, size, self.fill, self.mask_fill)


@dataclass(frozen=True)
class Crop(Padding):
    """Takes a fixed window.

    Example:
        >>> scans.map(fl.Decode(), fl.Crop(top=40, left=0, height=400, width=640))
    """

    top: int
    left: int
    height: int
    width: int
    _: KW_ONLY
    fill: Fill = 0
    mask_fill: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, least in {"top": None, "left": None, "height": 1, "width": 1}.items():
            self._set(**{name: arguments.whole(name, getattr(self, name), least)})

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        corner, size = column((self.top, self.left)), column((self.height, self.width))
        views.crop(corner, size, self.fill, self.mask_fill)


@dataclass(frozen=True)
class RandomCrop(_Window):
    """Takes a random window, after `padding` on every side. An image that is too small is padded.

    `padding_mode` is `"constant"`, `"edge"`, `"reflect"` or `"symmetric"`, as in torchvision.

    Example:
        >>> photos.map(fl.Decode(), fl.RandomCrop(32, padding=4))
    """

    padding: Size = 0
    _: KW_ONLY
    padding_mode: str = "constant"
    random = True
    _second = "padding"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(padding=checked("padding", self.padding, least=0))
        arguments.choice("padding_mode", self.padding_mode, ("constant", *PADDING_MODES))

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        size, padding = column(self.size), column(self.padding)
        slack = views.sizes + (2 * padding - size)
        corner = (rng.uniforms(2) * (np.abs(slack) + 1)).astype(np.int32)
        margin = padding - np.minimum(slack, 0)
        if self.padding_mode == "constant":
            corner = corner - margin
        else:
            views.extend(margin, self.padding_mode)
        views.crop(corner, size, self.fill, self.mask_fill)
