"""The blocks of a lot, which mostly go from plan to pixels without a worker taking the GIL."""

import weakref
from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np

from feedline._native.work import Call
from feedline.data.chunk import Chunk
from feedline.plan.context import Context
from feedline.run.blocks import Block, Crew
from feedline.run.job import Job, Outcome, Piece
from feedline.run.lots import Lot
from feedline.run.sizing import Sizer

# Photos in a part of a call. Threads then share the earliest batch, and its lanes stay full.
_PART = 32


class LotBlock(Block):
    """If its batches were made ahead, it is one kernel call. If not, or if that call meets an
    irregular file, it runs like any block, on what the lot has worked out."""

    _call: Call | None = None
    _crew: Crew
    _pixels: np.ndarray
    _waiting: list[Outcome]

    def __init__(
        self,
        job: Job,
        steps: range,
        lot: Lot,
        slots: slice,
        width: int,
        spares: Callable[[], Piece],
    ) -> None:
        super().__init__(job, steps, lot.piece.part(slots), width, spares)
        self._lot, self._first = lot, slots.start
        self._parts = max(width, self._size // _PART)
        # A call ends when its block is dropped, so it must not hold the block.
        self._then = partial(LotBlock._follow, weakref.ref(self))

    def start(self, crew: Crew) -> None:
        if not self._lot.ready:
            crew.pool.submit(partial(self._start_when_ready, crew))
        elif not self._start_call(crew):
            super().start(crew)

    def outcomes(self) -> list[Outcome] | None:
        if (call := self._call) and call.done:
            self._complete(call)
        return self._outcomes

    def _start_when_ready(self, crew: Crew) -> None:
        self._lot.prepare()
        self.start(crew)

    def _start_call(self, crew: Crew) -> bool:
        lot = self._lot
        if not lot.shortcut or self._first not in lot.batches:
            return False
        (shape, form, call), self._waiting = lot.shortcut, lot.batches.pop(self._first)
        try:
            self._pixels = crew.pool.memory.empty((self._size, *shape), form.dtype)
            made = call(form.view(self._pixels), self._first, self._parts)
        except Exception:  # A chunk will raise it at its own batch.
            return False
        self._crew, self._call = crew, made
        crew.pool.start(made, None if self._job.converter.copies else crew.bell, self._then)
        return True

    @staticmethod
    def _follow(reference: "weakref.ref[LotBlock]") -> None:
        """On the worker that ended a call which has failed, or whose pixels are to be copied."""
        if (self := reference()) and (call := self._call):
            if call.failed:
                self._call = None
                del self._pixels
                Block.start(self, self._crew)
            else:
                self._complete(call)
                self._crew.bell.ring()

    def _complete(self, call: Call) -> None:
        job, pixels, outcomes = self._job, self._pixels, self._waiting
        stage, size, start = job.plan.stages[0], job.schedule.size, perf_counter()
        try:
            for i, outcome in enumerate(outcomes):
                rows = pixels if size == self._size else pixels[i * size : (i + 1) * size]
                outcome.value[stage.target] = rows
                outcome.value = job.converter.prepare(outcome.value)
        except Exception as error:
            outcomes[i:] = [Outcome(error=error)]
        seconds = {stage.name: call.seconds, "batch": perf_counter() - start}
        job.recorder.add_work(seconds, {"native": self._size})
        if self._first == 0:
            self._lot.measured(self._size, call.seconds, pixels.nbytes)
        self._call = None
        del self._pixels, self._waiting
        self._finish(outcomes)

    def _transform(self, slots: slice, piece: Piece, context: Context, sizer: Sizer) -> Chunk:
        first = self._first
        return self._lot.transform(slice(first + slots.start, first + slots.stop), context)

    def _finish(self, outcomes: list[Outcome]) -> None:
        del self._lot  # A block that waits for the caller must not keep the files in memory.
        super()._finish(outcomes)
