"""Cuts an epoch into blocks: runs of whole steps, each made of one or more chunks.

Small batches share a chunk, and a large batch is split among several that write into one array.
"""

import threading
from collections.abc import Callable, Generator
from typing import Protocol

import numpy as np

from feedline import buffers, randomness
from feedline.chunk import Chunk
from feedline.engine.job import Job, Outcome, Piece
from feedline.engine.sizing import Sizer
from feedline.engine.streams import Chunks
from feedline.randomness import Purpose

_SPARES = 64
_SMALLEST_TAIL = 16


class Cursor(Protocol):
    """A place in the global order of an epoch."""

    def ahead(self, least: int) -> int | None:
        """How many samples are at hand: at least `least` unless the epoch ends; `None` for any."""

    def advance(self, count: int, offsets: np.ndarray) -> Piece:
        """Moves on by `count` samples, and gives those of them at `offsets`."""

    def skip(self, count: int) -> None: ...

    def spares(self) -> Piece:
        """Some samples that are the same wherever the epoch was resumed."""

    def finish(self) -> None:
        """Raises the error that ended the samples early, if there is one."""


class TableCursor:
    def __init__(self, job: Job) -> None:
        assert job.plan.order
        self._job, self._order, self._position = job, job.plan.order, 0

    def ahead(self, least: int) -> int | None:
        return None if self._order.length is None else max(0, self._order.length - self._position)

    def advance(self, count: int, offsets: np.ndarray) -> Piece:
        positions = offsets + self._position
        self._position += count
        return Piece(*self._order.locate(self._job.seed, self._job.epoch, positions))

    def skip(self, count: int) -> None:
        self._position += count

    def spares(self) -> Piece:
        draws = np.arange(_SPARES, dtype=np.uint64)
        return Piece(self._order.substitutes(draws, 0), draws)

    def finish(self) -> None:
        pass


class StreamCursor:
    def __init__(self, job: Job, chunks: Chunks) -> None:
        self._chunks = chunks
        self._key = randomness.key(job.seed, Purpose.OPS, job.epoch)
        self._held = Chunk({"key": []})
        self._start = self._position = 0
        self._spares: Chunk | None = None
        self._error: Exception | None = None

    def ahead(self, least: int) -> int:
        parts, count = [], len(self._held) - self._start
        try:
            while count < least and (chunk := next(self._chunks, None)) is not None:
                parts.append(chunk)
                count += len(chunk)
        except Exception as error:
            self._error = error
        if parts:
            rest = self._held.take(slice(self._start, None))
            self._held, self._start = Chunk.concat([rest, *parts]), 0
            if self._spares is None and self._held.rows:
                self._spares = self._held.take(self._held.good_slots()[:_SPARES])
        return count

    def advance(self, count: int, offsets: np.ndarray) -> Piece:
        samples = self._held.take(offsets + self._start)
        draws = randomness.combine(self._key, offsets + self._position)
        self._start += count
        self._position += count
        return Piece(samples, draws)

    def skip(self, count: int) -> None:
        while count and (passed := min(count, self.ahead(1))):
            self._start += passed
            self._position += passed
            count -= passed

    def spares(self) -> Piece:
        spares = self._spares or Chunk({"key": []})
        return Piece(spares, np.arange(len(spares), dtype=np.uint64))

    def finish(self) -> None:
        if self._error:
            raise self._error

    @property
    def broken(self) -> bool:
        return self._error is not None


class Block:
    """Each piece is run once, on any thread. The one that ends last makes the batches."""

    def __init__(
        self, job: Job, steps: range, piece: Piece, parts: int, spares: Callable[[], Piece]
    ) -> None:
        self.steps = steps
        self.parts = parts
        self.last = False
        self.outcomes: list[Outcome] | None = None
        self._job, self._piece, self._spares = job, piece, spares
        self._lock = threading.Lock()
        self._left = parts
        self._results: list[Chunk | BaseException] = [Chunk({"key": []})] * parts
        self._shared: dict[str, np.ndarray] = {}
        self._views: dict[tuple[str, int], np.ndarray] = {}

    def run(self, part: int, sizer: Sizer) -> bool:
        """Whether the block is now done. Errors go into the outcomes."""
        job, total = self._job, len(self._piece.draws)
        slots = slice(total * part // self.parts, total * (part + 1) // self.parts)
        piece = self._piece.part(slots) if self.parts > 1 else self._piece

        def destination(name: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
            with self._lock:
                if name not in self._shared:
                    self._shared[name] = buffers.empty((total, *shape[1:]), dtype)
            view = self._shared[name][slots]
            if (view.shape, view.dtype) != (shape, dtype):
                return buffers.empty(shape, dtype)
            self._views[name, part] = view
            return view

        context = job.context(piece.draws)
        if self.parts > 1:
            context.destination = destination
        try:
            if total:
                self._results[part] = job.transform(piece, job.plan.stages, context)
        except BaseException as error:
            self._results[part] = error
        job.report(context, sizer if total else None)
        with self._lock:
            self._left -= 1
            if self._left:
                return False
        outcomes = self._batches()
        outcomes[-1].last = self.last
        self._results, self._shared, self._views = [], {}, {}
        self.outcomes = outcomes
        return True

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
        chunks = []
        for result in self._results:
            if isinstance(result, BaseException):
                raise result
            chunks.append(result)
        whole = {
            name: array
            for name, array in self._shared.items()
            if all(
                c.columns.get(name) is self._views.get((name, i), 0) for i, c in enumerate(chunks)
            )
        }
        for chunk in chunks:
            chunk.columns.update({name: [] for name in whole})
        joined = Chunk.concat(chunks)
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
        broken = isinstance(cursor, StreamCursor) and cursor.broken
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
        parts = max(1, round(len(piece.draws) / size))
        block = Block(job, range(step, step + count), piece, parts, cursor.spares)
        step += count
        block.last = step == stop or (ends and count == available)
        yield block
        del block, piece
    if step != stop:
        cursor.finish()
