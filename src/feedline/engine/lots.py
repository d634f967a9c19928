"""Lots: photos of several blocks that are read and planned together, and decoded block by block.

The Python before the decoder costs about as much for a few photos as for hundreds, and it holds
the GIL. Larger chunks would spread it too, but decoded photos take ten times the memory.
"""

import contextlib
import threading
from dataclasses import replace
from time import perf_counter

import numpy as np

from feedline import buffers
from feedline.chunk import Chunk
from feedline.engine import stages
from feedline.engine.context import Context
from feedline.engine.convert import Converter
from feedline.engine.fused import FusedStage, Prepared
from feedline.engine.job import Job, Outcome, Piece
from feedline.engine.plan import Plan
from feedline.engine.rendering import Shortcut
from feedline.engine.sizing import Sizer
from feedline.ops.decode import Decode


def suits(plan: Plan) -> bool:
    """Whether the plan starts by decoding local photos, whose order is known ahead."""
    first = plan.stages[0] if plan.stages else None
    decodes = isinstance(first, FusedStage) and isinstance(first.decode, Decode)
    return decodes and not plan.is_stream and not plan.base.remote


class Lot:
    """The first of its blocks to run prepares it. It is freed with the last."""

    def __init__(self, job: Job, piece: Piece, size: int, sizer: Sizer) -> None:
        self.piece = piece
        self.blocks = [slice(start, start + size) for start in range(0, len(piece.draws), size)]
        """The slots of each."""
        self._job, self._sizer, self._stage = job, sizer, job.plan.stages[0]
        self._lock = threading.Lock()
        self._ahead: Context | None = None  # Of the preparation.
        self._chunk: Chunk | None = None
        self._prepared: Prepared | None = None
        self._shortcuts: dict[int, tuple[Shortcut, Outcome]] = {}

    def prepare(self) -> None:
        """Reads and plans, unless another block has."""
        with self._lock:
            if self._ahead is not None:
                return
            assert isinstance(self._stage, FusedStage)
            self._ahead = context = self._job.context(self.piece.draws)
            # Whatever fails here is done again by each block, and so raised where it belongs. That
            # includes files far larger than those that the lot was sized by.
            with contextlib.suppress(Exception), buffers.capped(self._sizer.lot_bytes):
                self._chunk = self._job.read(self.piece, context)
                with context.timing(self._stage.name):
                    self._prepared = self._stage.prepare(self._chunk, context)
                if self._prepared:
                    with context.timing("batch"):
                        self._batch_ahead(self._prepared, context)
            self._job.report(context)

    def shortcut(self, block: int) -> Outcome | None:
        """The block's batch, if that was made ahead and needed only its pixels."""
        if block not in self._shortcuts:
            return None
        decode, outcome = self._shortcuts.pop(block)
        job, start = self._job, perf_counter()
        if (pixels := decode()) is None:
            return None
        decoded = perf_counter()
        outcome.value[self._stage.target] = pixels
        outcome.value = job.converter.prepare(outcome.value)
        seconds = {self._stage.name: decoded - start, "batch": perf_counter() - decoded}
        job.recorder.add_work(seconds, {"native": outcome.samples})
        if block == 0:
            self._measured(decoded - start, pixels.nbytes, 0)
        return outcome

    def transform(self, block: int, context: Context) -> Chunk:
        """What `Job.transform` gives for a block's slots."""
        job, steps, slots = self._job, self._job.plan.stages, self.blocks[block]
        if self._prepared:
            with context.timing(self._stage.name):
                chunk = self._prepared.finish(self._prepared.chunk.take(slots), slots, context)
            chunk = stages.run(steps[1:], chunk, context)
        elif self._chunk is not None:
            chunk = stages.run(steps, self._chunk.take(slots), context)
        else:
            chunk = stages.run(steps, job.read(self.piece.part(slots), context), context)
        if chunk.failures:
            job.add_origins(chunk, self.piece.part(slots))
        if block == 0:
            counts = context.counts
            self._measured(sum(context.seconds.values()), counts["bytes"], counts["encoded"])
        return chunk

    def _measured(self, seconds: float, held: int, encoded: int) -> None:
        """One block speaks for the lot, with its share of the preparation."""
        assert self._ahead
        ahead, share = self._ahead, 1 / len(self.blocks)
        self._sizer.observe(
            self.blocks[0].stop,
            seconds + share * sum(ahead.seconds.values()),
            held + share * ahead.counts["bytes"],
            encoded + share * ahead.counts["encoded"],
        )

    def _batch_ahead(self, prepared: Prepared, context: Context) -> None:
        """Makes the batches around a stand-in for their pixels, if no step needs those.

        Python that runs just after the decoder finds the caches cold, and takes ten times as long.
        """
        plan, size, target = self._job.plan, self.blocks[0].stop, self._stage.target
        if plan.stages[1:] or plan.batch_stages or not plan.batch or plan.batch.size != size:
            return
        job, stand_in = replace(self._job, converter=Converter()), np.empty((size, 0))
        unusual = {row // size for row in prepared.unusual}
        for block, slots in enumerate(self.blocks):
            if block not in unusual and (decode := prepared.rendering.shortcut(slots)):
                part = prepared.chunk.take(slots)
                part.columns[target] = stand_in
                # A full batch with no later step uses neither its step's number nor spare samples.
                outcome = job.batch(0, part, context, lambda: self.piece)
                if outcome.value.get(target) is stand_in:  # `fields=` may have left it out.
                    self._shortcuts[block] = decode, outcome
