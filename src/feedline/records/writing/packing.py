"""The work behind `feedline pack`, as a task per shard that any process can run, and run again."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feedline.dataset import Dataset, tool_loader
from feedline.errors import DataError, SampleError
from feedline.io.publish import sync
from feedline.order import randomness
from feedline.order.randomness import Purpose
from feedline.records.shards import run_of
from feedline.records.writing.shard_writer import ShardWriter, Written
from feedline.run.machine import default_threads

_OPTIONS = {  # For the arguments of `Decode` that its errors name.
    "orient=": "On the command line, that is --orient or --no-orient. ",
    "dtype=": "On the command line, that is --raw --dtype TYPE. ",
}
_SHARDS_AT_ONCE = 4  # More would only compete for the disk and the GIL.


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
        packed = write_dataset(
            self.dataset.select(indices), writer, self.skip_bad, advance, threads
        )
        sync(attempt)  # Now, while other shards are being written.
        os.replace(attempt, self.path)
        return packed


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


def write_dataset(
    dataset: Dataset,
    writer: ShardWriter,
    skip_bad: bool,
    advance: Callable[[int], None],
    threads: int | None = None,
) -> Packed:
    policy = "skip" if skip_bad else "raise"
    with tool_loader(dataset, threads=threads, on_error=policy, seek_cache=0) as loader:

        def records() -> Iterator[Any]:
            try:
                for sample in loader:
                    yield sample["data"] if sample.keys() == {"key", "data"} else sample
            except SampleError as error:
                advice = next((text for name, text in _OPTIONS.items() if name in error.reason), "")
                advice += "Nothing was written. --skip-bad leaves such samples out."
                raise DataError(f"{error} {advice}") from error

        return Packed(writer.write_all(records(), advance), list(map(str, loader.errors)))
