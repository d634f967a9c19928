"""Lots: photos of several blocks that are planned together, and decoded block by block.

The Python before the decoder costs about as much for a few photos as for hundreds, and it holds
the GIL. Larger chunks would spread it too, but decoded photos take ten times the memory.
"""

import contextlib
import threading
from dataclasses import replace

import numpy as np

from feedline.converters.base import Converter
from feedline.data import buffers
from feedline.data.chunk import Chunk
from feedline.images.files import StaleError
from feedline.ops.decode import Decode
from feedline.plan import stages
from feedline.plan.context import Context
from feedline.plan.fused import FusedStage, Prepared
from feedline.plan.plan import Plan
from feedline.plan.rendering import Shortcut
from feedline.run.job import Job, Outcome, Piece
from feedline.run.sizing import Sizer


def suits(plan: Plan) -> bool:
    """Whether the plan starts by decoding local photos, whose order is known ahead."""
    first = plan.stages[0] if plan.stages else None
    decodes = isinstance(first, FusedStage) and isinstance(first.decode, Decode)
    return decodes and not plan.is_stream and not plan.base.remote


class Lot:
    """It is freed with the last of its blocks, which have `size` slots each."""

    def __init__(self, job: Job, piece: Piece, size: int, sizer: Sizer) -> None:
        self.piece = piece
        self.ready = False
        self.shortcut: Shortcut | None = None
        self.batches: dict[int, list[Outcome]] = {}
        """By the first slot of their block, those that lack only the pixels of `shortcut`."""
        self._job, self._size, self._sizer, self._stage = job, size, sizer, job.plan.stages[0]
        self._lock = threading.Lock()
        self._ahead = job.context(piece.draws)  # Of the preparation.
        self._ahead.head_bytes = int(sizer.lot_bytes)
        self._chunk: Chunk | None = None
        self._prepared: Prepared | None = None

    def prepare(self) -> None:
        """Reads and plans, or waits for the thread that does."""
        with self._lock:
            if self.ready:
                return
            assert isinstance(self._stage, FusedStage)
            context = self._ahead
            # Whatever fails here is done again by each block, and so raised where it belongs. That
            # includes files far larger than those that the lot was sized by.
            with contextlib.suppress(BaseException), buffers.capped(self._sizer.lot_bytes):
                self._chunk = self._job.read(self.piece, context)
                with context.timing(self._stage.name):
                    self._prepared = self._stage.prepare(self._chunk, context)
                if self._prepared:
                    with context.timing("batch"):
                        self._batch_ahead(self._prepared, context)
            self._job.report(context)
            self.ready = True

    def transform(self, slots: slice, context: Context) -> Chunk:
        """What `Job.transform` gives for these slots."""
        job, steps, piece = self._job, self._job.plan.stages, self.piece.part(slots)
        context.check()
        chunk = None
        if prepared := self._prepared:
            with contextlib.suppress(StaleError), context.timing(self._stage.name):
                chunk = prepared.finish(prepared.chunk.take(slots), slots, context)
        if chunk is not None:
            chunk = stages.run(steps[1:], chunk, context)
        elif self._chunk is not None:
            chunk = stages.run(steps, self._chunk.take(slots), context)
        else:
            chunk = stages.run(steps, job.read(piece, context), context)
        job.add_origins(chunk, piece)
        job.report(context)
        if slots.start == 0:
            counts, seconds = context.counts, context.seconds
            work = sum(seconds.values()), counts["bytes"], counts["encoded"], seconds["read"]
            self.measured(slots.stop, *work)
        return chunk

    def measured(
        self, samples: int, seconds: float, held: int, encoded: int = 0, reading: float = 0
    ) -> None:
        """The first samples speak for the lot, with their share of the preparation."""
        counts, share = self._ahead.counts, samples / len(self.piece.draws)
        ahead = share * sum(self._ahead.seconds.values())
        held_ahead, encoded_ahead = share * counts["bytes"], share * counts["encoded"]
        self._sizer.observe(
            samples, seconds + ahead, held + held_ahead, encoded + encoded_ahead, reading + ahead
        )

    def _batch_ahead(self, prepared: Prepared, context: Context) -> None:
        """Makes the batches around a stand-in for their pixels, if no step needs those."""
        plan, target = self._job.plan, self._stage.target
        if plan.stages[1:] or plan.batch_stages or not plan.batch:
            return
        self.shortcut, size = prepared.rendering.shortcut(), plan.batch.size
        job, stand_in = replace(self._job, converter=Converter()), np.empty((size, 0))
        unusual = {row // self._size * self._size for row in prepared.unusual}
        for start in range(0, len(self.piece.draws) if self.shortcut else 0, self._size):
            if start in unusual:
                continue
            outcomes = []
            for first in range(start, start + self._size, size):
                part = prepared.chunk.take(slice(first, first + size))
                part.columns[target] = stand_in
                # A full batch with no later step uses neither its step's number nor spare samples.
                outcomes.append(job.batch(0, part, context, lambda: self.piece))
            if outcomes[0].value.get(target) is not stand_in:  # `fields=` may have left it out.
                return
            self.batches[start] = outcomes
