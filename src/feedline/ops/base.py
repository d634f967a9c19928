"""The kinds of op. Each declares what it touches and how it fuses, and the planner decides."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, NoReturn

from feedline.data.chunk import Chunk
from feedline.errors import UsageError
from feedline.images.forms import Layout
from feedline.images.layout import Decoding
from feedline.images.values import Values
from feedline.images.views import Views
from feedline.order.randomness import ChunkRandom

FOLLOWERS = frozenset({"mask", "boxes"})
"""The fields that geometry ops on `image` move too."""


@dataclass(frozen=True)
class Fusion:
    """Ops on one field that are planned together: a decoding, geometry, and then values."""

    field: str
    layout: Layout | None = None
    """The input's layout as far as the steps tell. It decides where the shape does not."""
    written: frozenset[str] = frozenset()
    """The fields that earlier ops have changed."""
    ops: tuple["Op", ...] = ()
    decode: "DecodeOp | None" = None
    geometry: tuple[tuple["GeometryOp", int], ...] = ()
    """With each op's place among the random ones."""
    values: Values = dataclasses.field(default_factory=Values)


@dataclass(frozen=True)
class Op:
    """An op's arguments are public. Its methods are for the planner: see docs/architecture.md."""

    _: KW_ONLY
    field: str = "image"

    random: ClassVar[bool] = False

    @property
    def writes(self) -> frozenset[str]:
        """The fields that it changes. Internal: see docs/architecture.md."""
        return frozenset({self.field})

    @property
    def reads(self) -> frozenset[str]:
        """The fields whose earlier steps it has to wait for. Internal."""
        return self.writes

    @property
    def truncates(self) -> bool:
        """Whether a rounding error in its input can become a whole level. Internal."""
        return False

    def join(self, fusion: Fusion, place: int) -> Fusion | None:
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

    @property
    def doubts_rotation(self) -> bool:
        """Whether a rotated photo that has a mask or boxes is bad. Internal."""
        return False

    def join(self, fusion: Fusion, place: int) -> Fusion | None:
        return None if fusion.ops else replace(fusion, decode=self)


@dataclass(frozen=True)
class GeometryOp(Op, ABC):
    """Changes which pixels are taken from each image. Masks and boxes follow."""

    resamples: ClassVar[bool] = False

    @abstractmethod
    def apply(self, views: Views, rng: ChunkRandom) -> None:
        """Updates `views`. Internal: docs/architecture.md has an example."""

    @property
    def writes(self) -> frozenset[str]:
        return super().writes | (FOLLOWERS if self.field == "image" else set())

    @property
    def reads(self) -> frozenset[str]:
        # Decoding the image checks the size that its mask has at that step.
        return self.writes | ({"image"} if self.field == "mask" else set())

    def join(self, fusion: Fusion, place: int) -> Fusion | None:
        # ChannelsLast before geometry only says how the input is laid out.
        if fusion.values not in (Values(), Values(layout="last")):
            return None
        if self.resamples and any(earlier.resamples for earlier, _ in fusion.geometry):
            return None
        if fusion.values.layout is None and fusion.layout == "first" and fusion.ops:
            return None
        return replace(fusion, geometry=(*fusion.geometry, (self, place)))


@dataclass(frozen=True)
class ValueOp(Op, ABC):
    """Changes how pixels are written."""

    @abstractmethod
    def fold(self, values: Values) -> Values | None:
        """`values` followed by this op, or `None` if one pass cannot do both.

        Internal: docs/architecture.md says how ops are fused.
        """

    def join(self, fusion: Fusion, place: int) -> Fusion | None:
        if (values := self.fold(fusion.values)) is None:
            return None
        moves_last = not fusion.ops and values == Values(layout="last")
        return replace(
            fusion, values=values, layout=fusion.layout or ("first" if moves_last else None)
        )


@dataclass(frozen=True)
class ChunkOp(Op, ABC):
    """Works on whole columns, with NumPy. Images that it reads are rendered first."""

    @abstractmethod
    def apply(self, chunk: Chunk, rng: ChunkRandom) -> Chunk:
        """The chunk after this op, with its bad rows failed. Internal."""
