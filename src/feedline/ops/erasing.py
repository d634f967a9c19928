"""An op that hides a part of the image."""

import math
from dataclasses import dataclass, replace

import numpy as np

from feedline import arguments
from feedline.errors import UsageError
from feedline.images.views import Fill, Views
from feedline.ops.base import Fusion, ViewOp, chosen
from feedline.ops.facts import Facts
from feedline.order.randomness import ChunkRandom

_TRIES = 10


@dataclass(frozen=True)
class RandomErasing(ViewOp):
    """With probability `p`, overwrites a rectangle, as torchvision does. Masks and boxes stay.

    It may come before or after value ops, in either layout.

    Attributes:
        p: The chance of being applied.
        scale: The range of the rectangle's share of the area.
        ratio: The range of its height over its width. If ten draws do not fit, nothing is erased.
        fill: One number or one per channel, in the values current at this step. `"noise"` is
            standard normal on floats, and uniform on uint8.

    Example:
        >>> normalised.map(fl.RandomErasing(0.25, fill="noise"))
    """

    p: float = 0.5
    scale: tuple[float, float] = (0.02, 0.33)
    ratio: tuple[float, float] = (0.3, 3.3)
    fill: Fill | str = 0
    random = True

    def __post_init__(self) -> None:
        arguments.share("p", self.p)
        self._set(
            scale=arguments.span("scale", self.scale, 0, 1),
            ratio=arguments.span("ratio", self.ratio, 0.001, 1000),
        )
        if not isinstance(self.fill, str):
            self._set(fill=arguments.per_channel("fill", self.fill))
        elif self.fill != "noise":
            raise UsageError(f'fill must be numbers or "noise", not {self.fill!r}.')

    def join(self, fusion: Fusion, place: int, facts: Facts) -> Fusion | None:
        return replace(fusion, erasing=(*fusion.erasing, (self, place)))

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        sizes, where, place = views.sizes, chosen(rng, self.p), rng.uniforms(2)
        shares, shapes = rng.uniforms(2 * _TRIES).reshape(2, _TRIES, -1)
        (least, most), (flat, tall) = np.broadcast_to(self.scale, 2), np.broadcast_to(self.ratio, 2)
        side = np.sqrt((least + shares * (most - least)) * sizes[0] * sizes[1])
        stretch = np.exp(shapes * (math.log(tall / flat) / 2) + math.log(flat) / 2)
        tries = np.rint((side * stretch, side / stretch))
        fits = (tries < sizes[:, None]).all(axis=0)
        window = tries[:, fits.argmax(axis=0), np.arange(len(where))] * (where & fits.any(axis=0))
        areas = np.empty((len(where), 5), np.int64)
        areas.T[:2], areas.T[2:4] = place * (sizes - window + 1), window
        areas.T[4] = rng.keys().view(np.int64)
        views.erase(areas, self.fill)
