"""A place in the global order of an epoch, for an indexed dataset and for a stream."""

from typing import Protocol

import numpy as np

from feedline.data.chunk import Chunk
from feedline.order import randomness
from feedline.order.randomness import Purpose
from feedline.plan.stages import frozen_chunk
from feedline.run.job import Job, Piece
from feedline.run.streams import Chunks

_SPARES = 64


class Cursor(Protocol):
    error: Exception | None
    """What ended the samples early. It is raised after the whole batches before it."""

    def ahead(self, least: int) -> int | None:
        """How many samples are at hand: at least `least` unless the epoch ends; `None` for any."""

    def advance(self, count: int, offsets: np.ndarray) -> Piece:
        """Moves on by `count` samples, and gives those of them at `offsets`."""

    def skip(self, count: int) -> None: ...

    def spares(self) -> Piece:
        """Some samples that are the same wherever the epoch was resumed."""


class TableCursor:
    error: Exception | None = None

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


class StreamCursor:
    def __init__(self, job: Job, chunks: Chunks) -> None:
        self._chunks = chunks
        self._key = randomness.key(job.seed, Purpose.OPS, job.epoch)
        self._held = Chunk({"key": []})
        self._start = self._position = 0
        self._spares = Chunk({"key": []})
        batch = job.plan.batch
        self._needs_spares = batch is not None and (batch.last == "pad" or job.schedule.world > 1)
        self.error: Exception | None = None

    def ahead(self, least: int) -> int:
        parts, count = [], len(self._held) - self._start
        if self._needs_spares:  # So that they do not depend on where the first chunk ends.
            least = max(least, _SPARES)
        try:
            while count < least and (chunk := next(self._chunks, None)) is not None:
                parts.append(chunk)
                count += len(chunk)
        except Exception as error:
            self.error = error
        if parts:
            rest = self._held.take(slice(self._start, None))
            self._held, self._start = Chunk.concat([rest, *parts]), 0
            if self._needs_spares and self._held.rows:
                self._needs_spares = False
                self._spares = frozen_chunk(self._held.take(self._held.good_slots()[:_SPARES]))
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
        return Piece(self._spares, np.arange(len(self._spares), dtype=np.uint64))
