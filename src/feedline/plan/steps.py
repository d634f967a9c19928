"""The steps of a dataset other than its ops and its order, as plain data for the planner."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from feedline.ops.base import Op
from feedline.ops.facts import Facts
from feedline.ops.links import Link
from feedline.order.grouping import Grouping
from feedline.order.steps import Draw, Mix, Repeat, Shuffle, Take


@dataclass(frozen=True)
class Function:
    """The user's own function of a sample, or of a batch."""

    call: Callable[..., Any]

    @functools.cached_property
    def random(self) -> bool:
        return "rng" in self._parameters()

    @functools.cached_property
    def takes_epoch(self) -> bool:
        """Not if the user has given it a value, as in `partial(f, epoch=3)`."""
        own = self._parameters().get("epoch")
        if own is None or "epoch" in getattr(self.call, "keywords", ()):
            return False
        return own.default in (own.empty, None, 0)

    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        try:
            return inspect.signature(self.call).parameters
        except ValueError:  # Some built-ins have no signature.
            return {}

    def __str__(self) -> str:
        call = getattr(self.call, "func", self.call)
        return getattr(call, "__name__", type(call).__name__)


class Filter(Function):
    def __str__(self) -> str:
        return f"filter({super().__str__()})"


@dataclass(eq=False)
class CacheStream:
    """`Dataset.cache` on a stream. On an indexed dataset it is a table."""

    kept: list[Any] | None = field(default=None, repr=False)
    """Set by the first pass that reaches the end."""

    def __reduce__(self) -> tuple:
        return CacheStream, ()

    def __str__(self) -> str:
        return "cache()"


@dataclass(frozen=True)
class Batch:
    size: int
    last: str = "keep"
    pad_value: float | dict[str, float] | None = None
    ragged: tuple[str, ...] = ()
    grouping: Grouping | None = None

    def __str__(self) -> str:
        last = "" if self.last == "keep" else f', last="{self.last}"'
        padding = "" if self.pad_value is None else f", pad_value={self.pad_value}"
        ragged = f", ragged={self.ragged}" if self.ragged else ""
        grouping = f", {self.grouping}" if self.grouping else ""
        return f"batch({self.size}{last}{padding}{ragged}{grouping})"


@dataclass(frozen=True)
class Note(Op):
    """Stands before the steps that an `Expanding` became, with lines for `explain()`."""

    name: str
    lines: tuple[str, ...]

    def writes(self, facts: Facts) -> frozenset[str]:
        return frozenset()

    def __str__(self) -> str:
        return self.name


class Expanding(ABC):
    """What `map` replaces with ops and functions of a sample."""

    field: str

    @abstractmethod
    def expand(self, encoded: bool, followers: Collection[str]) -> "list[Transform]":
        """Internal. `encoded` if its field is known to hold paths; `followers` move with it."""


Transform = Op | Function
Step = Transform | Shuffle | Draw | Mix | Repeat | Take | CacheStream | Batch


def is_map(step: Step) -> bool:
    return isinstance(step, Transform) and not isinstance(step, Filter)


def is_random(step: Step) -> bool:
    """Whether it gives something else in each epoch."""
    if isinstance(step, Transform):
        return step.random or (isinstance(step, Function) and step.takes_epoch)
    return isinstance(step, Shuffle | Draw | Mix)


def spell(step: Step) -> str:
    """The step as the user wrote it."""
    return f"map({step})" if is_map(step) and not isinstance(step, Link) else str(step)
