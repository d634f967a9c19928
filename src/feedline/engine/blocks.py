"""Cuts an epoch into blocks: runs of whole steps, each made of one or more chunks.

Small batches share a chunk, and a large batch is split among several that write into one array.
"""

import threading
from collections.abc import Callable, Generator
from functools import partial

import numpy as np

from feedline import buffers
from feedline.chunk import Chunk
from feedline.engine.context import Cancelled
from feedline.engine.cursors import Cursor
from feedline.engine.failures import drop_frames
from feedline.engine.job import Job, Outcome, Piece
from feedline.engine.sizing import Sizer

_SMALLEST_TAIL = 16


class Block:
    """Threads take chunks of it until none is left. The one that ends last makes the batches."""

    def __init__(
        self, job: Job, steps: range, piece: Piece, width: int, spares: Callable[[], Piece]
    ) -> None:
        self.steps = steps
        self.width = width
        """How many threads are asked to run it."""
        self.last = False
        self.outcomes: list[Outcome] | None = None
        self._job, self._piece, self._spares = job, piece, spares
        self._size = len(piece.draws)
        self._lock = threading.Lock()
        self._claimed = 0
        self._running = width
        # By the first slot of each chunk:
        self._results: dict[int, Chunk | BaseException] = {}
        self._views: dict[tuple[str, int], np.ndarray] = {}
        self._shared: dict[str, np.ndarray] = {}

    def run(self, sizer: Sizer) -> bool:
        """Whether the block is now done. Errors go into the outcomes."""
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
        outcomes = [Outcome(error=Cancelled())] if self._job.stop.is_set() else self._batches()
        outcomes[-1].last = self.last
        if self._job.stop.is_set():  # Nobody will look at this error, so it must hold nothing.
            drop_frames(outcomes[-1].error)
        self._results, self._shared, self._views = {}, {}, {}
        self.outcomes = outcomes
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

    def _batches(self) -> list[Outcome]:
        job, size = self._job, self._job.schedule.size
        context = job.context(self._piece.draws)
        outcomes = []
        try:
            with context.timing("batch"):
                chunk = self._joined()
                for i, step in enumerate(self.steps):
                    job.check()
                    slots = slice(i * size, (i + 1) * size)
                    context.draws = self._piece.draws[slots]
                    samples = chunk.take(slots) if len(self.steps) > 1 else chunk
                    outcomes.append(job.batch(step, samples, context, self._spares))
        except BaseException as error:
            outcomes.append(Outcome(error=error))
        job.report(context)
        return outcomes

    def _joined(self) -> Chunk:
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
        joined = Chunk.concat([*chunks.values()])
        joined.columns.update(whole)
        return joined


def blocks(
    job: Job, cursor: Cursor, start: int, stop: int | None, sizer: Sizer, threads: int
) -> Generator[Block, None, None]:
    """The blocks from step `start` to the end of the epoch, or to `stop` if that comes first."""
    schedule, stride = job.schedule, job.schedule.stride
    cursor.skip(start * stride)
    step = start
    while stop is None or step < stop:
        # Looking one step ahead shows whether this is the last, which a saved state has to know.
        least = stride + (stride if schedule.drop else 1)
        ahead = cursor.ahead(stride if step + 1 == stop else least)
        broken = cursor.error is not None
        ends = ahead is not None and not broken and (ahead < least or not job.plan.is_stream)
        size, available = sizer.size, None if stop is None else stop - step
        if ahead is not None:
            certain = ahead // stride if broken else (ahead - least) // stride + 1
            whole = schedule.steps(ahead) if ends else certain
            available = whole if available is None else min(available, whole)
        if available == 0:
            break
        if ends and available:  # Smaller chunks at the end keep every thread busy until then.
            size = min(size, max(_SMALLEST_TAIL, available * schedule.size // threads))
        count = max(1, size // schedule.size)
        count = count if available is None else min(count, available)
        samples = count * stride if ahead is None else min(count * stride, ahead)
        piece = cursor.advance(samples, schedule.offsets(samples))
        width = max(1, min(threads, round(len(piece.draws) / size)))
        block = Block(job, range(step, step + count), piece, width, cursor.spares)
        step += count
        block.last = step == stop or (ends and count == available)
        yield block
        del block, piece
    if cursor.error and step != stop:
        raise cursor.error
