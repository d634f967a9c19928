"""Runs one epoch on a pool, as planning and rendering tasks, and delivers its steps in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

import numpy as np

from feedline.converters.base import Converter
from feedline.data.buffers import BufferPool, Meter
from feedline.data.chunk import Chunk, drop_frames
from feedline.errors import FeedlineError
from feedline.plan.context import Cancelled, Context
from feedline.plan.stages import fitting
from feedline.run.batches import Batches, Outcome
from feedline.run.cursors import Cursor, StreamCursor, TableCursor, cut
from feedline.run.job import Job, Planned, Selection
from feedline.run.partition_cursor import PartitionCursor, own_samples
from feedline.run.pool import Pool, join
from feedline.run.sizing import PLANNING, RENDERING, Sizer, extent
from feedline.run.streams import Streamer

if TYPE_CHECKING:
    from feedline.run.processes.pool import Processes

Task = Callable[[], None]

# How long the threads may stay inside the functions of an epoch that is over, at least.
_STUCK_SECONDS = 5.0
_STUCK_SAMPLES = 10


class Workers:
    """What a loader's `close` stops. It does not refer to the loader, which can so be dropped."""

    def __init__(self, count: int, converter: Converter, prefetch: int) -> None:
        self._pid = os.getpid()
        self.processes: Processes | None = None
        self.planning, self.rendering = Sizer(PLANNING, count), Sizer(RENDERING, count)
        self.run: Run | None = None
        memory = BufferPool(8 * count + prefetch + 8, converter.batch_memory)
        self.pool = Pool("worker", count, memory)

    def stop_epoch(self, *more: Pool) -> None:
        run, self.run = self.run, None
        if self._pid == os.getpid():  # A forked child has the locks, but not the threads.
            if run:
                run.cancel()
            if more and self.processes:  # First, since threads may be waiting for them.
                self.processes.close()
            for pool in more:
                pool.shut_down()
                pool.memory.close()
            join([*more, *(run.feeders if run else ())])

    def close(self) -> None:
        self.stop_epoch(self.pool)


@dataclass(slots=True, eq=False)
class _Range:
    """Slots of some batches that no rendering task has taken yet."""

    batches: Batches
    selection: Selection
    start: int = 0
    taken: bool = False
    """By a planning task."""
    planned: Planned | None = None
    ends: np.ndarray | None = None
    """The running sum of the planned samples' bytes."""
    rendered: int = 0
    """How many of them rendering tasks have taken."""


