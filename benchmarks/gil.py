"""The share of CPU time that holds the GIL, sampled on the CPU clock by `gil.c`."""

import ctypes
import hashlib
import os
import subprocess
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

from .workloads import Job

MANY = 32


class Sampler:
    def __init__(self, scratch: Path) -> None:
        source, library = Path(__file__).with_name("gil.c"), scratch / "gil.so"
        compiler = os.environ.get("CC", "cc")
        subprocess.run([compiler, "-shared", "-fPIC", source, "-o", library], check=True)
        self.library = ctypes.CDLL(str(library))

    def add(self, counts: dict[str, int], work: Callable[[], object]) -> None:
        """Runs `work`, and adds its `samples` and those of them `holding` the GIL to `counts`."""
        self.library.set_sampling(1)
        work()
        self.library.set_sampling(0)
        for name in ("samples", "holding"):
            counter = ctypes.c_long.in_dll(self.library, name)
            counts[name] = counts.get(name, 0) + counter.value
            counter.value = 0


def measure(jobs: list[Job], scratch: Path, seconds: float) -> dict[str, dict[str, int]]:
    from feedline.engine.sizing import Sizer

    from .contenders.ours import dataset, pipeline

    sampler = Sampler(scratch)
    results: dict[str, dict[str, int]] = {}
    for job in jobs:
        first = results[f"{job.recipe}, first epoch"] = {}
        later = results[f"{job.recipe}, later epochs"] = {}
        deadline = time.monotonic() + 8 * seconds
        while time.monotonic() < deadline:
            with pipeline(job) as epoch:
                for counts in (first, later, later):
                    sampler.add(counts, lambda: deque(epoch(), 0))

        # A real epoch is far longer. Chunks grow with the thread count, so the second row borrows
        # those of a large machine.
        batches = dataset(job.recipe, job.path).repeat().batch(job.batch)
        for threads, name in (job.threads, ""), (MANY, f", in the chunks of {MANY} threads"):
            counts = results[f"{job.recipe}, a long epoch{name}"] = {}
            with batches.loader(threads=job.threads) as loader:
                loader._sizer = Sizer(threads)
                steps = iter(loader)
                deque(islice(steps, 2 * job.steps), 0)
                deadline = time.monotonic() + 3 * seconds
                while time.monotonic() < deadline:
                    sampler.add(counts, partial(deque, islice(steps, job.steps), 0))

    # Two controls with known answers show that the sampler tells the cases apart.
    block = bytes(1 << 24)
    controls = {
        "control: a Python loop on two threads": lambda _: sum(i for i in range(200_000)),
        "control: hashing without the GIL on two threads": lambda _: hashlib.sha256(block),
    }
    with ThreadPoolExecutor(2) as pool:
        for name, task in controls.items():
            counts = results[name] = {}
            sampler.add(counts, lambda task=task: list(pool.map(task, range(32))))
    return results
