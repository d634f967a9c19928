"""The order of a stream: generators of chunks, whose results never depend on where chunks end."""

import sys
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

import numpy as np

from feedline.data.buffers import Meter
from feedline.data.chunk import Chunk, other_fields
from feedline.data.source import Stream
from feedline.errors import DataError, SampleError
from feedline.io.file_stream import FileStream
from feedline.order import interleaving, randomness
from feedline.order.randomness import Purpose
from feedline.order.steps import Repeat, Shuffle, Take
from feedline.plan.context import Context
from feedline.plan.plan import Barrier, Flow
from feedline.plan.steps import CacheStream
from feedline.run.failures import PATIENCE
from feedline.run.job import Job, Selection
from feedline.run.partitions import Partition
from feedline.run.pool import Pool
from feedline.run.sizing import RENDERING, Sizer
from feedline.run.turns import in_turns

Chunks = Generator[Chunk, None, None]
Retries = dict[SampleError, tuple[Barrier, Selection]]
"""For each failure, the barrier at which it came about and the sample that went in."""

# How many repetitions may lack a good sample. A partition's may all lie in a few bad files.
_REPETITIONS, _REPETITIONS_OF_A_PARTITION = 2, 32


@dataclass
class Streamer:
    job: Job
    pool: Pool
    partition: Partition | None = None
    period: int | None = None
    """The samples in one repetition of a `repeat()` without end, once that is known."""
    retries: Retries = field(default_factory=dict)
    """Of the failures that are on their way to a cache."""

    def chunks(self, flow: Sequence[Flow], epoch: int, shuffle_files: bool = False) -> Chunks:
        """What comes out of the last step of `flow`."""
        if not flow:
            return self._mixed(epoch) if self.job.plan.parts else self._source(epoch, shuffle_files)
        *before, step = flow
        if isinstance(step, Barrier):
            return self._barrier(step, before, epoch, shuffle_files)
        if isinstance(step, Shuffle):
            return self._shuffle(
                self.chunks(before, epoch, shuffle_files=True), step.own_window, epoch
            )
        if isinstance(step, Repeat):
            return self._repeat(step, before, epoch)
        # What these two keep must not depend on a later shuffle, so files stay in stored order.
        if isinstance(step, Take):
            return _take(self.chunks(before, epoch), step.count)
        return self._cache(step, before, epoch)

    def _key(self, purpose: Purpose, *counters: int) -> np.ndarray:
        key = randomness.key(self.job.seed, purpose, *counters)
        return randomness.branch(key, -1 - self.partition.number) if self.partition else key

    @property
    def _hopeless_repetitions(self) -> int:
        return _REPETITIONS_OF_A_PARTITION if self.partition else _REPETITIONS

    def _source(self, epoch: int, shuffle_files: bool) -> Chunks:
        source = self.job.plan.base
        assert isinstance(source, Stream)
        if self.partition:
            assert isinstance(source, FileStream)
            chunks = self.partition.read(self.job, source, epoch)
        else:
            key = self._key(Purpose.SHUFFLE, epoch)
            chunks = source.read(partial(randomness.permutation, key) if shuffle_files else None)
        with closing(chunks) as it:
            while True:
                context = self.job.context()
                context.check()
                with context.timing("read"):
                    chunk = next(it, None)
                self.job.recorder.add_work(context.seconds, context.counts)
                if chunk is None:
                    return
                if self.job.opening:
                    self.job.opening.see(chunk, source.describe())
                yield chunk

    def _mixed(self, epoch: int) -> Chunks:
        job, parts = self.job, []
        assert job.plan.mix
        # Partitions start at other turns, or a small batch would come from one part alone.
        weights, first = job.plan.mix.weights, self.partition.number if self.partition else 0
        with ExitStack() as stack:
            for number, plan in enumerate(job.plan.parts):
                seed = interleaving.seed_of(job.seed, number)
                inner = replace(job, plan=plan, seed=seed, opening=None)
                own = Streamer(inner, self.pool, self.partition)
                parts.append(stack.enter_context(closing(own.chunks(plan.flow, epoch))))
            turns = in_turns(parts, lambda at: interleaving.interleave(weights, at + first)[0])
            for chunk in turns:
                if job.opening:
                    job.opening.see(chunk, job.plan.base.describe())
                yield chunk

    def _selections(
        self, before: Sequence[Flow], epoch: int, shuffle_files: bool, sizer: Sizer
    ) -> Generator[Selection, None, None]:
        order, position = self.job.plan.order, 0
        if order and not before:
            whole = range(sys.maxsize if order.length is None else order.length)
            for left in self.partition.stretches(self.job, epoch) if self.partition else [whole]:
                while own := left[: sizer.size]:
                    positions, left = np.arange(own.start, own.stop), left[len(own) :]
                    yield Selection(*order.locate(self.job.seed, epoch, positions))
            return
        key = self._key(Purpose.OPS, epoch)
        with closing(self.chunks(before, epoch, shuffle_files)) as chunks:
            for chunk in chunks:
                start = 0
                while start < len(chunk):
                    slots = np.arange(start, min(start + sizer.size, len(chunk)))
                    yield Selection(chunk.take(slots), randomness.combine(key, slots + position))
                    start += len(slots)
                position += len(chunk)

    def _barrier(
        self, step: Barrier, before: Sequence[Flow], epoch: int, shuffle_files: bool
    ) -> Chunks:
        """Runs the stages and the predicate on the workers, and yields the results in order."""
        sizer, first = Sizer(RENDERING, self.pool.size), None
        dropped, barren = 0, self.job.plan.is_endless(before)  # Until a sample is kept.
        for samples, chunk in self._in_order(
            step, self._selections(before, epoch, shuffle_files, sizer), sizer
        ):
            if chunk.rows:
                barren, fields = False, chunk.columns.keys()
                first = first or (chunk.columns["key"][0], set(fields))
                if fields != first[1]:
                    raise other_fields(*first, chunk.columns["key"][0], fields)
            elif barren:
                self._require_hope(step, dropped := dropped + samples - len(chunk))
            if len(chunk):
                yield chunk

    def _in_order(
        self, step: Barrier, selections: Generator[Selection, None, None], sizer: Sizer
    ) -> Iterator[tuple[int, Chunk]]:
        """Keeps a task in flight for each thread. One whose samples turn out large gives them in
        parts, and makes the next only when its turn has come."""

        def work(parts: Iterator[tuple[int, Chunk]], context: Context, result: Future) -> None:
            try:
                with Meter() as meter:
                    samples, chunk = next(parts)
                sizer.observe(samples, sum(context.seconds.values()), meter.used)
                self.job.recorder.add_work(*context.drain())
                result.set_result((samples, chunk))
            except BaseException as error:
                result.set_exception(error)

        def submit(left: int, parts: Iterator, context: Context) -> tuple:
            result: Future = Future()
            self.pool.submit(partial(work, parts, context, result))
            return result, left, parts, context

        waiting: deque[tuple] = deque()
        failure, more = None, True
        depth = -(-self.pool.size // (self.partition.alongside if self.partition else 1))
        with closing(selections):
            while more or waiting:
                if waiting and (not more or len(waiting) > depth or waiting[0][0].done()):
                    result, left, *task = waiting.popleft()
                    samples, chunk = self._result(result)
                    if samples < left:
                        waiting.appendleft(submit(left - samples, *task))
                    yield samples, chunk
                    continue
                try:
                    selection = next(selections)
                except Exception as error:  # It takes its turn after the samples before it.
                    failure, more = error, False
                    continue
                (context := self.job.context()).check()
                waiting.append(
                    submit(len(selection), self._pass(step, selection, context), context)
                )
        if failure and not isinstance(failure, StopIteration):
            raise failure

    def _pass(
        self, step: Barrier, selection: Selection, context: Context
    ) -> Iterator[tuple[int, Chunk]]:
        """In parts, how many samples went in and what came out. Failed ones pass."""
        flow = self.job.plan.flow
        cached = any(isinstance(later, CacheStream) for later in flow[flow.index(step) :])
        earlier = (
            selection.samples.failures.values() if isinstance(selection.samples, Chunk) else ()
        )
        for chunk in self.job.chunks(selection, step.stages, context):
            own, selection = selection[: len(chunk)], selection[len(chunk) :]
            kept = None
            if step.predicate and chunk.rows:
                with context.timing(step.predicate.name):
                    chunk, kept = step.predicate.judge(chunk, own.draws, context)
            for slot, error in chunk.failures.items() if cached else ():
                if error not in earlier:
                    self.retries[error] = step, own[np.array([slot])].frozen()
            if kept is not None:
                rows, chunk = chunk.rows, chunk.take(kept)
                # Rows may be views of the whole part's memory, which a few must not keep alive.
                chunk = chunk.frozen() if 2 * chunk.rows < rows else chunk
            yield len(own), chunk

    def _cache(self, step: CacheStream, before: Sequence[Flow], epoch: int) -> Chunks:
        """A sample that failed in a transform is tried again in each pass, as on a table."""
        if step.kept is None:
            kept = []
            with closing(self.chunks(before, epoch)) as chunks:
                for chunk in chunks:
                    kept.append(self._to_keep(chunk))
                    yield kept[-1][0]
            step.kept = kept
            return
        barriers = [earlier for earlier in before if isinstance(earlier, Barrier)]
        for i, (chunk, retries) in enumerate(step.kept):
            if retries:
                step.kept[i] = self._to_keep(self._retry(chunk, retries, barriers))
            yield step.kept[i][0]

    def _to_keep(self, chunk: Chunk) -> tuple[Chunk, dict[int, tuple[int, Selection]]]:
        barriers = [step for step in self.job.plan.flow if isinstance(step, Barrier)]
        found = {s: self.retries.get(error) for s, error in chunk.failures.items()}
        return chunk.frozen(), {s: (barriers.index(r[0]), r[1]) for s, r in found.items() if r}

    def _retry(
        self, chunk: Chunk, retries: dict[int, tuple[int, Selection]], barriers: Sequence[Barrier]
    ) -> Chunk:
        parts, start = [], 0
        for slot, (first, selection) in sorted(retries.items()):
            for barrier in barriers[first:]:
                sample = Chunk.concat(
                    [c for _, c in self._pass(barrier, selection, self.job.context())]
                )
                selection = Selection(sample, selection.draws[: len(sample)])
            parts += [chunk.take(slice(start, slot)), sample]
            start = slot + 1
        return Chunk.concat([*parts, chunk.take(slice(start, None))])

    def _require_hope(self, step: Barrier, dropped: int) -> None:
        """Ends a filter on data without end that has kept nothing of its first repetitions."""
        order = self.job.plan.order
        period = order.period if order and order.length is None else self.period
        if (
            step.predicate
            and period
            and dropped > max(self._hopeless_repetitions * period, PATIENCE)
        ):
            raise DataError(
                f"{self.job.plan.recipe} would never yield: {step.predicate.name} keeps no sample."
            )

    def _result(self, future: Future) -> tuple[int, Chunk]:
        """A task that was queued after the pool shut down never runs, so this cannot just wait."""
        while not future.done():
            self.job.context().check()
            wait([future], timeout=0.1)
        return future.result()

    def _shuffle(self, chunks: Chunks, window: int, epoch: int) -> Chunks:
        """Fills the window, lets a random half of it go, and fills it again."""
        keys = (self._key(Purpose.WINDOW, epoch, turn) for turn in count())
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
        repetitions: Iterator[int] = count() if step.times is None else iter(range(step.times))
        barren = 0  # Repetitions in a row without a good sample.
        for repetition in repetitions:
            samples, barren, failure = 0, barren + 1, None
            with closing(self.chunks(before, step.epoch(epoch, repetition))) as chunks:
                for chunk in chunks:
                    samples, barren = samples + len(chunk), 0 if chunk.rows else barren
                    failure = failure or next(iter(chunk.failures.values()), None)
                    yield chunk
            self.period = samples
            is_empty = not samples and not self.partition
            if step.times is None and (is_empty or barren >= self._hopeless_repetitions):
                why = f"has no good sample. {failure}" if failure else "is empty."
                raise DataError(f"repeat() would never yield: {self.job.plan.recipe} {why}")


def _take(chunks: Chunks, left: int) -> Chunks:
    with closing(chunks):
        while left > 0 and (chunk := next(chunks, None)) is not None:
            yield chunk.take(slice(left))
            left -= len(chunk)
