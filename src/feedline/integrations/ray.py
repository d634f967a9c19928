"""Feedline on a Ray cluster. Ray does the scheduling and the retries."""

import contextlib
import inspect
import os
from collections.abc import Iterator
from functools import partial
from itertools import islice, pairwise
from typing import Any

import ray
from ray.data.block import BlockAccessor, BlockMetadata

from feedline import arguments
from feedline.data.ownership import size_of
from feedline.errors import UsageError
from feedline.loader import Loader

_BLOCK_BYTES = 8 << 20  # Of samples that come one by one. A batch is a block of its own.


def working_in(folder: str) -> contextlib.AbstractContextManager:
    """Relative paths mean the same on a worker as on the driver, if it has the driver's folder."""
    return contextlib.chdir(folder if os.path.isdir(folder) else ".")


def _batches(loader: Loader) -> Iterator[dict[str, Any]]:
    values = iter(loader)
    for value in values:
        if loader._plan.batch is None:
            size = size_of(value)
            samples = [value, *islice(values, _BLOCK_BYTES // max(size, 1 << 10))]
            yield {name: [sample[name] for sample in samples] for name in value}
        else:
            yield value


def _read(reference: Any, epoch: int, start: int, stop: int | None) -> Iterator[Any]:
    folder, loader = ray.get(reference)
    with working_in(folder), loader:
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


def to_ray(loader: Loader, epoch: int, tasks: int | None, threads: int) -> Any:
    if loader._plan.is_endless() and loader._plan.most_steps is None:
        raise UsageError("A Ray Dataset must end, but repeat() does not. Add take(n).")
    cpus: dict[str, Any] = {"num_cpus": threads}
    if "num_cpus" not in inspect.signature(ray.data.read_datasource).parameters:
        cpus = {"ray_remote_args": cpus}  # Ray 2.48 would take the other, and ignore it.
    rows = ray.data.read_datasource(
        Feedline(loader, arguments.whole("epoch", epoch, least=0)),
        override_num_blocks=None if tasks is None else arguments.whole("tasks", tasks),
        **cpus,
    )
    rows.context.execution_options.preserve_order = True
    return rows
