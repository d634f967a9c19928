"""Cuts an epoch into blocks, at the sizes that the latest measurements call for."""

from collections.abc import Generator
from itertools import pairwise
from typing import NamedTuple

from feedline.run import lots
from feedline.run.blocks import Block
from feedline.run.cursors import Cursor
from feedline.run.job import Job
from feedline.run.lot_blocks import LotBlock
from feedline.run.sizing import Sizer

_SMALLEST_TAIL = 16
_MOST_IN_LOT = 32  # Chunks.


class Cut(NamedTuple):
    """One block, or those of a round of lots."""

    blocks: list[Block]
    lots: list[lots.Lot]


def cuts(
    job: Job, cursor: Cursor, start: int, stop: int | None, sizer: Sizer, threads: int
) -> Generator[Cut, None, None]:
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
        if ends and available:
            size = _in_tail(size, available * schedule.size, threads)
        count = max(1, size // schedule.size)
        count = count if available is None else min(count, available)
        if in_lots:
            full = available if ahead is None or not available else min(available, ahead // stride)
            each = count * schedule.size
            turns = min(sizer.lot // each, max(1, _MOST_IN_LOT * size // each))
            number = _in_round(turns * threads, full and full // count)
            if number > 1 and number * each > threads * max(size, sizer.size):
                steps = range(step, step + number * count, count)
                last = steps.stop == stop or (ends and number * count == available)
                yield _in_lots(job, cursor, steps, sizer, threads, last)
                step = steps.stop
                continue
        samples = count * stride if ahead is None else min(count * stride, ahead)
        piece = cursor.advance(samples, schedule.offsets(samples))
        width = _width(len(piece.draws), size, threads)
        block = Block(job, range(step, step + count), piece, width, cursor.spares)
        step += count
        block.last = step == stop or (ends and count == available)
        yield Cut([block], [])
        del block, piece
    if cursor.error and step != stop:
        raise cursor.error


def _in_tail(chunk: int, left: int, threads: int) -> int:
    """Smaller chunks at the end keep every thread busy until then."""
    return min(chunk, max(_SMALLEST_TAIL, left // threads))


def _width(samples: int, chunk: int, threads: int) -> int:
    return max(1, min(threads, round(samples / chunk)))


def _in_round(most: int, left: int | None) -> int:
    """How many blocks make the next round of lots. Those `left` make rounds of even size."""
    if left is None or most <= 0:
        return most
    rounds = max(1, -(-left // most))
    return -(-left // rounds)


def _in_lots(
    job: Job, cursor: Cursor, starts: range, sizer: Sizer, threads: int, last: bool
) -> Cut:
    """Blocks that start at these steps, in a lot for each thread to prepare at the same time."""
    samples, size = len(starts) * starts.step * job.schedule.stride, starts.step * job.schedule.size
    piece = cursor.advance(samples, job.schedule.offsets(samples))
    cut = Cut([], [])
    count = min(threads, len(starts))
    for first, stop in pairwise(len(starts) * i // count for i in range(count + 1)):
        lot = lots.Lot(job, piece.part(slice(first * size, stop * size)), size, sizer)
        cut.lots.append(lot)
        for i, step in enumerate(starts[first:stop]):
            steps, slots = range(step, step + starts.step), slice(i * size, (i + 1) * size)
            left = (starts.stop - step) * job.schedule.size
            chunk = _in_tail(sizer.size, left, threads) if last else sizer.size
            width = _width(size, chunk, threads)
            cut.blocks.append(LotBlock(job, steps, lot, slots, width, cursor.spares))
    cut.blocks[-1].last = last
    return cut
