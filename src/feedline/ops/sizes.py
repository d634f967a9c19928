"""What geometry ops share: sizes, resampling methods and fills."""

from abc import ABC
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from feedline import arguments
from feedline.errors import UsageError
from feedline.images.layout import METHODS
from feedline.images.views import Fill
from feedline.ops.base import GeometryOp
from feedline.order.randomness import ChunkRandom

Size = int | tuple[int, int]
"""`(height, width)`, or one number for a square."""
Method = str | tuple[str, ...]
"""One name, or several to draw from for each sample."""


def checked(name: str, size: Size, least: int = 1) -> Size:
    height, width = arguments.pair(name, size, least)
    return height if height == width else (height, width)


def column(size: Size) -> int | np.ndarray:
    """A size in a form that broadcasts against `[2, n]`."""
    return size if isinstance(size, int) else np.array(size)[:, None]


def checked_method(method: Method, known: tuple[str, ...] = METHODS) -> Method:
    names = tuple(method) if isinstance(method, tuple | list) and method else (method,)
    for name in names:
        arguments.choice("method", name, known)
    return names if len(names) > 1 else names[0]


def drawn(method: Method, rng: ChunkRandom) -> int | np.ndarray:
    if isinstance(method, str):
        return METHODS.index(method)
    return np.array([*map(METHODS.index, method)])[rng.below(len(method))]


class Sized(GeometryOp, ABC):
    """Catches `Op(height, width)`, whose width would be taken for another argument."""

    _second: ClassVar[str | None] = None
    """Its second argument, if that is a number."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if len(args) >= 2 and all(isinstance(side, Integral) for side in args[:2]):
            (height, width), name = args[:2], cls.__name__
            advice = f"{name} takes a size as one argument: {name}(({height}, {width}))."
            if not cls._second:
                raise UsageError(advice)
            if 2 * width >= height:  # Less is what was meant, as in RandomCrop(32, 4).
                raise UsageError(f"{advice} If that is meant, write {cls._second}={width}.")
        return super().__new__(cls)


class Padding(GeometryOp, ABC):
    """An op that may need pixels from outside the image."""

    fill: Fill
    mask_fill: int | None
    crops = True

    def __post_init__(self) -> None:
        self._set(fill=arguments.per_channel("fill", self.fill))
        if self.mask_fill is not None:
            arguments.number("mask_fill", self.mask_fill)


class Resampling(GeometryOp, ABC):
    """An op that resamples. It is random at least where it draws its method."""

    method: Method
    antialias: bool
    resamples = True

    @property
    def random(self) -> bool:
        return isinstance(self.method, tuple)

    def _check_resampling(self) -> None:
        self._set(method=checked_method(self.method))
        arguments.choice("antialias", self.antialias, (True, False))
