"""A contender's process: takes jobs as JSON lines, times them, and idles in between."""

import ctypes
import gc
import importlib
import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from .checks import check
from .workloads import Job


def children() -> list[Path]:
    pids: list[str] = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # It has just ended.
            pids += (thread / "children").read_text().split()
    return [Path("/proc", pid) for pid in pids]


def cpu_seconds() -> float:
    ticks = 0
    for child in children():
        fields = (child / "stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


def peak_bytes() -> int:
    """This process's high-water mark, plus the memory that its workers do not share with it."""

    def total(path: Path, prefix: str) -> int:
        lines = path.read_text().splitlines()
        return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(prefix))

    workers = sum(total(child / "smaps_rollup", "Private_") for child in children())
    return total(Path("/proc/self/status"), "VmHWM") + workers


def forget_memory() -> None:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.


def warm_up(pipeline: Callable, job: Job) -> dict[str, Any]:
    with pipeline(job) as epoch:
        check(job, *next(iter(epoch())))
    return {}


def measure(pipeline: Callable, job: Job) -> dict[str, Any]:
    forget_memory()
    epochs: list[dict[str, float]] = []
    first_batch = None
    began = time.perf_counter()
    with pipeline(job) as epoch:
        deadline = time.perf_counter() + job.seconds
        while len(epochs) < job.epochs or time.perf_counter() < deadline:
            samples, cpu, start = 0, cpu_seconds(), time.perf_counter()
            for step, (*_, labels) in enumerate(epoch(), 1):
                samples += len(labels)
                now = time.perf_counter()
                first_batch = first_batch or now - began
                # Workers deliver together: cutting between them would waste a finished batch.
                if job.epochs == 1 and now - start > 2 * job.seconds and step % job.threads == 0:
                    break
            else:
                if not job.samples <= samples <= job.steps * job.batch:
                    raise ValueError(f"an epoch had {samples} samples, not {job.samples}")
            seconds = time.perf_counter() - start
            epochs.append({"samples": samples, "seconds": seconds, "cpu": cpu_seconds() - cpu})
        return {"epochs": epochs, "first_batch": first_batch, "memory": peak_bytes()}


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever the library prints goes to the log.
    pipeline = importlib.import_module(f".contenders.{sys.argv[1]}", __package__).pipeline
    for line in sys.stdin:
        job = Job(**json.loads(line))
        result = measure(pipeline, job) if job.epochs else warm_up(pipeline, job)
        gc.collect()  # Stops what a dropped pipeline left running before the next one's turn.
        print(json.dumps(result), file=replies, flush=True)


if __name__ == "__main__":
    main()
