"""The work behind `feedline pack`, as a task per shard that any process can run, and run again."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline.data.chunk import Sample
from feedline.dataset import Dataset, tool_loader
from feedline.errors import DataError, SampleError
from feedline.io.publish import sync
from feedline.order import randomness
from feedline.order.randomness import Purpose
from feedline.plan.plan import Plan
from feedline.records.shards import run_of
from feedline.records.writing.shard_writer import ShardWriter, Written
from feedline.run.job import Job, Selection
from feedline.run.machine import default_threads
from feedline.run.schedule import Schedule

_OPTIONS = {  # For the arguments of `Decode` that its errors name.
    "orient=": "On the command line, that is --orient or --no-orient. ",
    "dtype=": "On the command line, that is --raw --dtype TYPE. ",
}
_SHARDS_AT_ONCE = 4  # More would only compete for the disk and the GIL.
_CHUNK_SAMPLES = 32  # About 4 MB of photos. The engine divides a chunk that turns out large.


class Packed(NamedTuple):
    written: Written
    skipped: list[str]
    """The error of each sample that was left out."""


@dataclass(frozen=True)
class ShardTask:
    """Writes one run of the dataset's shuffled order. The bytes depend on these fields alone."""

    dataset: Dataset
    """Indexed. A sample whose only field is `data` is a record that is serialised already."""
    seed: int
    number: int
    total: int
    path: str
    """Where the shard appears once it is complete."""
    output: str
    """For messages."""
    compression: str | None
    skip_bad: bool

    def __call__(
        self, advance: Callable[[int], None] = lambda count: None, threads: int | None = None
    ) -> Packed:
        size = len(self.dataset)
        run = run_of(self.number, self.total, size)
        key = randomness.key(self.seed, Purpose.SHUFFLE, 0)
        indices = randomness.permute(key, np.arange(run.start, run.stop), size)
        # An attempt that was given up for dead may still be writing, so each has its own file.
        attempt = f"{self.path}.{os.urandom(4).hex()}"
        writer = ShardWriter(attempt, self.output, self.compression)
        with _advised(), writer:
            skipped = self._write(indices, writer, advance, threads or default_threads())
            packed = Packed(writer.close(), skipped)
        sync(attempt)  # Now, while other shards are being written.
        os.replace(attempt, self.path)
        return packed

    def _write(
        self, indices: np.ndarray, writer: ShardWriter, advance: Callable[[int], None], threads: int
    ) -> list[str]:
        """Each thread reads a chunk, and writes it in its turn, while it is in the processor's
        cache. A loader would hand over the samples one by one, which takes longer than that."""
        plan, skipped = Plan(self.dataset._recipe), list[str]()
        job = Job(plan, Schedule.of(plan, (0, 1)), seed=0, epoch=0)

        def write(own: np.ndarray, earlier: Future | None) -> None:
            for chunk in job.chunks(
                Selection(own, own.astype(np.uint64)), plan.stages, job.context()
            ):
                if earlier:
                    earlier.result()
                chunk.check(tolerant=self.skip_bad)
                skipped.extend(str(error) for _, error in sorted(chunk.failures.items()))
                writer.write_many(map(_record, chunk.samples()), advance)

        threads = 2 * threads + 2 if plan.base.remote else threads
        pending: deque[Future] = deque()
        with ThreadPoolExecutor(threads, "feedline-pack") as pool:
            for start in range(0, len(indices), _CHUNK_SAMPLES):
                own = indices[start : start + _CHUNK_SAMPLES]
                pending.append(pool.submit(write, own, pending[-1] if pending else None))
                if len(pending) > 2 * threads:
                    pending.popleft().result()
            for future in pending:
                future.result()
        return skipped


def run_here(tasks: Sequence[ShardTask], advance: Callable[[int], None]) -> list[Packed]:
    """Runs a few tasks at a time. A failure or Ctrl-C stops the others at their next chunk."""
    width = min(len(tasks), _SHARDS_AT_ONCE)
    threads = -(-default_threads() // width)
    stop = threading.Event()

    def step(count: int) -> None:
        if stop.is_set():
            raise CancelledError
        advance(count)

    pool = ThreadPoolExecutor(width, "feedline-pack")
    try:
        futures = [pool.submit(task, step, threads) for task in tasks]
        for future in as_completed(futures):
            future.result()
        return [future.result() for future in futures]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def copy_in_order(
    dataset: Dataset, writer: ShardWriter, skip_bad: bool, advance: Callable[[int], None]
) -> Packed:
    """For a source whose random access is slow or impossible."""
    policy = "skip" if skip_bad else "raise"
    with _advised(), tool_loader(dataset, on_error=policy, seek_cache=0) as loader:
        return Packed(
            writer.write_all(map(_record, loader), advance), list(map(str, loader.errors))
        )


def _record(sample: Sample) -> Any:
    return sample["data"] if sample.keys() == {"key", "data"} else sample


@contextmanager
def _advised() -> Iterator[None]:
    try:
        yield
    except SampleError as error:
        advice = next((text for name, text in _OPTIONS.items() if name in error.reason), "")
        advice += "Nothing was written. --skip-bad leaves such samples out."
        raise DataError(f"{error} {advice}") from error
