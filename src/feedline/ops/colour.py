"""Colour ops. They take uint8 grey or RGB, before any value op, and leave alpha alone.

`p` is the chance of being applied. An amount is one number, or `(low, high)` to draw from.
"""

from abc import ABC
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from feedline import arguments
from feedline.arguments import Span
from feedline.errors import UsageError
from feedline.images.edits import MOST_BLUR_RADIUS, Kind
from feedline.images.views import Views
from feedline.ops.base import ColourOp, chosen
from feedline.order.randomness import ChunkRandom

_MOST_FACTOR = 1000


@dataclass(frozen=True)
class ColorJitter(ColourOp):
    """Changes brightness, contrast, saturation and hue, in a random order, as torchvision does.

    `brightness=0.4` is a factor from 0.6 to 1.4, and `hue=0.1` a turn by up to a tenth of the
    circle to either side. A pair is the range itself.

    Example:
        >>> photos.map(fl.Decode(), fl.Resize(224), fl.ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8))
    """

    brightness: Span = 0
    contrast: Span = 0
    saturation: Span = 0
    hue: Span = 0
    p: float = 1
    random = True

    def __post_init__(self) -> None:
        arguments.share("p", self.p)
        for name in ("brightness", "contrast", "saturation"):
            self._set(**{name: arguments.span(name, getattr(self, name), 0, _MOST_FACTOR)})
        self._set(hue=arguments.span("hue", self.hue, -0.5 if np.size(self.hue) > 1 else 0, 0.5))

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        where, order = chosen(rng, self.p), rng.uniforms(4)
        kinds = np.array([Kind.BRIGHTNESS, Kind.CONTRAST, Kind.SATURATION, Kind.HUE])
        spans = [*map(_factors, (self.brightness, self.contrast, self.saturation))]
        spans.append(self.hue if isinstance(self.hue, tuple) else (-self.hue, self.hue))
        amounts = np.array([*map(rng.between, spans)])
        used = np.flatnonzero((np.array(spans).T != (1, 1, 1, 0)).any(axis=0))
        for places in used[order[used].argsort(axis=0)]:
            views.edit(kinds[places] * where, amounts[places, np.arange(len(where))])


def _factors(amount: Span) -> tuple[float, float]:
    return amount if isinstance(amount, tuple) else (max(0, 1 - amount), 1 + amount)


class _OneEdit(ColourOp, ABC):
    p: float
    kind: ClassVar[Kind]

    def __post_init__(self) -> None:
        arguments.share("p", self.p)

    @property
    def random(self) -> bool:
        return self.p < 1 or isinstance(self._amount, tuple)

    @property
    def _amount(self) -> Span:
        return 0

    def _numbers(self, rng: ChunkRandom) -> tuple[Any, ...]:
        return (rng.between(self._amount),)

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        views.edit(self.kind * chosen(rng, self.p), *self._numbers(rng))


@dataclass(frozen=True)
class Grayscale(_OneEdit):
    """Pillow's grey, in as many channels as the image has, or in `channels`: 1 or 3.

    Example:
        >>> photos.map(fl.Decode(), fl.Resize(224), fl.Grayscale(p=0.2))
    """

    p: float = 1
    channels: int | None = None
    kind = Kind.SATURATION

    def __post_init__(self) -> None:
        if self.p == 3:
            raise UsageError("Grayscale's first argument is p. Write Grayscale(channels=3).")
        super().__post_init__()
        if arguments.choice("channels", self.channels, (None, 1, 3)) and self.p < 1:
            raise UsageError("With p below 1, the channels stay as they are. Leave channels= out.")

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        super().apply(views, rng)
        views.repeat_first_channel(self.channels or views.channels)


@dataclass(frozen=True)
class Solarize(_OneEdit):
    """Inverts the values from `threshold` up.

    Example:
        >>> photos.map(fl.Decode(), fl.Solarize(p=0.2))
    """

    threshold: Span = 128
    p: float = 1
    kind = Kind.SOLARIZE

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(threshold=arguments.span("threshold", self.threshold, 0, 256))
        if 0 < np.max(self.threshold) < 1:
            raise UsageError(
                f"threshold is a level in 0..255, but is {self.threshold}. Multiply it by 255, or "
                "if it is the chance, write p=."
            )

    @property
    def _amount(self) -> Span:
        return self.threshold


