"""`feedline pack` on a Ray cluster. Ray does the scheduling and the retries."""

import logging
import os
from collections.abc import Callable, Sequence

import ray

from feedline.errors import FeedlineError, UsageError
from feedline.integrations.ray import working_in
from feedline.records.writing.packing import Packed, ShardTask


def _run(folder: str, tasks: Sequence[ShardTask], number: int) -> Packed:
    with working_in(folder):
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
