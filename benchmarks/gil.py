"""The share of CPU time that holds the GIL, timed by `gil.c` in a process of its own."""

import ctypes
import hashlib
import json
import os
import subprocess
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from itertools import islice
from pathlib import Path

from .workloads import Job

LARGE = 256

Work = Callable[[], object]


def measure(jobs: dict[str, Job], scratch: Path, rounds: int) -> dict[str, list[float]]:
    """For each case, its share in each round."""
    source, library = Path(__file__).with_name("gil.c"), scratch.resolve() / "gil.so"
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, "-O2", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    output = subprocess.check_output(
        [
            sys.executable,
            "-m",
            __name__,
            str(rounds),
            json.dumps({name: asdict(job) for name, job in jobs.items()}),
        ],
        env=os.environ | {"LD_PRELOAD": str(library)},
    )
    return json.loads(output)


def cases(job: Job) -> Iterator[tuple[str, Work]]:
    from .contenders.ours import dataset, fields, pipeline

    with pipeline(job) as epoch:
        yield "first epoch", lambda: deque(epoch(), 0)
        if job.options.get("seek_cache") == 0:  # Every epoch is then a first one.
            return
        yield "later epochs", lambda: [deque(epoch(), 0) for _ in range(2)]

    # A real epoch is far longer.
    for name, batch in [
        ("a long epoch", job.batch),
        (f"a long epoch, in batches of {LARGE}", LARGE),
    ]:
        batches = dataset(job.recipe, job.path).repeat().batch(batch)
        with batches.loader(threads=job.threads, fields=fields(job.recipe)) as loader:
            steps, count = iter(loader), job.samples // batch
            deque(islice(steps, count), 0)
            yield name, partial(deque, islice(steps, 4 * count), 0)


def main(rounds: int, jobs: dict[str, Job]) -> None:
    library, api = ctypes.PyDLL(os.environ["LD_PRELOAD"]), ctypes.pythonapi
    library.find_conditions(api.PyEval_SaveThread, api.PyEval_RestoreThread)
    held = ctypes.c_long.in_dll(library, "held_nanoseconds")
    shares: dict[str, list[float]] = defaultdict(list)

    def clocks() -> tuple[int, int]:
        time.sleep(0)  # This thread's hold is counted when it ends.
        return held.value, time.process_time_ns()

    def run(name: str, work: Work) -> None:
        before = clocks()
        work()
        after = clocks()
        shares[name].append((after[0] - before[0]) / (after[1] - before[1]))

    for workload, job in jobs.items():
        for _, work in islice(cases(job), 1):  # An untimed epoch imports what the job needs.
            work()
        for _ in range(rounds):
            for name, work in cases(job):
                run(f"{workload}, {name}", work)

    # Two controls with known answers show that the cases are told apart.
    block = bytes(1 << 24)
    controls = {
        "control: a Python loop on two threads": lambda _: sum(i for i in range(200_000)),
        "control: hashing without the GIL on two threads": lambda _: hashlib.sha256(block),
    }
    with ThreadPoolExecutor(2) as pool:
        for name, task in [*controls.items()] * rounds:
            run(name, lambda task=task: list(pool.map(task, range(32))))
    print(json.dumps(shares))


if __name__ == "__main__":
    main(int(sys.argv[1]), {name: Job(**job) for name, job in json.loads(sys.argv[2]).items()})
