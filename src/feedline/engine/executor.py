"""Runs one epoch on a pool, and delivers its steps in order under a bounded prefetch."""

import threading
from collections import deque
from contextlib import ExitStack, closing
from functools import partial

from feedline.engine.blocks import Block, Cursor, StreamCursor, TableCursor, blocks
from feedline.engine.context import Cancelled
from feedline.engine.job import Job, Outcome
from feedline.engine.pool import Pool, start_thread
from feedline.engine.sizing import Sizer
from feedline.engine.streams import Streamer


class Run:
    """A feeder thread cuts the epoch into blocks, the pool runs them, and `next` takes them."""

    def __init__(
        self, job: Job, pool: Pool, sizer: Sizer, prefetch: int, steps: tuple[int, int | None]
    ) -> None:
        self._job, self._pool, self._sizer, self._prefetch = job, pool, sizer, prefetch
        lock = threading.RLock()  # The garbage collector may call `cancel` while this is held.
        self._room, self._ready = threading.Condition(lock), threading.Condition(lock)
        self._blocks: deque[Block] = deque()
        self._outcomes: deque[Outcome] = deque()
        self._fed = False
        self._error: BaseException | None = None
        self.feeder = start_thread("feeder", partial(self._feed, *steps), pool.memory)

    def next(self) -> Outcome | None:
        """The next step, or `None` at the end of the epoch."""
        if not self._outcomes:
            with self._ready:
                while not self._blocks or self._blocks[0].outcomes is None:
                    if self._job.stop.is_set():
                        return Outcome(error=Cancelled())
                    if self._fed and not self._blocks:
                        return Outcome(error=self._error) if self._error else None
                    self._ready.wait()
                self._outcomes.extend(self._blocks.popleft().outcomes or ())
                self._room.notify()
        return self._outcomes.popleft()

    def cancel(self) -> None:
        """Workers drop what is left of the epoch at their next sample or stage."""
        self._job.stop.set()
        with self._ready:
            self._blocks.clear()
            self._outcomes.clear()
            self._room.notify_all()
            self._ready.notify_all()

    def _has_room(self) -> bool:
        """Whether to start a block: there is too little finished, or too little in flight."""
        finished = 0
        for block in self._blocks:
            if block.outcomes is None:
                break
            finished += len(block.steps)
        if finished >= max(1, self._prefetch):
            return False
        threads = self._pool.size
        # A few chunks more than threads, so that one slow chunk does not leave the others idle.
        busy = sum(block.parts for block in self._blocks) >= threads + max(1, threads // 2)
        return not busy or sum(len(block.steps) for block in self._blocks) < self._prefetch

    def _feed(self, start: int, stop: int | None) -> None:
        job, pool = self._job, self._pool
        try:
            with ExitStack() as stack:
                cursor: Cursor
                if job.plan.is_stream:
                    chunks = Streamer(job, pool.submit, pool.size).chunks(job.plan.flow, job.epoch)
                    cursor = StreamCursor(job, stack.enter_context(closing(chunks)))
                else:
                    cursor = TableCursor(job)
                for block in blocks(job, cursor, start, stop, self._sizer, pool.size):
                    with self._room:
                        job.check()
                        self._blocks.append(block)
                        for part in range(block.parts):
                            pool.submit(partial(self._work, block, part))
                        del block
                        while not job.stop.is_set() and not self._has_room():
                            self._room.wait()
                    job.check()
        except BaseException as error:
            self._error = None if isinstance(error, Cancelled) else error
        with self._ready:
            self._fed = True
            self._ready.notify()

    def _work(self, block: Block, part: int) -> None:
        if block.run(part, self._sizer):
            with self._ready:
                self._ready.notify()


def run_step(job: Job, step: int) -> Outcome:
    """One step of an indexed dataset, on the caller's thread."""
    sizer = Sizer()
    sizer.size = max(sizer.size, min(job.schedule.size, 64))
    block = next(blocks(job, TableCursor(job), step, step + 1, sizer, threads=1))
    for part in range(block.parts):
        block.run(part, sizer)
    assert block.outcomes
    return block.outcomes[0]
