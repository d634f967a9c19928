"""Geometry ops that flip, turn and warp."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from feedline import arguments
from feedline.arguments import Span
from feedline.errors import UsageError
from feedline.images import affine
from feedline.images.views import Fill, Pairs, Views
from feedline.ops.base import GeometryOp, chosen
from feedline.ops.sizes import Method, Padding, checked_method, drawn
from feedline.order.randomness import ChunkRandom

WARP_METHODS = ("nearest", "bilinear", "bicubic")


@dataclass(frozen=True)
class RandomFlip(GeometryOp):
    """Mirrors with probability `p`: left to right, or upside down if `direction="vertical"`.

    `swap` has the pairs of points that change names in a mirror, such as the left and right eye.

    Example:
        >>> photos.map(fl.Decode(), fl.RandomFlip())
    """

    p: float = 0.5
    direction: str = "horizontal"
    _: KW_ONLY
    swap: Pairs = ()
    random = True

    def __post_init__(self) -> None:
        arguments.share("p", self.p)
        arguments.choice("direction", self.direction, ("horizontal", "vertical"))
        pairs = np.array(self.swap, object)
        if pairs.size and (pairs.shape[1:] != (2,) or len(set(pairs.flat)) < pairs.size):
            raise UsageError(
                "swap needs pairs in which no point comes twice, as in swap=[(1, 2), (3, 4)], "
                f"not {self.swap!r}."
            )
        self._set(swap=tuple(arguments.pair("swap", pair, least=0) for pair in pairs))

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        where = chosen(rng, self.p)
        if self.direction == "horizontal":
            views.flip(False, where, self.swap)
        else:
            views.flip(where, False, self.swap)


@dataclass(frozen=True)
class RandomRot90(GeometryOp):
    """With probability `p`, turns by 0 to 3 quarters. An odd number exchanges height and width.

    Example:
        >>> tiles.map(fl.Decode(), fl.RandomCrop(256), fl.RandomRot90(), fl.RandomFlip())
    """

    p: float = 1
    random = True

    def __post_init__(self) -> None:
        arguments.share("p", self.p)

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        turns = chosen(rng, self.p) * rng.below(4)
        views.transpose(turns % 2 == 1)
        views.flip((turns == 1) | (turns == 2), turns >= 2)


@dataclass(frozen=True)
class RandomAffine(Padding):
    """Rotates, shifts, scales and shears around the centre, as torchvision does. The size stays.

    Attributes:
        degrees: 10 is -10 to 10, clockwise. A pair is a range.
        translate: The most that it shifts, as a share of the side, or of `(width, height)`.
        scale: A factor, or a range of them.
        shear: Degrees along x, given as for `degrees`. Four numbers are the ranges along x and y.
        method: `"nearest"`, `"bilinear"` or `"bicubic"`. None of them antialiases.
        fill: For what comes from outside the image. Masks get `mask_fill`.
        p: The chance of being applied.

    Example:
        >>> photos.map(fl.Decode(), fl.Letterbox(640), fl.RandomAffine(10, 0.1, (0.5, 1.5)))
    """

    degrees: Span = 0
    translate: Span = 0
    scale: Span = 1
    shear: float | Sequence[float] = 0
    method: Method = "bilinear"
    fill: Fill = 0
    p: float = 1
    _: KW_ONLY
    mask_fill: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        arguments.share("p", self.p)
        shifts = arguments.numbers("translate", self.translate)
        if len(shifts) > 2 or not 0 <= min(shifts) <= max(shifts) <= 1:
            raise UsageError(
                "translate is a share of the side, from 0 to 1, or one for the width and one for "
                f"the height, as in translate=(0.1, 0.2), but is {self.translate!r}."
            )
        shears = arguments.numbers("shear", self.shear)
        for part in (shears[:2], shears[2:]) if len(shears) == 4 else (shears,):
            arguments.span("shear", part, -89 * (len(part) > 1), 89)
        least = 0 if np.size(self.degrees) == 1 else -np.inf
        self._set(
            degrees=arguments.span("degrees", self.degrees, least),
            translate=arguments.per_channel("translate", shifts),
            scale=arguments.span("scale", self.scale, 0.001, 1000),
            shear=arguments.per_channel("shear", shears),
            method=checked_method(self.method, WARP_METHODS),
        )

    @property
    def random(self) -> bool:
        ranges = [self._angles, *self._shears, self.scale]
        fixed = not (any(np.ptp(ends) for ends in ranges) or np.any(self.translate))
        return not (fixed and self.p == 1 and isinstance(self.method, str))

    @property
    def _angles(self) -> tuple[float, float]:
        return self.degrees if isinstance(self.degrees, tuple) else (-self.degrees, self.degrees)

    @property
    def _shears(self) -> list[tuple[float, float]]:
        ends = self.shear if isinstance(self.shear, Sequence) else (-self.shear, self.shear)
        return [(ends[0], ends[1]), (ends[2], ends[3]) if len(ends) == 4 else (0, 0)]

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        where, sides = chosen(rng, self.p), views.sizes[::-1]
        angle, across, down = np.radians([*map(rng.between, (self._angles, *self._shears))])
        shift = np.rint((2 * rng.uniforms(2) - 1) * np.reshape(self.translate, (-1, 1)) * sides)
        # It shears along x and then y, scales and rotates. This undoes that.
        cos, sin = np.cos(angle - down) / np.cos(down), np.sin(angle - down) / np.cos(down)
        lean = np.tan(across)
        linear = np.array([[np.cos(angle) - sin * lean, np.sin(angle) + cos * lean], [-sin, cos]])
        inverse = affine.about(sides / 2, linear / rng.between(self.scale), shift)
        views.warp(inverse, where, drawn(self.method, rng), self.fill, self.mask_fill)
