"""The kinds of op. Each declares what it touches and how it fuses, and the planner decides."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, NoReturn

import numpy as np

from feedline.data.chunk import Chunk
from feedline.errors import UsageError
from feedline.images.forms import Layout
from feedline.images.layout import Decoding
from feedline.images.values import Values
from feedline.images.views import Views
from feedline.ops.facts import Facts
from feedline.order.randomness import ChunkRandom


@dataclass(frozen=True)
class Fusion:
    """Ops on one field that are planned together: a decoding, views, values, and then erasing."""

    field: str
    facts: Facts
    """At the first op on its views."""
    layout: Layout | None = None
    """The input's layout as far as the steps tell. It decides where the shape does not."""
    ops: tuple["Op", ...] = ()
    decode: "DecodeOp | None" = None
    views: tuple[tuple["ViewOp", int], ...] = ()
    """With each op's place among the random ones."""
    values: Values = dataclasses.field(default_factory=Values)
    erasing: tuple[tuple["ViewOp", int], ...] = ()


@dataclass(frozen=True)
class Op:
    """An op's arguments are public. Its methods are for the planner: see docs/architecture.md."""

    _: KW_ONLY
    field: str = "image"

    @property
    def random(self) -> bool:
        """Whether it draws. Internal."""
        return False

    def writes(self, facts: Facts) -> frozenset[str]:
        """The fields that it changes. Internal: see docs/architecture.md."""
        return frozenset({self.field})

    def reads(self, facts: Facts) -> frozenset[str]:
        """The fields whose earlier steps it has to wait for. Internal."""
        return self.writes(facts)

    def after(self, facts: Facts) -> Facts:
        """What is known once it is done. Internal."""
        return facts

    @property
    def truncates(self) -> bool:
        """Whether a rounding error in its input can become a whole level. Internal."""
        return False

    def join(self, fusion: Fusion, place: int, facts: Facts) -> Fusion | None:
        """`fusion` followed by this op, or `None` if they cannot be fused. Internal."""
        return None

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
class DecodeOp(Op, ABC):
    """Turns paths or encoded bytes into images."""

    @property
    @abstractmethod
    def decoding(self) -> Decoding:
        """What the codecs are to do. Internal."""

    def doubts_rotation(self, facts: Facts) -> bool:
        """Whether a rotated photo that has a mask or boxes is bad. Internal."""
        return False

    def join(self, fusion: Fusion, place: int, facts: Facts) -> Fusion | None:
        return None if fusion.ops else replace(fusion, decode=self)

    def reads(self, facts: Facts) -> frozenset[str]:
        return self.writes(facts).union(
            facts.strays & facts.decoded if self.field == "image" else ()
        )

    def after(self, facts: Facts) -> Facts:
        return replace(facts, decoded=facts.decoded | {self.field})


@dataclass(frozen=True)
class ViewOp(Op, ABC):
    """Describes a change to each image, which the kernel makes later."""

    moves: ClassVar[bool] = False
    """Whether pixels change places, so that the linked fields follow."""
    crops: ClassVar[bool] = False
    """Whether it may cut off a part of the image."""
    resamples: ClassVar[bool] = False
    colours: ClassVar[bool] = False
    """Whether it takes only uint8 colours."""

    @abstractmethod
    def apply(self, views: Views, rng: ChunkRandom) -> None:
        """Updates `views`. Internal: docs/architecture.md has an example."""

    def writes(self, facts: Facts) -> frozenset[str]:
        led = self.moves and self.field == "image"
        return super().writes(facts).union(facts.followers if led else ())

    def reads(self, facts: Facts) -> frozenset[str]:
        # Ops on the image check the sizes that other pictures have at their step.
        if self.field == "image":
            return self.writes(facts).union(facts.strays if self.moves and self.random else ())
        checked = self.field == "mask" or (facts.drawn and self.field in facts.strays)
        return self.writes(facts) | ({"image"} if checked else set())

    def after(self, facts: Facts) -> Facts:
        if not (self.moves and self.field == "image"):
            return facts
        return replace(facts, moved=True, drawn=facts.drawn or self.random)

    def join(self, fusion: Fusion, place: int, facts: Facts) -> Fusion | None:
        # ChannelsLast before geometry only says how the input is laid out.
        if fusion.erasing or fusion.values not in (Values(), Values(layout="last")):
            return None
        if self.resamples and any(earlier.resamples for earlier, _ in fusion.views):
            return None
        if fusion.values.layout is None and fusion.layout == "first" and fusion.ops:
            return None
        if fusion.views and fusion.facts.roles != facts.roles:
            return None
        known = fusion.facts if fusion.views else facts
        return replace(fusion, facts=known, views=(*fusion.views, (self, place)))


@dataclass(frozen=True)
class GeometryOp(ViewOp, ABC):
    """Changes which pixels are taken from each image. Linked fields follow."""

    moves = True


@dataclass(frozen=True)
class ColourOp(ViewOp, ABC):
    """Changes the colours of uint8 images, and leaves alpha alone."""

    colours = True


@dataclass(frozen=True)
class ValueOp(Op, ABC):
    """Changes how pixels are written."""

    @abstractmethod
    def fold(self, values: Values) -> Values | None:
        """`values` followed by this op, or `None` if one pass cannot do both.

        Internal: docs/architecture.md says how ops are fused.
        """

    def join(self, fusion: Fusion, place: int, facts: Facts) -> Fusion | None:
        if fusion.erasing or (values := self.fold(fusion.values)) is None:
            return None
        moves_last = not fusion.ops and values == Values(layout="last")
        return replace(
            fusion, values=values, layout=fusion.layout or ("first" if moves_last else None)
        )


@dataclass(frozen=True)
class ChunkOp(Op, ABC):
    """Works on whole columns, with NumPy. If its field holds images, they are rendered first."""

    @abstractmethod
    def apply(self, chunk: Chunk, rng: ChunkRandom, facts: Facts) -> Chunk:
        """The chunk after this op, with its bad rows failed. Internal."""


Chain = tuple[Op, ...]


@dataclass(frozen=True)
class Branching(Op, ABC):
    """Holds chains of other ops, which each start from the sample as it is at this step."""

    @property
    @abstractmethod
    def chains(self) -> tuple[Chain, ...]:
        """Internal."""

    @property
    def truncates(self) -> bool:
        return any(op.truncates for op in leaves([self]))


def leaves(steps: Iterable[Any]) -> Iterator[Any]:
    """The steps, with the ops inside each `Branching` in its place."""
    for step in steps:
        if isinstance(step, Branching):
            yield from leaves(op for chain in step.chains for op in chain)
        else:
            yield step


def chosen(rng: ChunkRandom, p: float) -> np.ndarray:
    """The samples to which an op with this chance applies."""
    return rng.uniform() < p
