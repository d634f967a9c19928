"""Ops that only translated transforms need."""

from dataclasses import dataclass

import numpy as np

from feedline.errors import UsageError
from feedline.images.views import Fill, Views
from feedline.ops.base import ColourOp
from feedline.ops.resizing import Resize
from feedline.ops.sizes import Method, Padding, Resampling, column, drawn
from feedline.order.randomness import ChunkRandom


@dataclass(frozen=True)
class AsPillow(ColourOp):
    """Changes nothing, but refuses the pixels that a translation was not made for."""

    name: str

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        if views.channels not in (1, 3):
            raise UsageError(
                f"has {views.channels} channels, but the native steps of {self} take grey or RGB. "
                "Pass native=False."
            )

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Pad(Padding):
    """Adds `margin` on every side: one number, or `(vertical, horizontal)`."""

    margin: int | tuple[int, int]
    mode: str = "constant"
    fill: Fill = 0
    mask_fill: int | None = None

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        margin = np.broadcast_to(column(self.margin), views.sizes.shape)
        if self.mode == "constant":
            views.crop(-margin, views.sizes + 2 * margin, self.fill, self.mask_fill)
        else:
            views.extend(margin, self.mode)


class ResizeTensor(Resize):
    """As PyTorch resizes uint8: always across first. Pillow, and so the kernel, takes a tall image
    down first, which gives other pixels where a filter overshoots black or white."""

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        super().apply(views, rng)
        views.passes[-1].across_first = True


@dataclass(frozen=True)
class ResizeKeepRatio(Resampling):
    """timm's: covers `size` if `longest` is 0, and fits inside it if that is 1."""

    size: tuple[int, int]
    longest: float = 0
    method: Method = "bilinear"

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        ratios = views.sizes / column(self.size)
        ratio = ratios.max(axis=0) * self.longest + ratios.min(axis=0) * (1 - self.longest)
        views.resize(np.maximum(np.rint(views.sizes / ratio), 1), drawn(self.method, rng), True)