class Run:
    """Whenever a thread is free, it gets the earliest planned samples to render if the caller has
    room for them, and otherwise the next samples to plan. Each task is sized only then, from the
    latest measurements. Rendering starts in order, so the step that the caller waits for never
    waits for room."""

    def __init__(self, job: Job, workers: Workers, prefetch: int, start: int) -> None:
        self._job, self._pool, self._prefetch = job, workers.pool, prefetch
        self._planning, self._rendering = workers.planning, workers.rendering
        # A few tasks more than threads, so that a slow one does not leave the others idle.
        self._depth = self._pool.size + (self._pool.size // 2 or 1)
        # The garbage collector or a signal handler may call `cancel` while this is held.
        self._lock = threading.RLock()
        self._ranges: deque[_Range] = deque()
        self._started: deque[int] = deque()
        """The last step of each rendering task, until the caller has taken that."""
        self._ready: dict[int, tuple[list[Outcome], Task | None]] = {}
        """By first step, finished ones, and the rest of their task if that was too large."""
        self._outcomes: deque[Outcome] = deque()
        self._step = self._cut_step = start
        """The first step that the caller has not taken, and the first that is not cut."""
        self._busy = 0
        self._cutting = self._begun = False
        self._wake: SimpleQueue[None] = SimpleQueue()
        self._turn = threading.Lock()  # Only one caller is woken, so only one may wait.
        self.waiting = False
        """Whether `next` can be interrupted now, and called again."""
        self.feeders: list[Pool] = []
        """A stream may wait for its source or for the workers, so it is cut on its own thread."""
        workers.run = self
        cursor: Cursor
        if not job.plan.is_stream:
            cursor = TableCursor(job)
        elif job.plan.partitions:
            self._chunks = own_samples(job, self._pool)
            cursor = PartitionCursor(job, self._chunks)
        else:
            self._chunks = Streamer(job, self._pool).chunks(job.plan.flow, job.epoch)
            cursor = StreamCursor(job, self._chunks)
        if job.plan.is_stream:
            self.feeders.append(Pool("feeder", 1, self._pool.memory))
        self._cuts: Iterator[tuple[Batches, Selection]] | None
        self._cuts = cut(job, cursor, start, job.plan.most_steps, self._planning)
        self._pool.submit(self._dispatch)

    def next(self) -> Outcome | None:
        """The next step, or `None` at the end of the epoch."""
        with self._turn:
            while True:
                self.waiting = False
                if outcomes := self._outcomes:
                    return outcomes.popleft()
                with self._lock:
                    if self._take():
                        continue
                    ended = self._cuts is None and self._step == self._cut_step
                    if self._job.stop.is_set():  # Only now, or `cancel` could look like the end.
                        return Outcome(error=Cancelled())
                    if ended:
                        return None
                    self.waiting = True
                if not self._wait():
                    return Outcome(error=FeedlineError(_stuck(self._pool.size)))

    def cancel(self) -> None:
        """Workers drop what is left of the epoch at their next sample or stage."""
        self._job.stop.set()
        with self._lock:
            # New ones, since the code that this interrupts may be in the middle of the old.
            self._ranges, self._ready, self._outcomes, self._cuts = deque(), {}, deque(), None
        for feeder in self.feeders:
            feeder.submit(self._chunks.close)
            feeder.shut_down()
        self._wake.put(None)

    def _take(self) -> bool:
        """Takes the next steps if they are done, and has the room that this leaves filled."""
        outcomes, rest = self._ready.pop(self._step, ((), None))
        self._outcomes.extend(outcomes)
        self._step += len(outcomes)
        if rest:
            self._start(rest)
        elif outcomes and self._busy < self._pool.size:
            self._pool.submit(self._dispatch)
        return bool(outcomes)

    def _wait(self) -> bool:
        """False if no thread comes back from the user's function in an earlier epoch."""
        patience = max(_STUCK_SECONDS, _STUCK_SAMPLES * self._rendering.seconds)
        try:
            self._wake.get(timeout=patience if self._job.plan.has_functions else None)
        except Empty:
            return self._begun
        return True

    def _dispatch(self, ended: int = 0) -> None:
        with self._lock:
            self._begun, self._busy, ranges = True, self._busy - ended, self._ranges
            while self._busy < self._pool.size and not self._job.stop.is_set():
                if not (task := self._rendering_task(ranges) or self._planning_task(ranges)):
                    break
                self._start(task)
            lacking = len(ranges) < self._depth and (not ranges or ranges[-1].taken)
            if lacking and self._cuts and not self._cutting:
                self._cutting = True
                (self.feeders or [self._pool])[0].submit(partial(self._cut, self._cuts))

    def _start(self, task: Task) -> None:
        self._busy += 1
        self._pool.submit(task)

    def _cut(self, cuts: Iterator[tuple[Batches, Selection]]) -> None:
        try:
            following = next(cuts, None)
        except BaseException as error:
            following = None
            self._fail(self._cut_step, error)
        with self._lock:
            self._cutting = False
            if following is None:
                self._cuts = None
                self._wake.put(None)
            elif self._cuts:
                batches, selection = following
                self._ranges.append(_Range(batches, selection))
                self._cut_step = batches.step_of(max(0, len(selection) - 1)) + 1
                self._dispatch()

    def _planning_task(self, ranges: deque[_Range]) -> Task | None:
        place = next((i for i, each in enumerate(ranges) if not each.taken), self._depth)
        if place >= self._depth:
            return None
        own = ranges[place]
        start, stop = own.start, own.start + len(own.selection)
        wanted = self._planning.wanted(own.batches.left - start)
        self._split(ranges, own, extent(start, stop, wanted, own.batches.size) - start)
        own.taken = True
        return partial(self._plan, ranges, own)

    def _split(self, ranges: deque[_Range], own: _Range, count: int) -> None:
        if count < len(own.selection):
            rest = _Range(own.batches, own.selection[count:], own.start + count)
            ranges.insert(ranges.index(own) + 1, rest)
            own.selection = own.selection[:count]

    def _plan(self, ranges: deque[_Range], own: _Range) -> None:
        job, context = self._job, self._job.context()
        try:
            planned, held = job.prepare(own.selection, job.plan.stages, context)
            own.ends = planned.chunk.slot_bytes().cumsum()
            # Waiting for a network takes no longer for many samples than for few.
            waited = context.seconds["read"] if job.plan.base.remote else 0
            self._planning.observe(len(planned), sum(context.seconds.values()) - waited, held)
            job.recorder.add_work(context.seconds, context.counts)
            with self._lock:
                self._split(ranges, own, len(planned))
                own.planned = planned
        except BaseException as error:
            self._fail(own.batches.step_of(own.start), error)
        self._dispatch(ended=1)

    def _rendering_task(self, ranges: deque[_Range]) -> Task | None:
        if not ranges or (own := ranges[0]).planned is None or own.ends is None:
            return None
        batches, done = own.batches, own.rendered
        start = own.start + done
        if start % batches.size == 0 and not self._has_room(batches.step_of(start)):
            return None
        wanted = min(self._rendering.wanted(batches.left - start), fitting(own.ends, done) - done)
        stop = extent(start, own.start + len(own.planned), wanted, batches.size)
        own.rendered = stop - own.start
        if own.rendered == len(own.planned):
            ranges.popleft()
        self._started.append(batches.step_of(max(start, stop - 1)))
        return partial(self._begin, batches, start, own.planned, slice(done, own.rendered))

    def _has_room(self, step: int) -> bool:
        """Whether to begin this step: too little is finished, and too little is in flight."""
        while self._started and self._started[0] < self._step:
            self._started.popleft()
        finished = self._step
        while finished - self._step < self._prefetch or finished == self._step:
            if (ready := self._ready.get(finished)) is None:
                return len(self._started) < self._depth or step - self._step < self._prefetch
            finished += len(ready[0])
        return False

    def _begin(self, batches: Batches, start: int, planned: Planned, slots: slice) -> None:
        context = self._job.context()
        chunks = self._job.render(planned[slots], context, batches.destination, start)
        self._render(batches, chunks, context, start, start + slots.stop - slots.start)

    def _render(
        self, batches: Batches, chunks: Iterator[Chunk], context: Context, start: int, stop: int
    ) -> None:
        """Samples that turn out large come in parts, and each part waits for the caller."""
        try:
            while True:
                with Meter() as meter:
                    chunk = next(chunks)
                    with context.timing("batch"):
                        step, outcomes = batches.add(start, chunk, context)
                self._rendering.observe(len(chunk), sum(context.seconds.values()), meter.used)
                self._job.recorder.add_work(*context.drain())
                start += len(chunk)
                del chunk
                if outcomes or start == stop:
                    break
            if outcomes:
                rest = partial(self._render, batches, chunks, context, start, stop)
                self._publish(step, outcomes, rest if start < stop else None)
        except BaseException as error:
            self._fail(batches.step_of(start), error)
        self._dispatch(ended=1)

    def _fail(self, step: int, error: BaseException) -> None:
        with self._lock:
            self._cut_step = max(self._cut_step, step + 1)
            self._publish(step, [Outcome(error=error)], None)

    def _publish(self, step: int, outcomes: list[Outcome], rest: Task | None) -> None:
        with self._lock:
            if self._job.stop.is_set():  # Nobody will look at this error, so it must hold nothing.
                drop_frames(outcomes[-1].error)
                return
            self._ready.setdefault(step, (outcomes, None if outcomes[-1].error else rest))
            if self.waiting and step == self._step:
                self._wake.put(None)


def _stuck(threads: int) -> str:
    return (
        f"This epoch cannot start: the loader's {threads} thread(s) have not come back from your "
        "function since an earlier epoch was left. Does it wait for something that never comes? "
        "Iterating again starts new threads."
    )


def run_step(job: Job, step: int) -> Outcome:
    """One step of an indexed dataset, on the caller's thread."""
    batches, selection = next(cut(job, TableCursor(job), step, step + 1, Sizer(PLANNING)))
    chunk = Chunk.concat([*job.chunks(selection, job.plan.stages, context := job.context())])
    return batches.add(0, chunk, context)[1][0]