@dataclass(frozen=True)
class Posterize(_OneEdit):
    """Keeps the highest `bits` of each value. A range includes both its ends.

    Example:
        >>> photos.map(fl.Decode(), fl.Posterize(4))
    """

    bits: int | tuple[int, int]
    p: float = 1
    kind = Kind.POSTERIZE

    def __post_init__(self) -> None:
        super().__post_init__()
        arguments.span("bits", self.bits, 0, 8)
        low, high = arguments.pair("bits", self.bits, least=0)
        self._set(bits=low if low == high else (low, high))

    @property
    def _amount(self) -> Span:
        # The kernel rounds down.
        return self.bits if isinstance(self.bits, int) else (self.bits[0], self.bits[1] + 1)


@dataclass(frozen=True)
class Equalize(_OneEdit):
    """Flattens each channel's histogram, as Pillow does.

    Example:
        >>> photos.map(fl.Decode(), fl.Equalize())
    """

    p: float = 1
    kind = Kind.EQUALIZE


@dataclass(frozen=True)
class AutoContrast(_OneEdit):
    """Stretches each channel, so that its darkest value is 0 and its brightest 255.

    Example:
        >>> photos.map(fl.Decode(), fl.AutoContrast())
    """

    p: float = 1
    kind = Kind.AUTO_CONTRAST


@dataclass(frozen=True)
class Invert(_OneEdit):
    """`255 - x`.

    Example:
        >>> photos.map(fl.Decode(), fl.Invert(p=0.5))
    """

    p: float = 1
    kind = Kind.SOLARIZE


@dataclass(frozen=True)
class Sharpness(_OneEdit):
    """As Pillow's: a `factor` of 0 smooths, 1 changes nothing, and 2 sharpens.

    Example:
        >>> photos.map(fl.Decode(), fl.Sharpness((0.5, 2)))
    """

    factor: Span
    p: float = 1
    kind = Kind.SHARPNESS

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(factor=arguments.span("factor", self.factor, 0, _MOST_FACTOR))

    @property
    def _amount(self) -> Span:
        return self.factor


@dataclass(frozen=True)
class GaussianBlur(_OneEdit):
    """Blurs with reflected edges. Unlike torchvision's, its first argument is `sigma`.

    `kernel_size` is odd: one number, or `(width, height)` as in torchvision. By default the radius
    is `ceil(3 * sigma)`. It is at most 128.

    Example:
        >>> photos.map(fl.Decode(), fl.Resize(224), fl.GaussianBlur(p=0.5))
    """

    sigma: Span = (0.1, 2)
    p: float = 1
    kernel_size: int | tuple[int, int] | None = None
    kind = Kind.BLUR

    def __post_init__(self) -> None:
        if np.ndim(self.p):
            raise UsageError(f"Write GaussianBlur(sigma={self.p}, kernel_size={self.sigma}).")
        super().__post_init__()
        widest = MOST_BLUR_RADIUS // 3 if self.kernel_size is None else _MOST_FACTOR
        self._set(sigma=arguments.span("sigma", self.sigma, 0.001, widest))
        if self.kernel_size is not None:
            sides = arguments.pair("kernel_size", self.kernel_size)
            if not all(side % 2 and side // 2 <= MOST_BLUR_RADIUS for side in sides):
                raise UsageError(
                    f"kernel_size must be odd and at most {2 * MOST_BLUR_RADIUS + 1}, but is "
                    f"{self.kernel_size}."
                )
            self._set(kernel_size=sides[0] if sides[0] == sides[1] else sides)

    @property
    def _amount(self) -> Span:
        return self.sigma

    def _numbers(self, rng: ChunkRandom) -> tuple[Any, ...]:
        sigma = rng.between(self.sigma)
        if self.kernel_size is None:
            return sigma, np.ceil(3 * sigma), np.ceil(3 * sigma)
        return sigma, *np.broadcast_to(self.kernel_size, 2)[::-1] // 2
