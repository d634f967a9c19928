"""Value ops: arithmetic, dtype, channel order and layout. They also work on plain arrays."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from feedline import arguments
from feedline.errors import UsageError
from feedline.images.values import Values
from feedline.ops.base import ValueOp
from feedline.ops.facts import Facts


@dataclass(frozen=True)
class Rescale(ValueOp):
    """`x * scale + offset`, as float32. Each is one number, or one per channel.

    Example:
        >>> photos.map(fl.Decode(), fl.Rescale(1 / 255, -0.5))
    """

    scale: ArrayLike
    offset: ArrayLike = 0

    def __post_init__(self) -> None:
        self._set(
            scale=arguments.per_channel("scale", self.scale),
            offset=arguments.per_channel("offset", self.offset),
        )

    def fold(self, values: Values) -> Values | None:
        if not (values.sums or values.cast) and self.scale == 255 and self.field == "image":
            values = replace(values, expects_unit_range=True)
        return values.then(np.atleast_1d(self.scale), np.atleast_1d(self.offset))


@dataclass(frozen=True)
class Normalize(ValueOp):
    """`(x - mean) / std`, as float32, on the values as they are: decoded pixels are 0 to 255.

    Example:
        >>> photos.map(fl.Decode(), fl.Rescale(1 / 255), fl.Normalize(0.45, 0.23))
    """

    mean: ArrayLike
    std: ArrayLike = 1

    def __post_init__(self) -> None:
        self._set(
            mean=arguments.per_channel("mean", self.mean),
            std=arguments.per_channel("std", self.std),
        )
        if not np.all(self.std):
            raise UsageError(f"std must not be 0, but is {self.std!r}.")
        if len({np.size(self.mean), np.size(self.std)} - {1}) > 1:
            raise UsageError(f"mean {self.mean!r} and std {self.std!r} differ in length.")

    def fold(self, values: Values) -> Values | None:
        mean, std = np.atleast_1d(self.mean), np.atleast_1d(self.std)
        if not (values.sums or values.cast) and ((mean > 0) & (mean <= 1) & (std <= 1)).all():
            values = replace(values, expects_unit_range=True)
        return values.then(1 / std, -mean * (1 / std))


@dataclass(frozen=True)
class Standardize(ValueOp):
    """Gives each image mean 0 and variance 1, as TensorFlow's `per_image_standardization` does.

    Example:
        >>> photos.map(fl.Decode(), fl.CropOrPad(208), fl.Standardize())
    """

    def fold(self, values: Values) -> Values | None:
        return None if values.sums or values.cast else replace(values, standardize=True, sums=1)


@dataclass(frozen=True)
class Cast(ValueOp):
    """Changes the dtype and not the scale. To integers, it truncates and then clamps to the range.

    Example:
        >>> photos.map(fl.Decode(), fl.Rescale(1 / 255), fl.Cast("float16"))
    """

    dtype: DTypeLike

    def __post_init__(self) -> None:
        try:
            dtype = np.dtype(self.dtype)
        except TypeError:
            dtype = None
        if dtype is None or dtype.kind not in "biuf":
            raise UsageError(f'Cast needs a NumPy number type such as "float16", not {self.dtype}.')
        self._set(dtype=dtype.name)

    @property
    def truncates(self) -> bool:
        return np.dtype(self.dtype).kind != "f"

    def fold(self, values: Values) -> Values | None:
        return None if values.cast else replace(values, cast=str(self.dtype))


@dataclass(frozen=True)
class ToBGR(ValueOp):
    """Swaps red and blue, for models that were trained on OpenCV's or Caffe's order.

    Example:
        >>> photos.map(fl.Decode(), fl.ToBGR(), fl.Normalize((104.008, 116.669, 122.675)))
    """

    def fold(self, values: Values) -> Values:
        return values.reversed()


@dataclass(frozen=True)
class ChannelsFirst(ValueOp):
    """`[height, width, channels]` to `[channels, height, width]`, as PyTorch expects.

    Example:
        >>> photos.map(fl.Decode(), fl.Resize(224), fl.ChannelsFirst())
    """

    def reads(self, facts: Facts) -> frozenset[str]:
        # Decoding the image checks the shape that its mask has at that step.
        return self.writes(facts) | ({"image"} if self.field == "mask" else set())

    def fold(self, values: Values) -> Values:
        return replace(values, layout="first")


@dataclass(frozen=True)
class ChannelsLast(ValueOp):
    """`[channels, height, width]` to `[height, width, channels]`, which geometry ops need.

    Example:
        >>> cifar.map(fl.ChannelsLast(), fl.RandomCrop(32, padding=4))
    """

    def fold(self, values: Values) -> Values:
        return replace(values, layout="last")
