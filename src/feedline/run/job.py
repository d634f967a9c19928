"""The work of one epoch, without the threads: samples in, batches out."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from feedline.converters.base import Converter
from feedline.data import columns
from feedline.data.chunk import Chunk, Misuse, Sample
from feedline.errors import DataError, SampleError, UsageError
from feedline.images.codecs import SeekCache
from feedline.order import randomness
from feedline.order.randomness import Purpose
from feedline.plan import stages
from feedline.plan.context import Cancelled, Context
from feedline.plan.fused import FusedStage
from feedline.plan.plan import Plan
from feedline.plan.schedule import Schedule
from feedline.plan.steps import Batch
from feedline.plan.tables import Table
from feedline.run.collate import collate, spread
from feedline.run.sizing import Sizer
from feedline.run.stats import Recorder

_MOST_ATTEMPTS = 64


class Piece(NamedTuple):
    """The input of one chunk."""

    samples: np.ndarray | Chunk
    """Indices in the table, or samples from a stream."""
    draws: np.ndarray

    def part(self, slots: slice) -> "Piece":
        samples = self.samples
        return Piece(
            samples.take(slots) if isinstance(samples, Chunk) else samples[slots], self.draws[slots]
        )


@dataclass(slots=True)
class Outcome:
    """What one step comes to."""

    value: Any = None
    """`None` if every sample was left out."""
    samples: int = 0
    failures: list[SampleError] = field(default_factory=list)
    """One for each position whose own sample was bad."""
    rejected: list[SampleError] = field(default_factory=list)
    """Substitutes that were bad too."""
    error: BaseException | None = None
    """Ends the epoch."""
    last: bool = False


@dataclass
class Job:
    plan: Plan
    schedule: Schedule
    seed: int
    epoch: int
    on_error: str = "raise"
    fields: tuple[str, ...] | None = None
    converter: Converter = field(default_factory=Converter)
    seek: SeekCache | None = None
    recorder: Recorder = field(default_factory=Recorder)
    stop: threading.Event = field(default_factory=threading.Event)

    def check(self) -> None:
        if self.stop.is_set():
            raise Cancelled

    def context(self, draws: np.ndarray) -> Context:
        return Context(draws, self.stop, self.seek)

    def report(self, context: Context, sizer: Sizer | None = None) -> None:
        self.recorder.add_work(dict(context.seconds), dict(context.counts))
        if sizer:
            # Waiting for a network takes no longer for a large chunk than for a small one.
            counts, reading = context.counts, context.seconds["read"]
            seconds = sum(context.seconds.values()) - (reading if self.plan.base.remote else 0)
            sizer.observe(len(context.draws), seconds, counts["bytes"], counts["encoded"], reading)

    def read(self, piece: Piece, context: Context) -> Chunk:
        context.check()
        if isinstance(piece.samples, Chunk):
            context.counts["bytes"] += sum(map(columns.nbytes, piece.samples.columns.values()))
            return piece.samples
        assert isinstance(self.plan.base, Table)
        return self.plan.base.read(piece.samples, context)

    def transform(self, piece: Piece, steps: Iterable[stages.Stage], context: Context) -> Chunk:
        chunk = stages.run(steps, self.read(piece, context), context)
        self.add_origins(chunk, piece)
        return chunk

    def add_origins(self, chunk: Chunk, piece: Piece) -> None:
        """Makes each failure say where its sample is listed."""
        table = self.plan.base
        if isinstance(table, Table) and not isinstance(piece.samples, Chunk):
            for slot, error in chunk.failures.items():
                if origin := table.origin(int(piece.samples[slot])):
                    reason = f"{error.reason.rstrip('.')} (listed at {origin})."
                    chunk.failures[slot] = type(error)(error.key, reason, error.__cause__)

    def batch(
        self, step: int, chunk: Chunk, context: Context, spare: Callable[[], Piece]
    ) -> Outcome:
        """Applies the error policy to a step's samples, and makes the caller's value of them."""
        outcome = Outcome()
        batch = self.plan.batch
        padded = batch is not None and batch.last == "pad"
        if chunk.failures:
            outcome.failures = [chunk.failures[slot] for slot in sorted(chunk.failures)]
            if self.on_error == "raise" and not isinstance(outcome.failures[0], Misuse):
                outcome.failures = [e for e in outcome.failures if not isinstance(e, Misuse)]
                outcome.error = outcome.failures[0]
                return outcome
            chunk.check(tolerant=True)
            if self.on_error == "replace" and not padded:
                chunk = self._replace(chunk, context, outcome)
                if chunk.failures:
                    return outcome
        outcome.samples = chunk.rows
        if not chunk.rows and not padded and self.schedule.world == 1:
            return outcome
        if batch is None:
            value = {name: stages.owned(column[0]) for name, column in chunk.columns.items()}
        else:
            value = collate(
                chunk if chunk.rows else self._model(spare(), context), batch, self.plan.ragged
            )
            rest = self.plan.batch_stages
            if rest and (early := _before_blanks(rest, padded, chunk.rows)):
                value = self._transform_batch(value, early, step, context)
                rest = [stage for stage in rest if not any(stage is done for done in early)]
            if padded:
                value = _with_valid(value, chunk, batch.size)
            elif not chunk.rows:  # Every rank must take every step, even with nothing in it.
                value = spread(value, np.arange(0), 0)
            if rest:
                value = self._transform_batch(value, rest, step, context)
        if self.fields is not None:
            if missing := [name for name in self.fields if name not in value]:
                raise UsageError(f"fields= names {missing}, but the data has {list(value)}.")
            value = {name: value[name] for name in self.fields}
        outcome.value = self.converter.prepare(value)
        return outcome

    def _replace(self, chunk: Chunk, context: Context, outcome: Outcome) -> Chunk:
        assert self.plan.order
        parts, source = [chunk], np.arange(len(chunk))
        slots = np.array(sorted(chunk.failures))
        for attempt in range(_MOST_ATTEMPTS):
            draws = context.draws[slots]
            piece = Piece(self.plan.order.substitutes(draws, attempt), draws)
            part = self.transform(piece, self.plan.stages, context.part(draws))
            part.check(tolerant=True)
            source[slots] = sum(map(len, parts)) + np.arange(len(slots))
            parts.append(part)
            failed = sorted(part.failures)
            outcome.rejected += [part.failures[slot] for slot in failed]
            if not failed:
                return Chunk.concat(parts).take(source)
            slots = slots[failed]
        error = chunk.failures[int(slots[0])]
        reason = f"{error.reason} {_MOST_ATTEMPTS} samples drawn to replace it were bad too."
        outcome.error = SampleError(error.key, reason, error.__cause__)
        return chunk

    def _model(self, spares: Piece, context: Context) -> Chunk:
        """A good sample, which gives the fields and shapes of a batch that has none."""
        reason = "there are no samples"
        for slot in range(len(spares.draws)):
            piece = spares.part(slice(slot, slot + 1))
            chunk = self.transform(piece, self.plan.stages, context.part(piece.draws))
            if chunk.rows:
                return chunk
            chunk.check(tolerant=True)
            reason = str(chunk.failures[0])
        raise DataError(
            f"A batch has no good sample, and none turned up to give it shape: {reason}"
        )

    def _transform_batch(
        self, batch: Sample, steps: Iterable[stages.Stage], step: int, context: Context
    ) -> Sample:
        keys = batch["key"]
        leader = next((key for row in range(len(keys)) if (key := keys[row])), "an empty batch")
        first = step * self.schedule.stride + self.schedule.rank * self.schedule.size
        draws = randomness.combine(
            randomness.key(self.seed, Purpose.OPS, self.epoch),
            np.arange(first, first + max(1, len(keys))),
        )
        context = context.part(draws)
        for stage in steps:
            if isinstance(stage, stages.FunctionStage):
                with context.timing(stage.name):
                    batch = stage.on_batch(leader, batch, context)
            elif rows := len(stages.column(Chunk({"key": [""]} | batch), stage.target, stage.name)):
                names = batch["key"] if len(batch.get("key", ())) == rows else [leader] * rows
                inner = context.part(np.resize(draws, rows))
                chunk = stages.run([stage], Chunk(batch | {"key": names}), inner)
                chunk.check()
                changed = {n: c for n, c in chunk.columns.items() if c is not batch.get(n)}
                changed = collate(Chunk(changed | {"key": names}), Batch(rows), self.plan.ragged)
                batch = {name: changed.get(name, value) for name, value in batch.items()}
        return batch


def _before_blanks(steps: list[stages.Stage], padded: bool, rows: int) -> list[stages.Stage]:
    """The stages after `batch` that have to run while it holds real samples only.

    A blank cannot be decoded, and a batch without rows would not take an op's shape and dtype.
    """
    ops = list(takewhile(lambda stage: not isinstance(stage, stages.FunctionStage), steps))
    if padded and any(isinstance(stage, FusedStage) and stage.decode for stage in ops):
        return [stage for stage in ops if stage.target != "valid"]
    return [] if padded or rows else ops


def _with_valid(batch: Sample, chunk: Chunk, size: int) -> Sample:
    if "valid" in batch:
        raise UsageError('last="pad" adds the field "valid", but the samples already have one.')
    if chunk.rows == size:
        return batch | {"valid": np.ones(size, bool)}
    slots = chunk.good_slots()
    return spread(batch, slots, size) | {"valid": np.isin(np.arange(size), slots)}
