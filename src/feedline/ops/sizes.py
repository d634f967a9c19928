"""What geometry ops share: sizes, resampling methods and fills."""

from abc import ABC
from collections.abc import Mapping
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from feedline import arguments
from feedline.errors import UsageError
from feedline.images.layout import METHODS
from feedline.images.views import Fill
from feedline.ops.base import GeometryOp, Op
from feedline.order.randomness import ChunkRandom

Size = int | tuple[int, int] | Mapping[str, int]
"""`(height, width)`, `{"height": ..., "width": ...}`, or one number for a square."""
Method = str | tuple[str, ...]
"""One name, or several to draw from for each sample."""


def checked(name: str, size: Size, least: int = 1) -> Size:
    if isinstance(size, Mapping) and size.keys() == {"height", "width"}:
        size = size["height"], size["width"]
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


def with_sides(op: Op) -> str:
    """The op for `explain()`, which says which side is which."""
    size = getattr(op, "size", None)
    return f"{op} ({size[0]} high, {size[1]} wide)" if isinstance(size, tuple) else str(op)


class Sized(GeometryOp, ABC):
    """Catches `Op(height, width)`, whose width would be taken for another argument, and the
    `height=` and `width=` of other libraries."""

    _second: ClassVar[str | None] = None
    """Its second argument, if that is a number."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if kwargs.keys() >= {"height", "width"}:
            size = {side: kwargs[side] for side in ("height", "width")}
            raise UsageError(f"A size is one argument: {cls.__name__}({size}).")
        if len(args) >= 2 and all(isinstance(side, Integral) for side in args[:2]):
            (height, width), name = args[:2], cls.__name__
            advice = f"{name} takes a size as one argument: {name}(({height}, {width}))."
            if height != width:
                advice += f" That is {height} high and {width} wide: the height comes first."
            if not cls._second:
                raise UsageError(advice)
            if 2 * width >= height:  # Less is what was meant, as in RandomCrop(32, 4).
                raise UsageError(
                    f"{advice} If {cls._second} is meant, write {cls._second}={width}."
                )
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
