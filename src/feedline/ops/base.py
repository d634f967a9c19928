"""The kinds of op that the planner knows how to fuse."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

from feedline.ops.values import Values
from feedline.ops.views import Views
from feedline.randomness import ChunkRandom


@dataclass(frozen=True)
class Op:
    _: KW_ONLY
    field: str = "image"

    random: ClassVar[bool] = False

    def __str__(self) -> str:
        """The call that makes this op, without the arguments that are at their defaults."""
        parts = []
        for spec in sorted(dataclasses.fields(self), key=lambda spec: spec.name == "field"):
            value = getattr(self, spec.name)
            if spec.default is dataclasses.MISSING:
                parts.append(repr(value))
            elif value != spec.default:
                parts.append(f"{spec.name}={value!r}")
        return f"{type(self).__name__}({', '.join(parts)})"

    def _set(self, **values: object) -> None:
        """Stores checked arguments in plain form, so that ops can be compared and hashed."""
        for name, value in values.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class GeometryOp(Op, ABC):
    """Changes which pixels are taken from each image. Masks and boxes follow."""

    resamples: ClassVar[bool] = False

    @abstractmethod
    def apply(self, views: Views, rng: ChunkRandom) -> None: ...


@dataclass(frozen=True)
class ValueOp(Op, ABC):
    """Changes how pixels are written."""

    @abstractmethod
    def fold(self, values: Values) -> Values | None:
        """`values` followed by this op, or `None` if one pass cannot do both."""
