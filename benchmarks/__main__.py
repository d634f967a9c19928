"""Runs the benchmark: every contender in a process of its own, in interleaved rounds."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from . import chart, gil, report
from .data import Inputs
from .workloads import BASES, CONTENDERS, GIL_WORKLOADS, ISAS, WORKLOADS, Job, read_through

ROOT = Path(__file__).resolve().parents[1]


def python_of(contender: str, args: argparse.Namespace) -> str:
    pythons = {"tensorflow": args.tensorflow_python, "vision": args.vision_python}
    return pythons.get(CONTENDERS[contender].env, sys.executable)


class Player:
    """The processes of one contender. They outlive the rounds, and idle between their turns."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        contender = CONTENDERS[name]
        self.log = args.scratch / f"{name}.log"
        command = [python_of(name, args), "-m", "benchmarks.worker"]
        with self.log.open("w") as log:
            self.processes = [
                subprocess.Popen(
                    [*command, contender.module],
                    cwd=ROOT,
                    env={**os.environ, "CUDA_VISIBLE_DEVICES": "", **contender.variables},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                )
                for _ in range(contender.processes)
            ]

    def run(self, job: Job) -> list[dict[str, Any]]:
        for process in self.processes:
            print(json.dumps(asdict(job)), file=process.stdin, flush=True)
        replies = [process.stdout.readline() for process in self.processes]
        if not all(replies):
            raise RuntimeError(f"{self.log} ends:\n{self.log.read_text()[-2000:]}")
        return [json.loads(reply) for reply in replies]

    def close(self) -> None:
        for process in self.processes:
            process.communicate()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    names = [*WORKLOADS, "gil", "import"]
    gil_help = "gil covers the workloads named with it, or all that it can"
    add("--workloads", nargs="+", choices=names, default=names, help=gil_help)
    add("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=1.0, help="no further epoch starts after this long")
    add("--threads", type=int, default=2, help="threads or workers, and cores to run on")
    add("--photos", type=Path, help="a folder of JPEGs for all the photo workloads")
    add("--tensorflow-python", default=sys.executable, help="has TensorFlow")
    add("--vision-python", default=sys.executable, help="has the group bench-vision")
    add("--scratch", type=Path, default=ROOT / "build/bench/data", help="takes about 8 GB")
    add("--out", type=Path, default=ROOT / "build/bench", help="folder for the results")
    return parser.parse_args()


def runnable(contender: str) -> bool:
    """Whether this processor has the instruction set that the contender asks for, if any."""
    from feedline._native import images

    isa = contender.removeprefix("feedline-")
    return isa not in ISAS or isa in images.instruction_sets()


def absent(contender: str, args: argparse.Namespace) -> bool:
    """Whether its package is one that some machines cannot install, and is missing."""
    package = CONTENDERS[contender].optional
    program = f"import importlib.util; exit(importlib.util.find_spec({package!r}) is None)"
    return bool(package and subprocess.call([python_of(contender, args), "-c", program]))


def make_job(workload: str, contender: str, inputs: Inputs, args: argparse.Namespace) -> Job:
    what, who = WORKLOADS[workload], CONTENDERS[contender]
    samples = who.samples or what.samples
    path = str(inputs.path(what.data, samples))
    threads, epochs = who.threads or args.threads, min(who.epochs, what.epochs)
    return Job(what.recipe, path, samples, what.batch, threads, who.options, epochs, args.seconds)


def run_workloads(args: argparse.Namespace, inputs: Inputs, results: dict[str, Any]) -> None:
    wanted = {
        who for name in WORKLOADS if name in args.workloads for who in WORKLOADS[name].contenders
    }
    wanted = set(filter(runnable, wanted & set(args.contenders)))
    results["skipped"] = sorted(who for who in wanted if absent(who, args))
    wanted -= set(results["skipped"])
    groups: dict[str, dict[tuple[str, str], Job]] = {}
    for name, workload in WORKLOADS.items():
        for who in workload.contenders:
            if name in args.workloads and who in wanted:
                group = groups.setdefault(BASES.get(name, name), {})
                group[name, who] = make_job(name, who, inputs, args)
    os.sync()  # Writing new inputs back to disk must not overlap the timing.

    with ExitStack() as stack:
        names = {who for jobs in groups.values() for _, who in jobs}
        players = {who: stack.enter_context(closing(Player(who, args))) for who in names}
        for title, jobs in groups.items():
            began = time.monotonic()
            for path in {job.path for job in jobs.values()}:
                read_through(Path(path))
            for round_ in range(args.rounds + 1):  # Round 0 warms up, and checks the output.
                for name, who in list(jobs)[:: -1 if round_ % 2 else 1]:
                    job = jobs[name, who]
                    try:
                        turn = players[who].run(job if round_ else replace(job, epochs=0))
                    except RuntimeError as error:
                        print(f"{who} failed on {name}. {error}", file=sys.stderr)
                        results["failed"].append(f"{who} on {name}")
                        del jobs[name, who]
                        players[who].close()
                        players[who] = stack.enter_context(closing(Player(who, args)))
                        continue
                    if round_:
                        results["turns"].setdefault(name, {}).setdefault(who, []).append(turn)
            print(f"{title}: {time.monotonic() - began:.0f} s", file=sys.stderr)
            (args.out / "results.json").write_text(json.dumps(results))


def import_seconds(rounds: int, scratch: Path) -> dict[str, float]:
    """From cached bytecode, as after `pip install`. Feedline's names load on first use."""
    variables = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch)}
    program = "import time; t = time.perf_counter(); {}; print(time.perf_counter() - t)"
    statements = ("import numpy", "import feedline", "from feedline import Dataset")
    times: dict[str, list[float]] = {statement: [] for statement in statements}
    for _ in range(2 * rounds + 1):
        for name, values in times.items():
            output = subprocess.check_output(
                [sys.executable, "-c", program.format(name)], env=variables
            )
            values.append(float(output))
    return {name: statistics.median(values) for name, values in times.items()}


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, os.uname().machine)


def main() -> None:
    args = parse_arguments()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: args.threads])
    args.scratch = args.scratch.resolve()
    for folder in (args.scratch, args.out):
        folder.mkdir(parents=True, exist_ok=True)
    os.environ["FEEDLINE_CACHE"] = str(args.scratch / "cache")
    os.environ["HF_HOME"] = str(args.scratch / "huggingface")
    inputs = Inputs(args.scratch, *[args.photos.expanduser().resolve()] * 2 if args.photos else ())

    results: dict[str, Any] = {"processor": processor(), "turns": {}, "failed": []}
    results |= {"threads": args.threads, "rounds": args.rounds}
    run_workloads(args, inputs, results)
    if "gil" in args.workloads:
        names = [name for name in GIL_WORKLOADS if name in args.workloads] or GIL_WORKLOADS
        jobs = {name: make_job(name, GIL_WORKLOADS[name], inputs, args) for name in names}
        results["gil"] = gil.measure(jobs, args.scratch, args.rounds)
    if "import" in args.workloads:
        results["import"] = import_seconds(args.rounds, args.scratch / "bytecode")

    text = report.markdown(results)
    (args.out / "results.json").write_text(json.dumps(results))
    (args.out / "results.md").write_text(text)
    (args.out / "chart.svg").write_text(chart.svg(results))
    print(text)
    sys.exit(1 if results["failed"] else 0)


if __name__ == "__main__":
    main()
