"""Blocks: runs of whole steps, which workers turn into batches."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial

import numpy as np

from feedline import buffers
from feedline.chunk import Chunk
from feedline.engine.context import Context
from feedline.engine.failures import drop_frames
from feedline.engine.job import Job, Outcome, Piece
from feedline.engine.lots import Lot
from feedline.engine.sizing import Sizer


class Block(ABC):
    width = 1
    """How many threads are asked to run it."""
    last = False
    outcomes: list[Outcome] | None = None

    def __init__(self, job: Job, steps: range, spares: Callable[[], Piece]) -> None:
        self._job, self.steps, self._spares = job, steps, spares

    @abstractmethod
    def run(self, sizer: Sizer) -> bool:
        """Whether the block is now done. Errors go into the outcomes."""

    def _batches(self, samples: Callable[[], Chunk], context: Context) -> list[Outcome]:
        job, size, draws = self._job, self._job.schedule.size, context.draws
        outcomes = []
        try:
            job.check()
            chunk = samples()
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
        self.outcomes = outcomes


class LotBlock(Block):
    """One chunk, whose samples are some of a lot's."""

    def __init__(
        self, job: Job, steps: range, lot: Lot, number: int, spares: Callable[[], Piece]
    ) -> None:
        super().__init__(job, steps, spares)
        self._lot, self._number = lot, number

    def run(self, sizer: Sizer) -> bool:
        lot, number = self._lot, self._number
        del self._lot  # A block that waits for the caller must not keep the files in memory.
        try:
            self._job.check()
            lot.prepare()
            outcome = lot.shortcut(number)
        except BaseException as error:
            outcome = Outcome(error=error)
        if outcome:
            self._finish([outcome])
        else:
            context = self._job.context(lot.piece.draws[lot.blocks[number]])
            self._finish(self._batches(partial(lot.transform, number, context), context))
        return True


class ChunkedBlock(Block):
    """Threads take chunks of it until none is left. The one that ends last makes the batches.

    Small batches share a chunk, and a large batch is split among several that write into one array.
    """

    def __init__(
        self, job: Job, steps: range, piece: Piece, width: int, spares: Callable[[], Piece]
    ) -> None:
        super().__init__(job, steps, spares)
        self.width = self._running = width
        self._piece, self._size = piece, len(piece.draws)
        self._lock = threading.Lock()
        self._claimed = 0
        # By the first slot of each chunk:
        self._results: dict[int, Chunk | BaseException] = {}
        self._views: dict[tuple[str, int], np.ndarray] = {}
        self._shared: dict[str, np.ndarray] = {}

    def run(self, sizer: Sizer) -> bool:
        while slots := self._claim(sizer):
            whole = slots.stop - slots.start == self._size
            piece = self._piece if whole else self._piece.part(slots)
            context = self._job.context(piece.draws)
            if not whole:
                context.destination = partial(self._destination, slots)
            try:
                chunk = self._job.transform(piece, self._job.plan.stages, context)
                self._results[slots.start] = chunk
                self._job.report(context, sizer)
            except BaseException as error:
                self._results[slots.start] = error
        with self._lock:
            self._running -= 1
            if self._running:
                return False
        context = self._job.context(self._piece.draws)
        outcomes = self._batches(partial(self._joined, context), context)
        self._results, self._shared, self._views = {}, {}, {}
        self._finish(outcomes)
        return True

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
