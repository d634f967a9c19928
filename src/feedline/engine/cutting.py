"""Cuts an epoch into blocks, at the sizes that the latest measurements call for."""

from collections import deque
from collections.abc import Generator
from itertools import accumulate, pairwise

import numpy as np

from feedline.engine import lots
from feedline.engine.blocks import Block, ChunkedBlock, LotBlock
from feedline.engine.cursors import Cursor
from feedline.engine.job import Job
from feedline.engine.sizing import Sizer

_SMALLEST_TAIL = 16
_MOST_IN_LOT = 16  # Blocks.


def blocks(
    job: Job, cursor: Cursor, start: int, stop: int | None, sizer: Sizer, threads: int
) -> Generator[Block, None, None]:
    """The blocks from step `start` to the end of the epoch, or to `stop` if that comes first."""
    schedule, stride = job.schedule, job.schedule.stride
    cursor.skip(start * stride)
    step, in_lots = start, lots.suits(job.plan)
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
        if in_lots and round(count * schedule.size / size) <= 1:
            full = available if ahead is None or not available else min(available, ahead // stride)
            turns = sizer.lot // (count * schedule.size)
            if (number := _in_round(turns, threads, full and full // count)) > threads:
                steps = range(step, step + number * count, count)
                last = steps.stop == stop or (ends and number * count == available)
                yield from _in_lots(job, cursor, steps, sizer, threads, last)
                step = steps.stop
                continue
        samples = count * stride if ahead is None else min(count * stride, ahead)
        piece = cursor.advance(samples, schedule.offsets(samples))
        width = max(1, min(threads, round(len(piece.draws) / size)))
        block = ChunkedBlock(job, range(step, step + count), piece, width, cursor.spares)
        step += count
        block.last = step == stop or (ends and count == available)
        yield block
        del block, piece
    if cursor.error and step != stop:
        raise cursor.error


def _in_round(turns: int, threads: int, left: int | None) -> int:
    """How many blocks to deal into lots of `turns` each. Those `left` make rounds of even size."""
    most = min(turns, _MOST_IN_LOT) * threads
    if left is None or most <= 0:
        return most
    rounds = max(1, -(-left // most))
    return -(-left // rounds)


def _in_lots(
    job: Job, cursor: Cursor, starts: range, sizer: Sizer, threads: int, last: bool
) -> Generator[Block, None, None]:
    """Blocks that start at these steps, dealt in turn to a lot for each thread.

    Blocks that run at the same time so belong to different lots, and wait for no other's reading.
    """
    samples, size = len(starts) * starts.step * job.schedule.stride, starts.step * job.schedule.size
    offsets = job.schedule.offsets(samples).reshape(-1, size)
    hands = [offsets[thread::threads].ravel() for thread in range(threads)]
    piece = cursor.advance(samples, np.concatenate(hands))
    bounds = pairwise(accumulate(map(len, hands), initial=0))
    dealt = [lots.Lot(job, piece.part(slice(*each)), size, sizer) for each in bounds]
    waiting: deque[Block] = deque()
    for number, step in enumerate(starts):
        turn, thread = divmod(number, threads)
        steps = range(step, step + starts.step)
        waiting.append(LotBlock(job, steps, dealt[thread], turn, cursor.spares))
    waiting[-1].last = last
    del dealt
    while waiting:
        yield waiting.popleft()
