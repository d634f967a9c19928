"""Blocks: runs of whole steps, which workers turn into batches."""

import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from feedline._native.work import Bell
from feedline.data import buffers
from feedline.data.chunk import Chunk, drop_frames
from feedline.plan.context import Context
from feedline.run.job import Job, Outcome, Piece
from feedline.run.pool import Pool
from feedline.run.sizing import Sizer


class Crew(NamedTuple):
    """What runs the blocks of an epoch."""

    pool: Pool
    sizer: Sizer
    bell: Bell
    """Rung when a block is done."""


class Block:
    """Threads take chunks of it until none is left. The one that ends last makes the batches.

    Small batches share a chunk, and a large batch is split among several that write into one array.
    """

    last = False
    _outcomes: list[Outcome] | None = None

    def __init__(
        self, job: Job, steps: range, piece: Piece, width: int, spares: Callable[[], Piece]
    ) -> None:
        self._job, self.steps, self._spares = job, steps, spares
        self.width = self._running = width
        """How many threads are asked to run it."""
        self._piece, self._size = piece, len(piece.draws)
        self._lock = threading.Lock()
        self._claimed = 0
        # By the first slot of each chunk:
        self._results: dict[int, Chunk | BaseException] = {}
        self._views: dict[tuple[str, int], np.ndarray] = {}
        self._shared: dict[str, np.ndarray] = {}

    def start(self, crew: Crew) -> None:
        for _ in range(self.width):
            crew.pool.submit(partial(self._work, crew))

    def outcomes(self) -> list[Outcome] | None:
        """One for each step, once it is done. Errors are among them."""
        return self._outcomes

    def _work(self, crew: Crew) -> None:
        if self.run(crew.sizer):
            crew.bell.ring()

    def run(self, sizer: Sizer) -> bool:
        """Whether the block is now done."""
        while slots := self._claim(sizer):
            whole = slots.stop - slots.start == self._size
            piece = self._piece if whole else self._piece.part(slots)
            context = self._job.context(piece.draws)
            if not whole:
                context.destination = partial(self._destination, slots)
            try:
                self._results[slots.start] = self._transform(slots, piece, context, sizer)
            except BaseException as error:
                self._results[slots.start] = error
        with self._lock:
            self._running -= 1
            if self._running:
                return False
        outcomes = self._batches()
        self._results, self._shared, self._views = {}, {}, {}
        self._finish(outcomes)
        return True

    def _transform(self, slots: slice, piece: Piece, context: Context, sizer: Sizer) -> Chunk:
        chunk = self._job.transform(piece, self._job.plan.stages, context)
        self._job.report(context, sizer)
        return chunk

    def _claim(self, sizer: Sizer) -> slice | None:
        """The next chunk. Its size is chosen only now, from the latest measurements."""
        with self._lock:
            start, rest = self._claimed, self._size - self._claimed
            if not rest:
                return None
            size = min(sizer.size, -(-self._size // self.width))
            self._claimed += -(-rest // max(1, round(rest / size)))
            return slice(start, self._claimed)

    def _destination(
        self, slots: slice, name: str, shape: tuple[int, ...], dtype: np.dtype
    ) -> np.ndarray:
        with self._lock:
            if name not in self._shared:
                self._shared[name] = buffers.empty((self._size, *shape[1:]), dtype)
        view = self._shared[name][slots]
        if (view.shape, view.dtype) != (shape, dtype):
            return buffers.empty(shape, dtype)
        self._views[name, slots.start] = view
        return view

    def _joined(self, context: Context) -> Chunk:
        chunks = {}
        for start, result in sorted(self._results.items()):
            if isinstance(result, BaseException):
                raise result
            chunks[start] = result
        # A field that every chunk wrote into the shared array needs no joining.
        whole = {
            name: array
            for name, array in self._shared.items()
            if all(c.columns.get(name) is self._views.get((name, i), 0) for i, c in chunks.items())
        }
        for name in whole:
            for chunk in chunks.values():
                chunk.columns[name] = []
        with context.timing("batch"):
            joined = Chunk.concat([*chunks.values()])
        joined.columns.update(whole)
        return joined

    def _batches(self) -> list[Outcome]:
        job, size, draws = self._job, self._job.schedule.size, self._piece.draws
        context, outcomes = job.context(draws), []
        try:
            job.check()
            chunk = self._joined(context)
            with context.timing("batch"):
                for i, step in enumerate(self.steps):
                    job.check()
                    slots = slice(i * size, (i + 1) * size)
                    context.draws = draws[slots]
                    part = chunk.take(slots) if len(self.steps) > 1 else chunk
                    outcomes.append(job.batch(step, part, context, self._spares))
        except BaseException as error:
            outcomes.append(Outcome(error=error))
        job.report(context)
        return outcomes

    def _finish(self, outcomes: list[Outcome]) -> None:
        outcomes[-1].last = self.last
        if self._job.stop.is_set():  # Nobody will look at this error, so it must hold nothing.
            drop_frames(outcomes[-1].error)
        self._outcomes = outcomes
