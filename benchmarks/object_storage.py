"""The first epoch of `imagenet` from packed records: on an S3 server, and on the local disk.

Usage: python -m benchmarks.object_storage

It needs Linux, s3fs, and SeaweedFS's `weed` on the path. The server runs on loopback, behind a
relay that delays each request. Both take their CPU time from the cores that the loader uses.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import feedline as fl

from .data import Inputs
from .recipes import MEAN, STD

ROOT = Path(__file__).resolve().parents[1]
WINDOW = 256


def first_epoch(pattern: str) -> dict[str, float]:
    """Timed from before the files are listed. Only importing and making the client are left out."""
    if "://" in pattern:
        fl.files(pattern.partition("/packed")[0] + "/.ready")
    start, cpu = time.perf_counter(), time.process_time()
    steps = fl.Decode(), fl.RandomResizedCrop(224), fl.RandomFlip(), fl.Normalize(MEAN, STD)
    batches = fl.tfrecords(pattern).shuffle(window=WINDOW).map(*steps).batch(64)
    with batches.loader(threads=2) as loader:
        samples = sum(len(batch["label"]) for batch in loader)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    return {"samples": samples, "rate": samples / seconds, "loader": cpu / samples}


def in_new_process(pattern: str, variables: dict[str, str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", __spec__.name, "--epoch", pattern]
        environment = os.environ | variables | {"FEEDLINE_CACHE": cache}
        return json.loads(subprocess.check_output(command, env=environment, cwd=ROOT))


def cpu_seconds(process: subprocess.Popen) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def compare(options: argparse.Namespace) -> None:
    import s3

    folder = Inputs(options.scratch).path("imagenet", options.samples).parent
    shards = folder / f"packed-{options.shards}"
    if not shards.exists():
        pack = [sys.executable, "-m", "feedline", "pack", folder / "data", shards / "packed"]
        subprocess.run([*pack, f"--shards={options.shards}"], check=True, capture_output=True)
    runs: dict[str, list[dict[str, float]]] = {"local": [], "S3": []}
    with (
        tempfile.TemporaryDirectory() as store,
        s3.server(store) as (server, port, client),
        s3.relay(port, options.delay) as (relay, endpoint),
    ):
        for path in shards.iterdir():
            client.pipe(f"{s3.BUCKET}/{path.name}", path.read_bytes())
        os.sync()
        patterns = {"local": f"{shards}/packed-*", "S3": f"s3://{s3.BUCKET}/packed-*"}
        services = {"server": server, "relay": relay}
        for name in [*patterns] * options.rounds:
            before = {part: cpu_seconds(process) for part, process in services.items()}
            run = in_new_process(patterns[name], s3.environment(endpoint))
            assert run["samples"] == options.samples
            for part, process in services.items():
                run[part] = (cpu_seconds(process) - before[part]) / options.samples
            runs[name].append(run)

    print("| Data | Samples a second | Range | Loader CPU µs a sample | Server | Relay |")
    print("|---|---|---|---|---|---|")
    rates = {name: [run["rate"] for run in runs[name]] for name in runs}
    for name, rate in rates.items():
        cpu = (f"{median(r[p] for r in runs[name]) * 1e6:.0f}" for p in ("loader", *services))
        spread = f"{min(rate):,.0f} to {max(rate):,.0f}"
        print(f"| {name} | {median(rate):,.0f} | {spread} | {' | '.join(cpu)} |")
    print(f"\nS3 runs at {median(rates['S3']) / median(rates['local']):.0%} of the local rate.")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.object_storage", description=__doc__)
    add = parser.add_argument
    add("--samples", type=int, default=8192)
    add("--shards", type=int, default=8)
    add("--rounds", type=int, default=7)
    add("--delay", type=float, default=0.02, help="seconds added to each request")
    add("--scratch", type=Path, default=ROOT / "build/bench/data")
    add("--epoch", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.epoch:
        print(json.dumps(first_epoch(options.epoch)))
        return
    sys.path.append(str(ROOT / "tests"))  # The server and its isolation are the tests'.
    import isolation

    if isolation.inside():
        compare(options)
    else:
        result = isolation.run([sys.executable, "-m", __spec__.name, *sys.argv[1:]], timeout=1800)
        print(result.stdout, end="")
        sys.exit(result.returncode)


if __name__ == "__main__":
    main()
