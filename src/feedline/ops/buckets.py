"""Sizes for photos of many proportions."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from feedline import arguments
from feedline.errors import UsageError
from feedline.images.views import Views
from feedline.ops.sizes import Method, Resampling, drawn
from feedline.order.randomness import ChunkRandom


@dataclass(frozen=True)
class FitBucket(Resampling):
    """Resamples each image to cover the nearest of `sizes`, and crops it to that at the centre.

    The nearest `(height, width)` is the one nearest in proportions, and among sizes of the same
    proportions, in area. `aspect_buckets` tells beforehand which one that is.

    Example:
        >>> photos.map(fl.Decode(), fl.FitBucket([(512, 512), (448, 576), (576, 448)]))
    """

    sizes: Sequence[tuple[int, int]]
    _: KW_ONLY
    method: Method = "bilinear"
    antialias: bool = True
    crops = True

    def __post_init__(self) -> None:
        sizes = list(self.sizes) if isinstance(self.sizes, list | tuple | np.ndarray) else []
        if not any(np.ndim(size) for size in sizes):
            raise UsageError(f"sizes must be a list of (height, width), but is {self.sizes!r:.80}.")
        self._set(sizes=tuple(arguments.pair("A size", size) for size in sizes))
        self._check_resampling()

    def nearest(self, sizes: np.ndarray) -> np.ndarray:
        """The place in `self.sizes` for each of `[2, n]` sizes. Internal."""
        (heights, widths), (height, width) = np.array(self.sizes, float).T[..., None], sizes
        shapes = _apart(heights * width, widths * height)
        areas = _apart(heights * widths, height.astype(float) * width)
        return np.where(shapes == shapes.min(axis=0), areas, np.inf).argmin(axis=0)

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        size = np.array(self.sizes)[self.nearest(views.sizes)].T
        covering = np.maximum(np.rint(views.sizes * (size / views.sizes).max(axis=0)), size)
        views.resize(covering, drawn(self.method, rng), self.antialias)
        views.crop((covering - size) // 2, size)


def _apart(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.maximum(one, other) / np.minimum(one, other)
