"""Runs one epoch on a pool, and delivers its steps in order under a bounded prefetch."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from feedline._native.work import Bell
from feedline.converters.base import Converter
from feedline.data.buffers import BufferPool
from feedline.plan.context import Cancelled
from feedline.run.blocks import Block, Crew
from feedline.run.cursors import StreamCursor, TableCursor
from feedline.run.cutting import Cut, cuts
from feedline.run.job import Job, Outcome
from feedline.run.pool import Pool, join, start_thread
from feedline.run.sizing import Sizer
from feedline.run.streams import Chunks, Streamer


class Run:
    """Cuts the epoch into blocks while there is room, which the pool runs and `next` takes.

    Cutting an indexed epoch is a little arithmetic, so the workers do it between chunks. A stream
    may wait for its source or for the workers, so it gets a thread of its own. Blocks that were cut
    ahead are started by the caller, which has the GIL anyway.
    """

    def __init__(
        self, job: Job, pool: Pool, sizer: Sizer, prefetch: int, steps: tuple[int, int | None]
    ) -> None:
        self._job, self._pool, self._prefetch = job, pool, prefetch
        # The garbage collector or a signal handler may call `cancel` while this is held.
        self._lock = threading.RLock()
        self._room = threading.Condition(self._lock)
        self._bell = Bell()
        self._crew = Crew(pool, sizer, self._bell)
        self._turn = threading.Lock()  # The bell wakes one thread, so only one may wait for it.
        self._unstarted: deque[Block] = deque()
        self._blocks: deque[Block] = deque()
        self._outcomes: deque[Outcome] = deque()
        self._fed = self._owed = False
        self.waiting = False
        """Whether `next` can be interrupted now, and called again."""
        self._error: BaseException | None = None
        self.threads: list[threading.Thread] = []
        self._source: Iterator[Cut]
        if job.plan.is_stream:
            chunks = Streamer(job, pool.submit, pool.size).chunks(job.plan.flow, job.epoch)
            self._source = cuts(job, StreamCursor(job, chunks), *steps, sizer, pool.size)
            self.threads.append(start_thread("feeder", partial(self._feed, chunks), pool.memory))
        else:
            self._source = cuts(job, TableCursor(job), *steps, sizer, pool.size)
            pool.submit(self._top_up if sizer.informed else self._probe)

    def next(self) -> Outcome | None:
        """The next step, or `None` at the end of the epoch."""
        with self._turn:
            while True:
                self.waiting = False
                with self._lock:
                    if self._owed:
                        self._refill()
                    if not self._outcomes:
                        self._take()
                    if outcomes := self._outcomes:
                        return outcomes.popleft()
                    if self._job.stop.is_set() or (self._fed and not self._blocks):
                        error = Cancelled() if self._job.stop.is_set() else self._error
                        return Outcome(error=error) if error else None
                self.waiting = True
                self._bell.wait()

    def cancel(self) -> None:
        """Workers drop what is left of the epoch at their next sample or stage."""
        self._job.stop.set()
        with self._lock:
            # New ones, since the code that this interrupts may be in the middle of the old.
            self._unstarted, self._blocks, self._outcomes = deque(), deque(), deque()
            if not self.threads:  # It holds the latest block.
                self._source = iter(())
            self._room.notify_all()
        self._bell.ring()

    def _take(self) -> None:
        """Takes the first block's steps if it is done, and fills the room that this leaves."""
        blocks, taken = self._blocks, self._outcomes
        if not (blocks and (outcomes := blocks[0].outcomes())):
            return
        blocks.popleft()
        taken.extend(outcomes)
        if self.threads:
            self._room.notify()
        elif self._unstarted and len(self._blocks) >= (self._prefetch or 1):
            # The next block may take its buffer as it starts. When the caller comes back it will
            # have let go of its previous batch, whose buffer can then serve.
            self._owed = True
        else:
            self._refill()

    def _refill(self) -> None:
        self._owed = False
        if not self._fed and self._start_blocks():
            self._pool.submit(self._top_up)

    def _has_room(self) -> bool:
        """Whether to start a block: there is too little finished, and too little in flight."""
        finished = steps = width = 0
        for block in self._blocks:
            if finished == steps and block.outcomes():
                finished += len(block.steps)
            steps += len(block.steps)
            width += block.width
        # A few chunks more than threads, so that one slow chunk does not leave the others idle.
        busy = width >= self._pool.size + (self._pool.size // 2 or 1)
        return finished < (self._prefetch or 1) and (not busy or steps < self._prefetch)

    def _probe(self) -> None:
        """Only occupies each thread. The rest is cut afterwards, by what they have measured."""
        with self._lock:
            while not self._fed and self._start_blocks():
                if sum(block.width for block in self._blocks) >= self._pool.size:
                    self._pool.submit(self._top_up)
                    return
                self._cut()

    def _top_up(self) -> None:
        with self._lock:
            while not self._fed and self._start_blocks():
                self._cut()

    def _feed(self, chunks: Chunks) -> None:
        with closing(chunks):
            while not self._fed:
                self._cut()
                with self._lock:
                    while not (self._fed or self._job.stop.is_set() or self._start_blocks()):
                        self._room.wait()

    def _start_blocks(self) -> bool:
        """Starts those that were cut, while there is room. Returns whether room is left."""
        while self._has_room():
            blocks, unstarted = self._blocks, self._unstarted
            if not unstarted:
                return True
            blocks.append(block := unstarted.popleft())
            block.start(self._crew)
        return False

    def _cut(self) -> None:
        cut = None
        try:
            self._job.check()
            cut = next(self._source, None)
        except BaseException as error:
            self._error = None if isinstance(error, Cancelled) else error
        with self._lock:
            if cut is None:
                self._fed = True
                self._bell.ring()
            elif not self._job.stop.is_set():
                self._unstarted.extend(cut.blocks)
                for lot in cut.lots:
                    self._pool.submit(lot.prepare)


class Threads:
    """What a loader's `close` stops. It does not refer to the loader, which can so be dropped."""

    def __init__(self, count: int, converter: Converter, prefetch: int) -> None:
        self.pid = os.getpid()
        self.pool = Pool(count, BufferPool(8 * count + prefetch + 8, converter.allocate))
        self.run: Run | None = None

    def stop_epoch(self) -> None:
        if self.run and self.pid == os.getpid():
            self.run.cancel()
            join(self.run.threads)
        self.run = None

    def close(self) -> None:
        if self.pid == os.getpid():  # A forked child has the locks, but not the threads.
            if self.run:
                self.run.cancel()
            self.pool.shut_down()
            join([*self.pool.threads, *(self.run.threads if self.run else [])])
        self.run = None


def run_step(job: Job, step: int) -> Outcome:
    """One step of an indexed dataset, on the caller's thread."""
    sizer = Sizer()
    (block,) = next(cuts(job, TableCursor(job), step, step + 1, sizer, threads=1)).blocks
    block.run(sizer)
    outcomes = block.outcomes()
    assert outcomes
    return outcomes[0]
