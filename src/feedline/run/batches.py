"""From finished samples to the caller's batches: the error policy, collation and later stages."""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Chunk, Misuse, Sample
from feedline.data.ownership import owned, shared
from feedline.errors import DataError, SampleError, UsageError
from feedline.order import randomness
from feedline.order.randomness import Purpose
from feedline.plan import stages
from feedline.plan.context import Context
from feedline.plan.function_stage import FunctionStage
from feedline.plan.steps import Batch
from feedline.run.collate import collate, spread, with_valid
from feedline.run.job import Job, Selection

_MOST_ATTEMPTS = 64


@dataclass(slots=True)
class Outcome:
    """What one step comes to."""

    value: Any = None
    """`None` if every sample was left out."""
    samples: int = 0
    columns: Collection[str] = ()
    """The fields of its samples, and their `keys`."""
    keys: Any = ()
    failures: list[SampleError] = field(default_factory=list)
    """One for each position whose own sample was bad."""
    rejected: list[SampleError] = field(default_factory=list)
    """Substitutes that were bad too."""
    error: BaseException | None = None
    """Ends the epoch."""
    last: bool = False


class Batches:
    """Whole steps from `first` on, or a short last one. Their samples come in parts, from any
    thread, and whoever adds the last part of a step makes its batch."""

    def __init__(
        self, job: Job, first: int, selection: Selection, spares: Callable[[], Selection]
    ) -> None:
        self._job, self._draws, self._spares = job, selection.draws, spares
        self._indices = None if isinstance(selection.samples, Chunk) else selection.samples
        self.first = first
        self.size = max(1, min(job.schedule.size, len(selection)))
        """The slots in a step."""
        self.last = False
        """Whether the epoch ends with these."""
        self.left: float = np.inf
        """This rank's samples from the first of these to the end of the epoch, if that is known."""
        self._lock = threading.Lock()
        self._parts: dict[int, dict[int, Chunk]] = {}
        """By step and first slot, of the steps that are not whole yet."""
        self._arrays: dict[int, dict[str, np.ndarray]] = {}
        """By step and field, the batch's array that its parts are rendered into."""

    def step_of(self, slot: int) -> int:
        return self.first + slot // self.size

    def destination(
        self, slot: int, name: str, shape: tuple[int, ...], dtype: np.dtype
    ) -> np.ndarray:
        """A part of a step is rendered straight into its rows of the batch."""
        step, row = divmod(slot, self.size)
        if shape[0] < self.size and row + shape[0] <= self.size:
            with self._lock:
                arrays = self._arrays.setdefault(step, {})
                if name not in arrays:
                    with buffers.Meter():  # It is not all this part's.
                        arrays[name] = buffers.for_batch((self.size, *shape[1:]), dtype)
            rows = arrays[name][row : row + shape[0]]
            if (rows.shape, rows.dtype) == (shape, dtype):
                buffers.charge(rows.nbytes)
                return rows
        return buffers.for_batch(shape, dtype)

    def add(self, start: int, chunk: Chunk, context: Context) -> tuple[int, list[Outcome]]:
        """The outcomes that these slots complete, and the step of the first."""
        size, stop = self.size, start + len(chunk)
        first = 0
        outcomes: list[Outcome] = []
        for low in range(start - start % size, max(stop, 1), size):
            slots = slice(max(low - start, 0), low + size - start)
            part = chunk if len(chunk) <= slots.stop and not slots.start else chunk.take(slots)
            try:
                context.check()
                whole = part if len(part) in (0, size) else self._gather(max(low, start), part)
                if whole is None:
                    continue
                outcome = self._outcome(low, whole, context)
            except Exception as error:
                outcome = Outcome(error=error)
            outcome.last = self.last and low + size >= len(self._draws)
            first = first if outcomes else self.step_of(low)
            outcomes.append(outcome)
            if outcome.error:
                break
        return first, outcomes

    def _gather(self, slot: int, part: Chunk) -> Chunk | None:
        """The whole step, once this is the last of its parts."""
        step = slot // self.size
        with self._lock:
            parts = self._parts.setdefault(step, {})
            parts[slot % self.size] = part
            if sum(map(len, parts.values())) < self.size:
                return None
            del self._parts[step]
            arrays = self._arrays.pop(step, {})
        whole = {
            name: array
            for name, array in arrays.items()
            if all(_lies_at(c.columns.get(name), array[i : i + len(c)]) for i, c in parts.items())
        }
        blank: dict[str, Any] = dict.fromkeys(whole, [])  # noqa: RUF024
        return Chunk.concat([parts[i].replacing(blank) for i in sorted(parts)]).replacing(whole)

    def _outcome(self, slot: int, chunk: Chunk, context: Context) -> Outcome:
        """Applies the error policy to a step's samples, and makes the caller's value of them."""
        job, outcome = self._job, Outcome()
        batch = job.plan.batch
        padded = batch is not None and batch.last == "pad"
        if chunk.failures:
            outcome.failures = [chunk.failures[slot] for slot in sorted(chunk.failures)]
            if job.on_error == "raise" and not isinstance(outcome.failures[0], Misuse):
                outcome.failures = [e for e in outcome.failures if not isinstance(e, Misuse)]
                outcome.error = outcome.failures[0]
                return outcome
            chunk.check(tolerant=True)
            if job.on_error == "replace" and not padded:
                chunk = self._replace(chunk, slot, context, outcome)
                if chunk.failures:
                    return outcome
        if rows := chunk.rows:
            outcome.samples, outcome.keys = rows, chunk.columns["key"]
            outcome.columns = frozenset(chunk.columns)
        elif not padded and job.schedule.world == 1:
            return outcome
        if batch is None:
            value = {name: owned(column[0]) for name, column in chunk.columns.items()}
        else:
            value = collate(chunk if rows else self._model(context), batch, job.plan)
            step, rest = self.step_of(slot), job.plan.batch_stages
            if rest and (early := _before_blanks(rest, padded, rows)):
                value = self._transform(value, early, step, context)
                rest = [stage for stage in rest if stage not in early]
            if padded:
                value = with_valid(value, chunk, batch.size)
            elif not rows:  # Every rank must take every step, even with nothing in it.
                value = spread(value, np.arange(0), 0)
            if rest:
                value = self._transform(value, rest, step, context)
        if job.fields is not None:
            if missing := [name for name in job.fields if name not in value]:
                raise UsageError(f"fields= names {missing}, but the data has {list(value)}.")
            value = {name: value[name] for name in job.fields}
        outcome.value = job.converter.prepare(value)
        return outcome

    def _replace(self, chunk: Chunk, first: int, context: Context, outcome: Outcome) -> Chunk:
        assert self._indices is not None
        job, own = self._job, chunk.failures
        indices, draws = self._indices[first : first + len(chunk)], self._draws[first:]
        used = set(indices.tolist())
        for attempt in range(_MOST_ATTEMPTS):
            slots = np.array(sorted(chunk.failures))
            chosen = job.order.substitutes(indices[slots], draws[slots], attempt, used)
            others = Selection(chosen, draws[slots])
            chunk = chunk.patched(slots, [*job.chunks(others, job.plan.stages, context)])
            chunk.check(tolerant=True)
            outcome.rejected += [chunk.failures[slot] for slot in sorted(chunk.failures)]
            if not chunk.failures:
                return chunk
        error = own[min(chunk.failures)]
        reason = f"{error.reason} {_MOST_ATTEMPTS} samples drawn to replace it were bad too."
        outcome.error = SampleError(error.key, reason, error.__cause__)
        return chunk

    def _model(self, context: Context) -> Chunk:
        """A good sample, which gives the fields and shapes of a batch that has none."""
        job, spares, reason = self._job, self._spares(), "there are no samples"
        for slot in range(len(spares)):
            (chunk,) = job.chunks(spares[slot : slot + 1], job.plan.stages, context)
            if chunk.rows:
                return chunk
            chunk.check(tolerant=True)
            reason = str(chunk.failures[0])
        raise DataError(
            f"A batch has no good sample, and none turned up to give it shape: {reason}"
        )

    def _transform(
        self, batch: Sample, steps: Iterable[stages.Stage], step: int, context: Context
    ) -> Sample:
        job, keys = self._job, batch["key"]
        leader = next((key for row in range(len(keys)) if (key := keys[row])), "an empty batch")
        first = step * job.schedule.stride + job.schedule.rank * job.schedule.size
        positions = np.arange(first, first + max(1, len(keys)))
        draws = randomness.combine(randomness.key(job.seed, Purpose.OPS, job.epoch), positions)
        kept: set[str] = set()
        for stage in steps:
            if isinstance(stage, FunctionStage):
                with context.timing(stage.name):
                    batch = stage.on_batch(leader, batch, draws, context)
                kept = set(batch)  # The function may keep these, so no op may change them in place.
            elif rows := len(stages.column(Chunk({"key": [""]} | batch), stage.field, stage.name)):
                names = batch["key"] if len(batch.get("key", ())) == rows else [leader] * rows
                given = batch | {name: shared(batch[name]) for name in kept} | {"key": names}
                chunk = stages.apply(stage, Chunk(given), np.resize(draws, rows), context)
                (chunk := stages.render(chunk, context, _into_batch)).check()
                changed = {n: c for n, c in chunk.columns.items() if c is not given.get(n)}
                changed = collate(Chunk(changed | {"key": names}), Batch(rows), job.plan)
                del changed["key"]
                batch = {n: v for n, v in batch.items() if n in chunk.columns} | changed
                kept &= batch.keys() - changed.keys()
        return batch


def _into_batch(name: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return buffers.for_batch(shape, dtype)


def _lies_at(column: Any, rows: np.ndarray) -> bool:
    return isinstance(column, np.ndarray) and column.__array_interface__ == rows.__array_interface__


def _before_blanks(steps: Sequence[stages.Stage], padded: bool, rows: int) -> list[stages.Stage]:
    """The stages after `batch` that have to run while it holds real samples only.

    A blank cannot be decoded, and a batch without rows would not take an op's shape and dtype.
    """
    ops = list(takewhile(lambda stage: stage.writes is not None, steps))
    if padded and any(stage.decodes for stage in ops):
        return [stage for stage in ops if stage.field != "valid"]
    return [] if padded or rows else ops
