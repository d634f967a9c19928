"""A place in the global order of an epoch, and the cutting of what follows it into steps."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from feedline.data.chunk import Chunk
from feedline.order import randomness
from feedline.order.grouping import Grouped
from feedline.order.randomness import Purpose
from feedline.run.batches import Batches
from feedline.run.job import Job, Selection
from feedline.run.sizing import Sizer

_SPARES, _SPARE_BYTES = 64, 16 << 20


class Cursor(Protocol):
    @property
    def error(self) -> Exception | None:
        """What ended the samples early. It is raised after the whole batches before it."""

    def ahead(self, least: int) -> int | None:
        """How many samples are at hand: at least `least` unless the epoch ends; `None` for any."""

    def full(self, steps: int) -> int:
        """How many of the next steps come before one that `batch(by=)` leaves short."""

    def advance(self, count: int, offsets: np.ndarray) -> Selection:
        """Moves on by `count` samples, and gives those of them at `offsets`."""

    def skip(self, count: int) -> None: ...

    def spares(self) -> Selection:
        """Some samples that are the same wherever the epoch was resumed."""


class TableCursor:
    error: Exception | None = None

    def __init__(self, job: Job) -> None:
        self._job, self._order, self._position = job, job.order, 0

    def ahead(self, least: int) -> int | None:
        return None if self._order.length is None else max(0, self._order.length - self._position)

    def full(self, steps: int) -> int:
        if not isinstance(self._order, Grouped):
            return steps
        ends = self._position + np.arange(1, steps + 1) * self._job.schedule.stride - 1
        short = self._order.sources(self._job.seed, self._job.epoch, ends) < 0
        return int(short.argmax()) if short.any() else steps

    def advance(self, count: int, offsets: np.ndarray) -> Selection:
        positions = offsets + self._position
        self._position += count
        if (partitions := self._job.schedule.partitions) and (order := self._job.plan.order):
            positions = partitions.in_stretches(positions, order.period)
        return Selection(*self._order.locate(self._job.seed, self._job.epoch, positions))

    def skip(self, count: int) -> None:
        self._position += count

    def spares(self) -> Selection:
        draws = np.arange(_SPARES, dtype=np.uint64)
        assert self._job.plan.order
        return Selection(self._job.plan.order.choose(randomness.chances(draws, 0)), draws)


class StreamCursor:
    def __init__(self, job: Job, chunks: Iterator[Chunk]) -> None:
        self._chunks = chunks
        self._key = randomness.key(job.seed, Purpose.OPS, job.epoch)
        self._held = self._spares = Chunk({"key": []})
        self._start = self._position = 0
        batch = job.plan.batch
        self._needs_spares = batch is not None and (batch.last == "pad" or job.schedule.world > 1)
        self.error: Exception | None = None

    def ahead(self, least: int) -> int:
        parts, count = [], len(self._held) - self._start
        seen = sum(self._held.slot_bytes()) if self._needs_spares else 0
        try:
            # Spares must not depend on where the first chunk ends.
            while count < least or (self._needs_spares and count < _SPARES and seen < _SPARE_BYTES):
                if (chunk := next(self._chunks, None)) is None:
                    break
                parts.append(chunk)
                count += len(chunk)
                seen += chunk.slot_bytes().sum() if self._needs_spares else 0
        except Exception as error:
            self.error = error
        if parts:
            rest = self._held.take(slice(self._start, None))
            self._held, self._start = Chunk.concat([rest, *parts]), 0
            if self._needs_spares and self._held.rows:
                self._needs_spares = False
                good = self._held.good_slots()[:_SPARES]
                fitting = self._held.slot_bytes()[good].cumsum().searchsorted(_SPARE_BYTES) + 1
                self._spares = self._held.take(good[:fitting]).frozen()
        return count

    def full(self, steps: int) -> int:
        return steps

    def advance(self, count: int, offsets: np.ndarray) -> Selection:
        samples = self._held.take(offsets + self._start)
        draws = randomness.combine(self._key, offsets + self._position)
        self._start += count
        self._position += count
        return Selection(samples, draws)

    def skip(self, count: int) -> None:
        while count and (passed := min(count, self.ahead(1))):
            self._start += passed
            self._position += passed
            count -= passed

    def spares(self) -> Selection:
        return Selection(self._spares, np.arange(len(self._spares), dtype=np.uint64))


def cut(
    job: Job, cursor: Cursor, step: int, stop: int | None, sizer: Sizer
) -> Iterator[tuple[Batches, Selection]]:
    """This rank's samples from `step` to the end of the epoch, or to `stop` if that comes first,
    in runs of steps that suit one planning task."""
    schedule, stride = job.schedule, job.schedule.stride
    cursor.skip(step * stride)
    while step != stop:
        # Looking one step ahead shows whether this is the last, which a saved state has to know.
        least = stride + (stride if schedule.drop else 1)
        ahead = cursor.ahead(stride if step + 1 == stop else least)
        to_end = np.inf if stop is None else stop - step
        at_hand = to_end
        if ahead is not None and cursor.error:
            at_hand = min(to_end, ahead // stride)
        elif ahead is not None and (ahead < least or not job.plan.is_stream):
            at_hand = to_end = min(to_end, schedule.steps(ahead))
        elif ahead is not None:
            at_hand = min(to_end, (ahead - least) // stride + 1)
        if at_hand <= 0:
            break
        left = to_end * schedule.size
        count = int(min(at_hand, max(1, sizer.wanted(left) // schedule.size)))
        if ahead is not None and count * stride > ahead:  # A short last step comes on its own.
            count = max(1, count - 1)
        count = max(1, cursor.full(count))  # So does any other.
        samples = count * stride if ahead is None else min(count * stride, ahead)
        selection = cursor.advance(samples, schedule.offsets(samples))
        batches = Batches(job, step, selection, cursor.spares)
        batches.last, batches.left = count == to_end, left
        step += count
        yield batches, selection
        del batches, selection
    if cursor.error and step != stop:
        raise cursor.error
