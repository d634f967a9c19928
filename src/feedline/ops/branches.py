"""Ops that hold chains of other ops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from feedline import arguments
from feedline.errors import UsageError
from feedline.ops.base import Branching, Chain, GeometryOp, Op, ValueOp, ViewOp, leaves
from feedline.ops.facts import Facts
from feedline.ops.links import Link


@dataclass(frozen=True, init=False)
class RandomChoice(Branching):
    """Applies one of its options to each sample, or after `batch` to each batch.

    An option is an op or a list of ops, which may be empty. `weights` has the odds of each.
    `field` takes the place of `image` in all of them.

    Example:
        >>> crops.map(fl.RandomChoice(fl.Grayscale(), fl.Solarize(), fl.GaussianBlur()))
    """

    options: tuple[Chain, ...]
    weights: tuple[float, ...]
    random = True

    def __init__(
        self,
        *options: Op | Sequence[Op],
        weights: Sequence[float] | None = None,
        field: str = "image",
    ) -> None:
        if len(options) < 2:
            raise UsageError(
                "RandomChoice takes two or more options, one by one: RandomChoice(a, b), or "
                "RandomChoice(*ops)."
            )
        odds = arguments.numbers("weights", [1] * len(options) if weights is None else weights)
        if len(odds) != len(options) or min(odds) < 0 or not any(odds):
            raise UsageError(
                f"weights needs a number for each of the {len(options)} options, none negative "
                f"and not all 0, but is {weights!r}."
            )
        chains = tuple(_chain("RandomChoice", option) for option in options)
        if field != "image":
            chains = tuple(tuple(on_field(field, op) for op in chain) for chain in chains)
        fields = [op.field for chain in chains for op in chain]
        self._set(options=chains, weights=odds, field=fields[0] if fields else field)

    @property
    def chains(self) -> tuple[Chain, ...]:
        return self.options

    def writes(self, facts: Facts) -> frozenset[str]:
        return frozenset().union(*(op.writes(facts) for op in leaves([self])))

    def reads(self, facts: Facts) -> frozenset[str]:
        own = (op.reads(facts) for op in leaves([self]))
        return frozenset().union(*own, facts.strays if self._moves else ())

    def after(self, facts: Facts) -> Facts:
        for op in leaves([self]):
            facts = op.after(facts)
        return replace(facts, drawn=facts.drawn or self._moves)

    @property
    def _moves(self) -> bool:
        return any(isinstance(op, GeometryOp) and op.field == "image" for op in leaves([self]))

    def __str__(self) -> str:
        options = [str(chain[0]) if len(chain) == 1 else _spell(chain) for chain in self.options]
        odds = [f"weights={self.weights}"] * (len(set(self.weights)) > 1)
        return f"RandomChoice({', '.join(options + odds)})"


@dataclass(frozen=True, init=False)
class MultiView(Branching):
    """Makes several views of each photo, which is decoded once. They take the place of `image`.

    Each keyword but `field`, which names the photo, is a new field.
    A list of ops gives one view. A list of such lists gives a view
    for each, stacked on a new first axis. Every view has its own random draws.

    Example:
        >>> view = [fl.RandomResizedCrop(224), fl.RandomFlip(), fl.ColorJitter(0.8, 0.8, 0.8, 0.2)]
        >>> photos.map(fl.Decode(), fl.MultiView(views=[view] * 2))
    """

    views: tuple[tuple[str, tuple[Chain, ...]], ...]
    stacked: frozenset[str]

    def __init__(
        self, *, field: str = "image", **fields: Sequence[Op] | Sequence[Sequence[Op]]
    ) -> None:
        views, stacked = {}, set()
        for name, given in fields.items():
            if isinstance(given, list | tuple) and any(isinstance(v, list | tuple) for v in given):
                stacked.add(name)
            chains: Any = given if name in stacked else [given]
            views[name] = tuple(_chain("MultiView", chain) for chain in chains)
        if not views or "key" in views:
            raise UsageError("MultiView needs new fields, as in MultiView(views=[ops, ops]).")
        self._set(views=tuple(views.items()), stacked=frozenset(stacked), field=field)
        for op in leaves([self]):
            if not isinstance(op, ViewOp | ValueOp) or op.field != "image":
                raise UsageError(
                    f'A view is made of geometry, colour and value ops on "image". Move {op} out '
                    "of MultiView."
                )

    @property
    def chains(self) -> tuple[Chain, ...]:
        return tuple(chain for _, chains in self.views for chain in chains)

    @property
    def random(self) -> bool:
        return any(op.random for chain in self.chains for op in chain)

    def writes(self, facts: Facts) -> frozenset[str]:
        return frozenset({self.field, *dict(self.views)})

    def reads(self, facts: Facts) -> frozenset[str]:
        return self.writes(facts).union(facts.followers)

    def __str__(self) -> str:
        def spell(name: str, chains: tuple[Chain, ...]) -> str:
            if name not in self.stacked:
                return _spell(chains[0])
            runs = [(chain, len(list(same))) for chain, same in groupby(chains)]
            return " + ".join(f"[{_spell(c)}]" + f" * {count}" * (count > 1) for c, count in runs)

        parts = [f"{name}={spell(name, chains)}" for name, chains in self.views]
        return (
            f"MultiView({', '.join(parts + [f'field={self.field!r}'] * (self.field != 'image'))})"
        )


def _chain(owner: str, given: Any) -> Chain:
    chain = tuple(given) if isinstance(given, list | tuple) else (given,)
    for op in chain:
        if not isinstance(op, Op) or isinstance(op, Link | MultiView):
            raise UsageError(
                f"{owner} takes Feedline's ops and lists of them, not {op!r:.80}. A function "
                "goes into map() by itself."
            )
    return chain


def on_field(field: str, op: Op) -> Op:
    """The op, with that field in place of `image`."""
    if isinstance(op, RandomChoice):
        return RandomChoice(*op.options, weights=op.weights, field=field)
    return replace(op, field=field) if op.field == "image" else op


def _spell(chain: Chain) -> str:
    return f"[{', '.join(map(str, chain))}]"
