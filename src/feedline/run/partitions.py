"""Reading one partition of a stream: its own files, or its own stretch of a table."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count

import numpy as np

from feedline.data.chunk import Chunk
from feedline.errors import DataError
from feedline.io.file_stream import FileStream
from feedline.io.interleave import WIDTH, interleave
from feedline.order import randomness
from feedline.order.partitions import Share, deal, deal_to_fit
from feedline.order.randomness import Purpose
from feedline.plan.partitioning import counts_of
from feedline.run.job import Job

_LOST_AT_ONCE = 1024


@dataclass(frozen=True)
class Partition:
    number: int
    alongside: int
    """How many partitions this rank reads. It bounds reading ahead, and never affects a result."""
    shares: Callable[[int], list[list[Share]]] | None = None
    """For a repetition's epoch, the shares of every partition, if they are made to fit."""

    def read(self, job: Job, source: FileStream, epoch: int) -> Generator[Chunk, None, None]:
        """One repetition."""
        total, counts = job.plan.partitions, counts_of(job.plan) if self.shares else ()
        assert total
        key = randomness.key(job.seed, Purpose.SHUFFLE, epoch)
        shares = self.shares(epoch) if self.shares else deal(key, source.file_count, total)
        own = shares[self.number]

        def read(number: int) -> Generator[Chunk, None, None]:
            share = own[number]
            if share.stop is None:
                return source.read_file(share.file)
            return _read_share(source, share.file, share.start, share.stop, counts[share.file])

        # All partitions together mix as many files as a stream without them, or else one each.
        width, spare = -(-WIDTH // total), int(2 * self.alongside <= WIDTH)
        return interleave(len(own), read, np.arange, width=width, spare=spare)

    def stretches(self, job: Job, epoch: int) -> Iterator[range]:
        """Its positions in the order of a table: in each repetition, another stretch of that."""
        order, total = job.plan.order, job.plan.partitions
        assert order and total
        for repetition in count() if order.length is None else range(1):
            key = randomness.key(job.seed, Purpose.PARTITION, epoch, repetition)
            place = repetition * total + int(randomness.permutation(key, total)[self.number])
            yield range(place * order.period // total, (place + 1) * order.period // total)


def fitted_shares(job: Job) -> Callable[[int], list[list[Share]]]:
    """For a stream that ends when its files do. One deal serves all partitions of a rank."""
    return lru_cache(2)(partial(_fitted, job))


def _fitted(job: Job, epoch: int) -> list[list[Share]]:
    counts, repetitions, schedule = counts_of(job.plan), job.plan.repetitions, job.schedule
    assert schedule.partitions and repetitions
    size, numbers = sum(counts), np.arange(schedule.partitions.count)
    # What last="drop" leaves out may lie anywhere, so files of about equal length stay whole.
    end = repetitions * size - (repetitions * size % schedule.stride if schedule.drop else 0)
    first, last = (min(end, (epoch % repetitions + i) * size) for i in range(2))
    needs = schedule.partitions.filled(numbers, last) - schedule.partitions.filled(numbers, first)
    return deal_to_fit(randomness.key(job.seed, Purpose.SHUFFLE, epoch), counts, needs.tolist())


def _read_share(
    source: FileStream, file: int, start: int, stop: int, total: int
) -> Generator[Chunk, None, None]:
    """Exactly these samples of a file that should have `total`: other ranks count on that.

    Where damage ends the file early, each sample that is lost fails as the damaged one did.
    """
    seen, last = 0, None
    with closing(source.read_file(file)) as chunks:
        for chunk in filter(len, chunks):
            own = chunk.take(slice(max(0, start - seen), stop - seen))
            seen, last = seen + len(chunk), chunk.failures.get(len(chunk) - 1)
            # Before the last samples go, since nobody may ask for more after those.
            if seen > total or (seen == stop == total and any(map(len, chunks))):
                raise _miscounted(source.path(file), "more", total)
            yield own
            if seen >= stop:
                return
    for first in range(max(seen, start), stop, _LOST_AT_ONCE):
        if last is None:
            raise _miscounted(source.path(file), f"{seen:,}", total)
        yield Chunk({"key": []}, dict.fromkeys(range(min(_LOST_AT_ONCE, stop - first)), last))


def _miscounted(path: str, found: str, total: int) -> DataError:
    return DataError(
        f"{path} should hold {total:,} samples, but has {found}, so the partitions would not end "
        "together. If you gave counts=, correct it: it lists the files in the source's order."
    )
