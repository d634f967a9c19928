"""Feedline on a Ray cluster. Ray does the scheduling and the retries."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import Any

import ray
from ray.data.block import BlockAccessor, BlockMetadata

from feedline import arguments, columns
from feedline.api.packing import Packed, ShardTask
from feedline.columns import Compact
from feedline.dataset import Dataset
from feedline.errors import FeedlineError, UsageError
from feedline.loader import Loader

_BLOCK_BYTES = 8 << 20  # Of samples that come one by one. A batch is a block of its own.


def _working_in(folder: str) -> contextlib.AbstractContextManager:
    """Relative paths mean the same on a worker as on the driver, if it has the driver's folder."""
    return contextlib.chdir(folder if os.path.isdir(folder) else ".")


def _batches(loader: Loader) -> Iterator[dict[str, Any]]:
    values = iter(loader)
    for value in values:
        if loader._plan.batch is None:
            size = sum(columns.nbytes([item]) for item in value.values())
            samples = [value, *islice(values, _BLOCK_BYTES // max(size, 1 << 10))]
            yield {name: [sample[name] for sample in samples] for name in value}
        else:
            yield {n: list(c) if isinstance(c, Compact) else c for n, c in value.items()}


def _read(reference: Any, epoch: int, start: int, stop: int | None) -> Iterator[Any]:
    folder, loader = ray.get(reference)
    with _working_in(folder), loader:
        loader._upcoming = (epoch, start)
        if stop is not None:
            loader._plan.most_steps = stop
        yield from map(BlockAccessor.batch_to_block, _batches(loader))


class Feedline(ray.data.Datasource):  # type: ignore[misc]
    """Each task is a pure function of its steps, so a retry gives the same rows."""

    def __init__(self, loader: Loader, epoch: int) -> None:
        super().__init__()
        self._steps = None if loader._plan.is_stream else len(loader)
        # The list of files travels once, not with each task.
        self._reference = ray.put((os.getcwd(), loader))
        self._epoch = epoch

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[Any]:
        cuts: list[Any] = [0, None]  # A slice of a stream would have to read all before it.
        if self._steps:
            tasks = min(parallelism, self._steps)
            cuts = [self._steps * task // tasks for task in range(tasks + 1)]
        unknown = BlockMetadata(num_rows=None, size_bytes=None, input_files=None, exec_stats=None)
        return [
            ray.data.ReadTask(partial(_read, self._reference, self._epoch, start, stop), unknown)
            for start, stop in pairwise(cuts)
        ]


def to_ray(
    dataset: Dataset, seed: int, epoch: int, tasks: int | None, threads: int, **errors: Any
) -> Any:
    loader = dataset.loader(seed, threads, shard=(0, 1), seek_cache=0, **errors)
    if loader._plan.is_endless() and loader._plan.most_steps is None:
        raise UsageError("A Ray Dataset must end, but repeat() does not. Add take(n).")
    rows = ray.data.read_datasource(
        Feedline(loader, arguments.whole("epoch", epoch, least=0)),
        override_num_blocks=None if tasks is None else arguments.whole("tasks", tasks),
        ray_remote_args={"num_cpus": threads},
    )
    rows.context.execution_options.preserve_order = True
    return rows


def _run(folder: str, tasks: Sequence[ShardTask], number: int) -> Packed:
    with _working_in(folder):
        return tasks[number](threads=1)


def pack(address: str, tasks: Sequence[ShardTask], advance: Callable[[int], None]) -> list[Packed]:
    """Runs the tasks on the cluster. `advance` is told the records of each finished shard."""
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise UsageError(f"Cannot reach a Ray cluster at {address}: {error}") from error
    try:
        shared, run = ray.put(tasks), ray.remote(_run)
        results = pending = [run.remote(os.getcwd(), shared, n) for n in range(len(tasks))]
        while pending:
            (done,), pending = ray.wait(pending)
            advance(ray.get(done).written.records)
        return ray.get(results)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, FileNotFoundError):
            cause.add_note("Every node must see SOURCE and OUT under the same paths.")
        if isinstance(cause, FeedlineError | OSError):
            raise cause from None
        raise FeedlineError(f"The Ray cluster at {address} failed: {error}") from error
    finally:
        ray.shutdown()
