"""Lots: photos of several blocks that are read and planned together, and decoded block by block.

The Python before the decoder costs about as much for a few photos as for hundreds, and it holds
the GIL. Larger chunks would spread it too, but decoded photos take ten times the memory.
"""

import contextlib
import threading
from time import perf_counter

from feedline.chunk import Chunk
from feedline.engine import stages
from feedline.engine.context import Context
from feedline.engine.fused import Finish, FusedStage
from feedline.engine.job import Job, Piece
from feedline.engine.plan import Plan
from feedline.engine.sizing import Sizer
from feedline.ops.decode import Decode

_NOTHING = Chunk({"key": []})


def suits(plan: Plan) -> bool:
    """Whether the plan starts by decoding local photos, whose order is known ahead."""
    first = plan.stages[0] if plan.stages else None
    decodes = isinstance(first, FusedStage) and isinstance(first.decode, Decode)
    return decodes and not plan.is_stream and not plan.base.remote


class Lot:
    """The first of its blocks to run prepares it. It is freed with the last."""

    def __init__(self, job: Job, piece: Piece, size: int) -> None:
        self.piece = piece
        self.blocks = [slice(start, start + size) for start in range(0, len(piece.draws), size)]
        """The slots of each."""
        self._job = job
        self._lock = threading.Lock()
        self._parts: list[Chunk] | None = None
        self._finish: Finish | None = None

    def transform(self, block: int, context: Context, sizer: Sizer) -> Chunk:
        """What `Job.transform` gives for a block's slots."""
        with self._lock:
            ahead = self._prepare() if self._parts is None else None
        job, steps, slots = self._job, self._job.plan.stages, self.blocks[block]
        if not self._parts:
            return job.transform(self.piece.part(slots), steps, context)
        chunk, self._parts[block] = self._parts[block], _NOTHING
        if self._finish:
            start = perf_counter()
            chunk = self._finish(chunk, slots, context)
            context.seconds[steps[0].name] = perf_counter() - start
            steps = steps[1:]
        if steps:
            chunk = stages.run(steps, chunk, context)
        if chunk.failures:
            job.add_origins(chunk, self.piece.part(slots))
        if ahead:  # One block speaks for the lot, with its share of the preparation.
            share = 1 / len(self.blocks)
            sizer.observe(
                len(context.draws),
                sum(context.seconds.values()) + share * sum(ahead.seconds.values()),
                context.counts["bytes"] + share * ahead.counts["bytes"],
                context.counts["encoded"] + share * ahead.counts["encoded"],
            )
        return chunk

    def _prepare(self) -> Context:
        job, context = self._job, self._job.context(self.piece.draws)
        stage, chunk = job.plan.stages[0], None
        assert isinstance(stage, FusedStage)
        # Whatever fails here is done again by each block, and so raised where it belongs.
        with contextlib.suppress(Exception):
            chunk = job.read(self.piece, context)
            with context.timing(stage.name):
                chunk, self._finish = stage.prepare(chunk, context) or (chunk, None)
        self._parts = [] if chunk is None else [chunk.take(slots) for slots in self.blocks]
        job.report(context)
        return context
