"""A rank's place in a partitioned stream, of which it has only its own samples."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing

import numpy as np

from feedline.data.chunk import Chunk
from feedline.order import randomness
from feedline.order.randomness import Purpose
from feedline.order.steps import Take
from feedline.run.cursors import StreamCursor
from feedline.run.job import Job, Selection
from feedline.run.partitions import Partition, fitted_shares
from feedline.run.pool import Pool
from feedline.run.schedule import count_samples
from feedline.run.streams import Streamer
from feedline.run.turns import in_turns


def own_samples(job: Job, pool: Pool) -> Generator[Chunk, None, None]:
    """The samples at this rank's positions, in order."""
    schedule, partitions, length = job.schedule, job.schedule.partitions, _length(job)
    assert partitions
    offsets = schedule.offsets(partitions.count * partitions.run)
    numbers = np.unique(partitions.at(offsets)).tolist()
    own = None if length is None else schedule.share(length)
    if own == 0 and length:  # All its batches are blank, and need a sample to give them shape.
        numbers, own = [0], partitions.filled(0, length)
    shares = fitted_shares(job) if job.plan.repetitions else None
    flow = [step for step in job.plan.flow if not isinstance(step, Take)]  # `length` has those.
    with ExitStack() as stack:
        streamers = (Streamer(job, pool, Partition(n, len(numbers), shares)) for n in numbers)
        parts = [stack.enter_context(closing(s.chunks(flow, job.epoch))) for s in streamers]
        yield from in_turns(parts, lambda places: places // partitions.run % len(parts), own)


def _length(job: Job) -> int | None:
    """The positions that steps take."""
    length = count_samples(job.plan, job.schedule)
    if length is None or not job.schedule.drop:
        return length
    return length - length % job.schedule.stride


class PartitionCursor:
    """Counts in positions of the global order, as every cursor does."""

    def __init__(self, job: Job, chunks: Iterator[Chunk]) -> None:
        self._own, self._schedule = StreamCursor(job, chunks), job.schedule
        self._key = randomness.key(job.seed, Purpose.OPS, job.epoch)
        self._length, self._position = _length(job), 0

    @property
    def error(self) -> Exception | None:
        return self._own.error

    def ahead(self, least: int) -> int:
        schedule = self._schedule
        left = np.inf if self._length is None else max(0, self._length - self._position)
        wanted = int(min(least, left))
        held = self._own.ahead(needed := schedule.share(wanted))
        whole = held // schedule.size * schedule.stride
        return whole if held < needed else int(min(left, max(wanted, whole)))

    def full(self, steps: int) -> int:
        return steps

    def advance(self, count: int, offsets: np.ndarray) -> Selection:
        samples = self._own.advance(len(offsets), np.arange(len(offsets))).samples
        draws = randomness.combine(self._key, offsets + self._position)
        self._position += count
        return Selection(samples, draws)

    def skip(self, count: int) -> None:
        self._own.skip(self._schedule.share(count))
        self._position += count

    def spares(self) -> Selection:
        return self._own.spares()
