"""The kinds of op that the planner knows how to fuse."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NoReturn

from feedline.errors import UsageError
from feedline.images.values import Values
from feedline.images.views import Views
from feedline.order.randomness import ChunkRandom


@dataclass(frozen=True)
class Op:
    """An op's arguments are public. Its methods are for the planner: see docs/architecture.md."""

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

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise UsageError(f"An op is not called on data. Pass it to a dataset: .map({self}).")

    def _set(self, **values: object) -> None:
        """Stores checked arguments in plain form, so that ops can be compared and hashed."""
        for name, value in values.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True)
class GeometryOp(Op, ABC):
    """Changes which pixels are taken from each image. Masks and boxes follow."""

    resamples: ClassVar[bool] = False

    @abstractmethod
    def apply(self, views: Views, rng: ChunkRandom) -> None:
        """Updates `views`. Internal: docs/architecture.md has an example."""


@dataclass(frozen=True)
class ValueOp(Op, ABC):
    """Changes how pixels are written."""

    @abstractmethod
    def fold(self, values: Values) -> Values | None:
        """`values` followed by this op, or `None` if one pass cannot do both.

        Internal: docs/architecture.md says how ops are fused.
        """
