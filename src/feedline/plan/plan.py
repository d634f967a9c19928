"""A dataset's description, and the plan that the executor runs for it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Any, NoReturn

import numpy as np

from feedline.data.fingerprint import digest
from feedline.data.source import Stream
from feedline.ops.base import DecodeOp
from feedline.ops.facts import Facts
from feedline.order.permutation import Order
from feedline.order.steps import Draw, Mix, Repeat, Shuffle, Take
from feedline.plan.function_stage import FunctionStage
from feedline.plan.gather import Gather, part_numbers
from feedline.plan.planner import Planner
from feedline.plan.stages import Stage
from feedline.plan.steps import (
    Batch,
    CacheStream,
    Filter,
    Note,
    Step,
    Transform,
    is_map,
    is_random,
    spell,
)
from feedline.plan.tables import Cached, Mapped, Table


@dataclass(frozen=True)
class Recipe:
    """A base, and the steps on top of it in the order that the user gave them."""

    base: Table | Stream
    steps: tuple[Step, ...] = ()

    @property
    def start(self) -> Facts:
        """What is known before its steps."""
        base = self.base
        return base.facts if isinstance(base, Table | MixedStreams) else Facts.of(base)

    def stream_reason(self) -> str | None:
        """Why there is no length or index, if there is none."""
        if isinstance(self.base, Stream):
            return self.base.reason
        first = next((step for step in self.steps if isinstance(step, Filter)), None)
        return f"{first} makes it a stream" if first else None

    def is_random(self) -> bool:
        return (isinstance(self.base, Table) and self.base.random) or any(
            map(is_random, self.steps)
        )

    def __str__(self) -> str:
        return ".".join([self.base.describe(), *map(spell, self.steps)])


class MixedStreams(Stream):
    """The base of a `mix` that has a stream among its parts. Each part is without end."""

    def __init__(self, parts: Sequence[Recipe], facts: Facts) -> None:
        self.recipes, self.facts, bases = parts, facts, [part.base for part in parts]
        self.reason = next(filter(None, (part.stream_reason() for part in parts)))
        self.classes, self.category_ids = bases[0].classes, bases[0].category_ids
        self.ragged = frozenset().union(*(base.ragged for base in bases))
        self.remote, self.folder = any(base.remote for base in bases), bases[0].folder
        self.repeatable = all(base.repeatable for base in bases if isinstance(base, Stream))

    def read(self, shuffle: Any) -> NoReturn:
        raise AssertionError("the executor runs each part's own plan")

    def count(self, most: int) -> int:
        bases = (part.base for part in self.recipes)
        return sum(len(base) if isinstance(base, Table) else base.count(most) for base in bases)

    def describe(self) -> str:
        return f"[{', '.join(map(str, self.recipes))}]"

    def fingerprint(self) -> str:
        own = ((part.base.fingerprint(), Plan(part).order_fingerprint()) for part in self.recipes)
        return digest("mix", *(each for pair in own for each in pair))

    def content(self) -> str:
        return digest(*(part.base.content() for part in self.recipes))


@dataclass(frozen=True, eq=False)
class Barrier:
    """A step that needs its samples transformed before it can tell what comes next."""

    stages: list[Stage]
    predicate: FunctionStage | None
    """`None` before a cache."""


Flow = Barrier | Shuffle | Repeat | Take | CacheStream


class Plan:
    """Transforms run as late as they can: after the order, and so only on this rank's samples."""

    def __init__(self, recipe: Recipe, is_part: bool = False) -> None:
        """For a part of a `mix`, the flow includes the last transforms."""
        self.recipe = recipe
        self.base = recipe.base
        before = list(takewhile(lambda step: not isinstance(step, Batch), recipe.steps))
        after = recipe.steps[len(before) :]
        self.batch = after[0] if after and isinstance(after[0], Batch) else None
        self.most_steps = min((s.count for s in after if isinstance(s, Take)), default=None)
        self.repeats = any(isinstance(step, Repeat | Mix) for step in before)
        self.mix = next((step for step in before if isinstance(step, Mix)), None)
        recipes = self.base.recipes if isinstance(self.base, MixedStreams) else ()
        self.parts = [Plan(part, is_part=True) for part in recipes]
        self.partitioned = next(
            (step for step in before if isinstance(step, Shuffle) and step.partitions), None
        )
        self.partitions: int | None = self.parts[0].partitions if self.parts else None
        if self.partitioned:
            self.partitions = self.partitioned.partitions
        times = next((step.times for step in before if isinstance(step, Repeat)), 1)
        self.repetitions = None if self.mix else times
        """How often an epoch goes through the data. `None` if it is without end."""

        indexed: list[Step] = []
        self.order: Order | None = None
        """The order of the base, if that is a table."""
        if isinstance(self.base, Table):
            indexed = list(takewhile(lambda step: not isinstance(step, Filter), before))
            self.order = Order(len(self.base), indexed, partial(part_numbers, self.base))
        self.is_stream = recipe.stream_reason() is not None

        planner = Planner(recipe.start)
        self.flow: list[Flow] = []
        """What a stream goes through before it is cut into batches."""
        pending = [step for step in indexed if isinstance(step, Transform)]
        for step in before[len(indexed) :]:
            if isinstance(step, Filter):
                stages = planner.stages(pending)
                self.flow.append(Barrier(stages, FunctionStage(step, planner.place(step))))
                pending = []
            elif isinstance(step, CacheStream):
                self.flow += [Barrier(planner.stages(pending), None), step]
                pending = []
            elif isinstance(step, Transform):
                pending.append(step)
            elif isinstance(step, Shuffle | Repeat | Take):
                self.flow.append(step)
        self.stages = planner.stages(pending)
        if is_part and (self.stages or not self.is_stream):
            self.flow.append(Barrier(self.stages, None))
            self.stages = []
        facts = planner.facts
        self.ragged = self.base.ragged | {"boxes", *facts.having("boxes", "per_box")}
        self.free = frozenset(name for name, role in facts.roles.items() if role is None)
        self.points = frozenset(facts.having("points"))
        padded = self.batch is not None and self.batch.last == "pad"
        planner.facts = replace(facts, batched=True, padded=padded)
        self.batch_stages = planner.stages([s for s in after if isinstance(s, Transform)])
        self.layouts = planner.facts.layouts
        self.decoded = decoded_fields([*inner_steps(self.base), *recipe.steps])
        self.has_functions = bool(self.functions())
        self._ordering = [step for step in before if not is_map(step)]

    def functions(self) -> list[FunctionStage]:
        """Every stage that calls the user's code, in a fixed order."""
        stages: list[Stage | None] = [stage for part in self.parts for stage in part.functions()]
        tables = [self.base] if isinstance(self.base, Table) else []
        for table in tables:
            tables += table.parts
            stages += table.stages if isinstance(table, Mapped) else ()
        for step in self.flow:
            stages += (*step.stages, step.predicate) if isinstance(step, Barrier) else ()
        stages += self.stages + self.batch_stages
        return [stage for stage in stages if isinstance(stage, FunctionStage)]

    def is_endless(self, flow: Sequence[Flow] | None = None) -> bool:
        """Whether samples never stop coming out of the flow, or out of this start of it."""
        endless = self.order.length is None if self.order else bool(self.parts)
        for step in self.flow if flow is None else flow:
            if isinstance(step, Repeat | Take):
                endless = isinstance(step, Repeat) and (endless or step.times is None)
        return endless

    def order_fingerprint(self) -> str:
        """Stored in loader states. Transforms do not count, and neither do functions' names."""
        parts = [*_identities(self._ordering)]
        if self.batch and (grouping := self.batch.grouping):
            parts += [str(grouping), grouping.pools.numbers, str(self.batch.last == "drop")]
        if (
            self.partitioned and self.is_stream and self.repetitions
        ):  # It changes how files are dealt.
            parts.append(str(self.batch is not None and self.batch.last == "drop"))
        return digest(*parts)

    def access(self) -> str:
        """How each source under a shuffle window is read. Stored in loader states, since a stream
        and an indexed copy of it have one fingerprint, and are shuffled differently."""
        if any(isinstance(step, Shuffle) and step.window for step in self._ordering):
            return "stream" if isinstance(self.base, Stream) else "indexed"
        return " ".join(filter(None, (part.access() for part in self.parts)))

    def explain(self) -> str:
        source = self.base.describe()
        if isinstance(self.base, Table):
            source += f": {len(self.base):,} samples"
        else:
            source += f": a stream, as {self.base.reason}"
        if self.base.classes:
            source += f", {len(self.base.classes):,} classes"
        lines = [("source", source)]
        in_flow = sum(not isinstance(s, Barrier) or s.predicate is not None for s in self.flow)
        if indexed := self._ordering[: len(self._ordering) - in_flow]:
            lines.append(("order", " -> ".join(map(str, indexed))))
        for step in self.flow:
            if isinstance(step, Barrier):
                lines += [("stage", stage.explain()) for stage in step.stages]
                lines += [("stream", step.predicate.name)] if step.predicate else []
            else:
                lines.append(("stream", str(step)))
        lines += [("stage", stage.explain()) for stage in self.stages]
        lines.append(("batch", str(self.batch or "none: samples come one by one")))
        lines += [("stage", stage.explain()) for stage in self.batch_stages]
        for own in (*inner_steps(self.base), *self.recipe.steps):
            lines += [("apply", line) for line in own.lines] if isinstance(own, Note) else []
        if self.most_steps is not None:
            lines.append(("steps", f"at most {self.most_steps:,}"))
        if self.is_stream and self.partitions:
            lines.append(("resume", "by replay: each rank reads its own partitions again"))
        elif self.is_stream:
            lines.append(("resume", "by replay: the epoch is read again up to the saved place"))
        elif self.batch and self.batch.grouping:
            lines.append(("resume", "at once, after the epoch's batches are arranged again"))
        else:
            lines.append(("resume", "in constant time"))
        return "\n".join(f"{kind:<8}{text}" for kind, text in lines)


def _identities(steps: Sequence[Step]) -> Iterator[str | np.ndarray]:
    for step in steps:
        if not isinstance(step, CacheStream):
            yield "filter" if isinstance(step, Filter) else str(step)
        if isinstance(step, Draw):
            yield step.cumulative
        if isinstance(step, Mix):
            yield np.array(step.weights)
            yield from (digest(str(size), *_identities(own)) for size, own in step.parts)


def decoded_fields(steps: Iterable[Step]) -> frozenset[str]:
    return frozenset(step.field for step in steps if isinstance(step, DecodeOp))


def inner_steps(table: object) -> Iterator[Step]:
    """Those that `cache`, `concat` and the like have moved into the base."""
    for part in table.parts if isinstance(table, Table) else ():
        yield from inner_steps(part)
    if isinstance(table, Mapped):
        yield from table.steps
    for recipe in table.recipes if isinstance(table, MixedStreams) else ():
        yield from (*inner_steps(recipe.base), *filter(is_map, recipe.steps))
    joined = isinstance(table, Gather) and len(table.parts) > 1
    if joined or isinstance(table, Cached | MixedStreams):
        yield CacheStream()  # These pass on only what a function would get.
