"""The size of every image in a table, from the headers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from feedline.data.buffers import Meter, OverLimit
from feedline.images.column import sizes_of
from feedline.ops.buckets import FitBucket
from feedline.ops.decode import Decode
from feedline.plan import fields, stages
from feedline.plan.context import Context
from feedline.plan.steps import Transform
from feedline.plan.tables import Mapped, Table, mapped
from feedline.run import machine

_ROWS = 256


def nearest_buckets(
    table: Table, steps: Sequence[Transform], op: FitBucket, progress: bool
) -> np.ndarray:
    """For each sample, the size that `op` chooses. A bad one gets the most usual size."""
    table = fields.only_for({op.field}, mapped(table, _until_fitting(steps, op.field)))
    decoded = Mapped(table, [Decode(field=op.field)])
    starts, found = range(0, len(table), _ROWS), [np.empty(0, np.int64)]

    def read(indices: np.ndarray) -> np.ndarray:
        try:
            with Meter(stages.MOST_BYTES if len(indices) > 1 else np.inf):
                chunk = fields.read(table, indices)
                if chunk.rows and sizes_of(chunk.columns.get(op.field)) is None:
                    context = Context(table.folder)
                    chunk = stages.lazily(decoded.stages, chunk, indices.view(np.uint64), context)
        except OverLimit:
            return np.concatenate([*map(read, np.array_split(indices, 2))])
        chunk.check(tolerant=True)
        sizes = sizes_of(chunk.columns[op.field]) if chunk.rows else None
        if sizes is None:
            return np.full(len(indices), -1)
        return chunk.by_slot(op.nearest(np.maximum(sizes, 1)), -1)

    with ExitStack() as stack:
        threads = machine.default_threads() * (4 if table.remote else 1)
        pool = ThreadPoolExecutor(threads, "feedline-headers")
        stack.callback(pool.shutdown, cancel_futures=True)
        if progress:
            from feedline.run.progress import Bar

            stack.callback((bar := Bar("Reading headers", 0, len(table))).close)
        results = pool.map(lambda at: read(np.arange(at, min(at + _ROWS, len(table)))), starts)
        for start, part in zip(starts, results, strict=True):
            found.append(part)
            if progress:
                bar.update(start + len(part), len(part))
    numbers = np.concatenate(found)
    if (bad := numbers < 0).any():
        if bad.all():  # Such as paths that start from another folder.
            fields.read(decoded, np.arange(1)).check()
        numbers[bad] = np.bincount(numbers[~bad], minlength=1).argmax()
    return np.array(op.sizes)[numbers]


def _until_fitting(steps: Sequence[Transform], field: str) -> Sequence[Transform]:
    """The steps before `FitBucket`, or without one, those up to `Decode`."""
    for kind, inclusive in (FitBucket, 0), (Decode, 1):
        for at, step in enumerate(steps):
            if isinstance(step, kind) and step.field == field:
                return steps[: at + inclusive]
    return steps
