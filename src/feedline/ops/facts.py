"""What the steps so far say about the fields. The planner hands it from op to op."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from feedline.data.source import Source
from feedline.images.forms import Layout

Role = Literal["image", "mask", "depth", "boxes", "points", "per_box", "matrix"] | None

USUAL_ROLES: Mapping[str, str | None] = {"mask": "mask", "boxes": "boxes"}
"""These fields have their roles without `link`, and a sample need not have them."""


@dataclass(frozen=True)
class Facts:
    roles: Mapping[str, str | None] = field(default_factory=lambda: USUAL_ROLES)
    """How fields follow `image`."""
    upright: bool = False
    """Whether the source says that masks and boxes were drawn on the upright photo."""
    moved: bool = False
    """Whether a geometry op has moved the image and its followers."""
    drawn: bool = False
    """Whether one has moved them at random."""
    decoded: frozenset[str] = frozenset()
    apart: frozenset[str] = frozenset()
    """Fields that have geometry ops of their own."""
    layouts: Mapping[str, Layout] = field(default_factory=dict)
    batched: bool = False
    padded: bool = False
    """Whether rows may be blanks, which `valid` marks."""
    one_hot: frozenset[str] = frozenset()
    """Fields whose last axis runs over classes, and so not over boxes."""

    @classmethod
    def of(cls, source: Source) -> "Facts":
        return cls({**USUAL_ROLES, **source.roles}, source.upright)

    @classmethod
    def common(cls, parts: Sequence["Facts"]) -> "Facts":
        """Of datasets that are joined. A role that one of them states holds for all."""
        stated = {
            n: r for part in parts for n, r in part.roles.items() if USUAL_ROLES.get(n, "") != r
        }
        return cls(
            {**USUAL_ROLES, **stated},
            all(part.upright for part in parts),
            all(part.moved for part in parts),
            any(part.drawn for part in parts),
            frozenset(),
            frozenset().union(*(part.apart for part in parts)),
            one_hot=frozenset().union(*(part.one_hot for part in parts)),
        )

    @property
    def followers(self) -> list[str]:
        """The fields that geometry ops move."""
        return [name for name, role in self.roles.items() if role not in (None, "per_box")]

    @property
    def strays(self) -> frozenset[str]:
        """The fields that hold pictures, but have no role. Ops keep their order around them."""
        return (self.decoded | self.apart) - self.roles.keys() - {"image"}

    def having(self, *roles: str) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]
