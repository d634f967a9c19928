"""The work of one epoch, without the threads: samples are read, planned and rendered."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from feedline.converters.base import Converter
from feedline.data.buffers import Meter, OverLimit
from feedline.data.chunk import Chunk, MixedFields
from feedline.data.columns import Rows
from feedline.images.codecs import SeekIndex
from feedline.images.files import Changed
from feedline.order.grouping import Grouped
from feedline.order.opening import Opening
from feedline.order.permutation import Order
from feedline.plan import stages
from feedline.plan.context import Context, Processes
from feedline.plan.plan import Plan
from feedline.plan.stages import Stage
from feedline.plan.tables import Table
from feedline.run.schedule import Schedule, order_of
from feedline.run.sizing import PLANNING_LIMIT
from feedline.run.stats import Recorder

_REPLANS = 3  # Of a file that changes between its header and its pixels.

Destinations = Callable[[int, str, tuple[int, ...], np.dtype], np.ndarray]
"""A `stages.Destination` for the samples from some slot on."""


@dataclass(slots=True)
class Selection:
    """Samples that are still to be read."""

    samples: np.ndarray | Chunk
    """Indices in the table, or samples from a stream."""
    draws: np.ndarray
    """The random key of each."""

    def __len__(self) -> int:
        return len(self.draws)

    def __getitem__(self, slots: Rows) -> "Selection":
        samples = self.samples
        part = samples.take(slots) if isinstance(samples, Chunk) else samples[slots]
        return Selection(part, self.draws[slots])

    def frozen(self) -> "Selection":
        """A copy to keep."""
        samples = self.samples
        return Selection(samples.frozen() if isinstance(samples, Chunk) else samples, self.draws)


@dataclass(slots=True)
class Planned:
    """Samples that have been through all stages before the first that needs pixels."""

    selection: Selection
    chunk: Chunk
    stages: Sequence[Stage]
    rest: Sequence[Stage]
    """Those of `stages` that are left."""

    def __len__(self) -> int:
        return len(self.selection)

    def __getitem__(self, slots: slice) -> "Planned":
        return Planned(self.selection[slots], self.chunk.take(slots), self.stages, self.rest)


@dataclass
class Job:
    plan: Plan
    schedule: Schedule
    seed: int
    epoch: int
    on_error: str = "raise"
    fields: tuple[str, ...] | None = None
    converter: Converter = field(default_factory=Converter)
    seek: SeekIndex | None = None
    processes: Processes | None = None
    recorder: Recorder = field(default_factory=Recorder)
    opening: Opening | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        # Another machine may have the data under its own current folder.
        self._folder = folder if os.path.isdir(folder := self.plan.base.folder) else ""

    @cached_property
    def order(self) -> Order | Grouped:
        return order_of(self.plan, self.schedule)

    def context(self) -> Context:
        shared = self._folder, self.stop, self.seek, self.processes
        return Context(*shared, epoch=self.epoch, decoded=self.plan.decoded)

    def prepare(
        self, selection: Selection, steps: Sequence[Stage], context: Context
    ) -> tuple[Planned, int]:
        """Reads and plans as many of the first samples as fit one chunk. Also gives their bytes."""
        while True:
            context.check()
            try:
                with Meter(PLANNING_LIMIT if len(selection) > 1 else math.inf) as meter:
                    chunk = self._read(selection, context)
                    chunk, rest = stages.plan(steps, chunk, selection.draws, context)
                return Planned(selection, chunk, steps, rest), meter.used
            except (OverLimit, MixedFields):
                if len(selection) < 2:
                    raise
            selection = selection[: len(selection) // 2]

    def render(
        self,
        planned: Planned,
        context: Context,
        destinations: Destinations | None = None,
        first: int = 0,
        replans: int = _REPLANS,
    ) -> Iterator[Chunk]:
        """The finished samples, in parts that are bounded in bytes. `first` is the slot by which
        `destinations` knows the first of them."""
        start, selection = 0, planned.selection
        for chunk in stages.transform(planned.rest, planned.chunk, selection.draws, context):
            to = partial(destinations, first + start) if destinations else None
            chunk = stages.render(chunk, context, to)
            if chunk.failures:
                own = selection[start : start + len(chunk)]
                chunk = self._settle(chunk, own, planned.stages, context, replans)
            start += len(chunk)
            yield chunk
            del chunk  # Before the next part takes its own memory.

    def chunks(
        self,
        selection: Selection,
        steps: Sequence[Stage],
        context: Context,
        replans: int = _REPLANS,
    ) -> Iterator[Chunk]:
        """`prepare` and `render`, on one thread."""
        while len(selection):
            planned, _ = self.prepare(selection, steps, context)
            yield from self.render(planned, context, replans=replans)
            selection = selection[len(planned) :]

    def _read(self, selection: Selection, context: Context) -> Chunk:
        if isinstance(selection.samples, Chunk):
            return selection.samples
        if not len(selection):
            return Chunk({"key": []})
        assert isinstance(self.plan.base, Table)
        return self.plan.base.read(selection.samples, selection.draws, context)

    def _settle(
        self,
        chunk: Chunk,
        selection: Selection,
        steps: Sequence[Stage],
        context: Context,
        left: int,
    ) -> Chunk:
        """Plans changed files again, and makes each failure say where its sample is listed."""
        failures, table = dict(chunk.failures), self.plan.base
        if isinstance(table, Table) and not isinstance(selection.samples, Chunk):
            for slot, error in failures.items():
                if origin := table.origin(int(selection.samples[slot])):
                    reason = f"{error.reason.rstrip('.')} (listed at {origin})."
                    failures[slot] = type(error)(error.key, reason, error.__cause__)
        chunk = Chunk(chunk.columns, failures)
        changed = sorted(s for s, error in failures.items() if isinstance(error.__cause__, Changed))
        if not (changed and left):
            return chunk
        slots = np.array(changed)
        return chunk.patched(slots, [*self.chunks(selection[slots], steps, context, left - 1)])
