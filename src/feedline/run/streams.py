"""The order of a stream: generators of chunks, whose results never depend on where chunks end."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.source import Stream
from feedline.errors import DataError, SampleError
from feedline.order import randomness
from feedline.order.randomness import Purpose
from feedline.order.steps import Repeat, Shuffle, Take
from feedline.plan import stages
from feedline.plan.context import Context
from feedline.plan.plan import Barrier, Flow
from feedline.plan.steps import CacheStream
from feedline.run.failures import PATIENCE
from feedline.run.job import Job, Piece
from feedline.run.sizing import Sizer

Chunks = Generator[Chunk, None, None]


@dataclass
class Streamer:
    job: Job
    submit: Callable[[Callable[[], None]], None]
    width: int
    """How many chunks a barrier keeps in flight."""
    lap: int | None = None
    """The samples in one lap of a `repeat()` without end, once that is known."""

    def chunks(self, flow: Sequence[Flow], epoch: int, mix_files: bool = False) -> Chunks:
        """What comes out of the last step of `flow`."""
        if not flow:
            return self._source(epoch, mix_files)
        *before, step = flow
        if isinstance(step, Barrier):
            return self._barrier(step, before, epoch, mix_files)
        if isinstance(step, Shuffle):
            assert step.window
            return self._shuffle(self.chunks(before, epoch, mix_files=True), step.window, epoch)
        if isinstance(step, Repeat):
            return self._repeat(step, before, epoch)
        # What these two keep must not depend on a later shuffle, so files stay in stored order.
        if isinstance(step, Take):
            return _take(self.chunks(before, epoch), step.count)
        return _cache(step, self.chunks(before, epoch))

    def _source(self, epoch: int, mix_files: bool) -> Chunks:
        source = self.job.plan.base
        assert isinstance(source, Stream)
        key = randomness.key(self.job.seed, Purpose.SHUFFLE, epoch)
        with closing(
            source.read(partial(randomness.permutation, key) if mix_files else None)
        ) as it:
            while True:
                context = self.job.context(key)
                context.check()
                with context.timing("read"):
                    chunk = next(it, None)
                self.job.report(context)
                if chunk is None:
                    return
                yield chunk

    def _pieces(
        self, before: Sequence[Flow], epoch: int, mix_files: bool, sizer: Sizer
    ) -> Generator[Piece, None, None]:
        order, position = self.job.plan.order, 0
        if order and not before:
            while order.length is None or position < order.length:
                end = position + sizer.size
                end = end if order.length is None else min(end, order.length)
                yield Piece(*order.locate(self.job.seed, epoch, np.arange(position, end)))
                position = end
            return
        key = randomness.key(self.job.seed, Purpose.OPS, epoch)
        with closing(self.chunks(before, epoch, mix_files)) as chunks:
            for chunk in chunks:
                start = 0
                while start < len(chunk):
                    slots = np.arange(start, min(start + sizer.size, len(chunk)))
                    yield Piece(chunk.take(slots), randomness.combine(key, slots + position))
                    start += len(slots)
                position += len(chunk)

    def _barrier(
        self, step: Barrier, before: Sequence[Flow], epoch: int, mix_files: bool
    ) -> Chunks:
        """Runs the stages and the predicate on the workers, and yields the results in order."""
        sizer = Sizer(self.width)
        waiting: deque[tuple[int, Future[Chunk]]] = deque()
        dropped = 0
        barren = self.job.plan.is_endless(before)  # Until a sample is kept.

        def work(piece: Piece, result: Future[Chunk]) -> None:
            try:
                context = self.job.context(piece.draws)
                chunk = _filter(step, self.job.transform(piece, step.stages, context), context)
                self.job.report(context, sizer)
                result.set_result(chunk)
            except BaseException as error:
                result.set_exception(error)

        with closing(self._pieces(before, epoch, mix_files, sizer)) as pieces:
            while True:
                self.job.check()
                try:
                    piece = next(pieces, None)
                except Exception as error:  # It takes its turn after the samples before it.
                    waiting.append((0, Future()))
                    waiting[-1][1].set_exception(error)
                    break
                if piece is None:
                    break
                waiting.append((len(piece.draws), Future()))
                self.submit(partial(work, piece, waiting[-1][1]))
                while waiting and (len(waiting) > self.width or waiting[0][1].done()):
                    size, future = waiting.popleft()
                    if len(chunk := self._result(future)):
                        barren = False
                        yield chunk
                    elif barren:
                        self._require_hope(step, dropped := dropped + size)
        while waiting:
            yield self._result(waiting.popleft()[1])

    def _require_hope(self, step: Barrier, dropped: int) -> None:
        """Ends a filter on data without end that has kept nothing of its first laps."""
        order = self.job.plan.order
        lap = order.lap if order and order.length is None else self.lap
        if step.predicate and lap and dropped > max(2 * lap, PATIENCE):
            raise DataError(
                f"{self.job.plan.recipe} would never yield: {step.predicate.name} keeps no sample."
            )

    def _result(self, future: Future[Chunk]) -> Chunk:
        """A task that was queued after the pool shut down never runs, so this cannot just wait."""
        while not future.done():
            self.job.check()
            wait([future], timeout=0.1)
        return future.result()

    def _shuffle(self, chunks: Chunks, window: int, epoch: int) -> Chunks:
        """Fills the window, lets a random half of it go, and fills it again."""
        keys = (randomness.key(self.job.seed, Purpose.WINDOW, epoch, turn) for turn in count())
        leaving = (window + 1) // 2
        held: list[Chunk] = []
        room = window
        with closing(chunks):
            for chunk in chunks:
                start = 0
                while len(chunk) - start >= room:
                    full = Chunk.concat([*held, chunk.take(slice(start, start + room))])
                    order = randomness.permutation(next(keys), window)
                    yield full.take(order[:leaving])
                    held, start, room = [full.take(order[leaving:])], start + room, leaving
                held.append(chunk.take(slice(start, None)))
                room -= len(chunk) - start
        if held:
            rest = Chunk.concat(held)
            yield rest.take(randomness.permutation(next(keys), len(rest)))

    def _repeat(self, step: Repeat, before: Sequence[Flow], epoch: int) -> Chunks:
        laps: Iterator[int] = count() if step.times is None else iter(range(step.times))
        for lap in laps:
            samples = 0
            with closing(self.chunks(before, step.epoch(epoch, lap))) as chunks:
                for chunk in chunks:
                    samples += len(chunk)
                    yield chunk
            self.lap = samples
            if not samples and step.times is None:
                raise DataError(f"repeat() would never yield: {self.job.plan.recipe} is empty.")


def _filter(step: Barrier, chunk: Chunk, context: Context) -> Chunk:
    """Failed samples pass, so that they are reported."""
    if step.predicate is None or not chunk.rows:
        return chunk
    with context.timing(step.predicate.name):
        verdicts = step.predicate.results(chunk, context, step.predicate.verdict)
    errors = {row: v for row, v in enumerate(verdicts) if isinstance(v, SampleError)}
    keep = np.ones(len(chunk), bool)
    keep[chunk.good_slots()] = [bool(verdict) for verdict in verdicts]
    kept = chunk.fail(errors).take(np.flatnonzero(keep))
    # Rows may be views of the whole chunk's memory, which a few survivors must not keep alive.
    return stages.frozen_chunk(kept) if 2 * kept.rows < chunk.rows else kept


def _take(chunks: Chunks, left: int) -> Chunks:
    with closing(chunks):
        while left > 0 and (chunk := next(chunks, None)) is not None:
            yield chunk.take(slice(left))
            left -= len(chunk)


def _cache(step: CacheStream, chunks: Chunks) -> Chunks:
    if step.chunks is not None:
        yield from step.chunks
        return
    kept = []
    with closing(chunks):
        for chunk in chunks:
            kept.append(stages.frozen_chunk(chunk))
            yield kept[-1]
    step.chunks = kept
