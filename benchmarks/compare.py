"""This checkout against any commit: `python -m benchmarks.compare COMMIT`.

Whole runs differ by more than most changes gain. So the two builds take many short turns, one epoch
each on one thread of one core, and CPU time is compared within each pair of turns. A factor above 1
means that this checkout is faster. It is the median, with the quartiles in brackets.
"""

import argparse
import gc
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from .data import Inputs
from .workloads import WORKLOADS

ROOT = Path(__file__).resolve().parents[1]
SAMPLES, WARMING_EPOCHS = 512, 6


def installed(commit: str, scratch: Path) -> Path:
    """A folder with that commit's package, which is built once."""
    name = subprocess.check_output(["git", "rev-parse", commit], cwd=ROOT, text=True).strip()
    target = scratch / f"feedline-{name}"
    if not target.exists():
        with tempfile.TemporaryDirectory() as source:
            tree = subprocess.check_output(["git", "archive", name], cwd=ROOT)
            subprocess.run(["tar", "-xC", source], input=tree, check=True)
            options = ["--quiet", "--no-deps", "--no-build-isolation", "--target", target]
            subprocess.run([sys.executable, "-m", "pip", "install", *options, source], check=True)
    return target


def serve(workload: str, path: str, index: str) -> None:
    """Answers each line of input with the CPU seconds that an epoch took."""
    from .contenders import ours

    what = WORKLOADS[workload]
    batches = ours.batches(what.recipe, path, what.batch)
    options = {"threads": 1, "fields": ours.fields(what.recipe), "seed": 0}
    loader = batches.loader(**options, **({"seek_cache": 0} if index == "off" else {}))
    for _ in sys.stdin:
        if index == "cold":
            loader.close()
            loader = batches.loader(**options)
        gc.collect()
        start = time.process_time()
        for _ in loader:
            pass
        print(time.process_time() - start, flush=True)


def side(package: Path | None, *arguments: str) -> subprocess.Popen[str]:
    # Without `site`, an editable install of this checkout cannot take the other package's place.
    path = f"{package}{os.pathsep}{sysconfig.get_path('platlib')}"
    program = "import sys; from benchmarks.compare import serve; serve(*sys.argv[1:])"
    return subprocess.Popen(
        [sys.executable, *(["-S"] if package else []), "-c", program, *arguments],
        cwd=ROOT,
        env=os.environ | ({"PYTHONPATH": path} if package else {}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def turn(process: subprocess.Popen[str]) -> float:
    print(file=process.stdin, flush=True)
    return float(process.stdout.readline()) / SAMPLES * 1e6


def compare(package: Path, turns: int, workload: str, path: str, index: str) -> str:
    with side(package, workload, path, index) as old, side(None, workload, path, index) as new:
        for process in [old, new] * (WARMING_EPOCHS if index == "warm" else 1):
            turn(process)
        times: dict[subprocess.Popen[str], list[float]] = {old: [], new: []}
        for number in range(turns):
            for process in (old, new) if number % 2 else (new, old):
                times[process].append(turn(process))
    factors = [before / after for before, after in zip(*times.values(), strict=True)]
    low, middle, high = statistics.quantiles(factors)
    before, after = map(statistics.median, times.values())
    return f"{before:7.0f} -> {after:5.0f} us a sample: {middle:.2f}x ({low:.2f} to {high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.compare", description=__doc__)
    add = parser.add_argument
    add("commit", help="or a folder that holds a built package")
    add("--workloads", nargs="+", choices=WORKLOADS, default=["imagenet", "crop", "resize"])
    add("--index", nargs="+", choices=["cold", "warm", "off"], default=["cold", "warm"])
    add("--turns", type=int, default=30)
    add("--scratch", type=Path, default=ROOT / "build/bench/data")
    args = parser.parse_args()
    scratch, given = args.scratch.resolve(), Path(args.commit).resolve()
    package = given if given.is_dir() else installed(args.commit, scratch)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    for workload in args.workloads:
        path = str(Inputs(scratch).path(WORKLOADS[workload].data, SAMPLES))
        for index in args.index:
            print(f"{workload:12}{index:5}{compare(package, args.turns, workload, path, index)}")


if __name__ == "__main__":
    main()
