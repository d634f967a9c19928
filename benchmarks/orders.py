"""Time and memory until each way of choosing samples gives its first batch, on a long list.

Each runs in a fresh process, from the moment that the list has been read. Memory is the peak of
what Python and NumPy allocate on top of the list, in a second run, since counting it takes time.

Usage: python benchmarks/orders.py [--lines 1300000 13000000] [--only folds mix]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

TARGET_LINES, TARGET_SECONDS, TARGET_MB = 1_300_000, 2, 100
CLASSES = 1000

ORDERS = {
    "split": "photos.split(0.8, 0.2, stratify=True)[0].shuffle().batch(256)",
    "folds": "photos.folds(5, stratify=True)[0][0].shuffle().batch(256)",
    "grouped folds": "photos.folds(5, stratify=True, groups=patients)[0][0].shuffle().batch(256)",
    "column": "photos.select(photos.column('label') < 500).shuffle().batch(256)",
    "join": "photos.join(table, on='id').shuffle().batch(256)",
    "mix": "fl.mix([photos, photos], [3, 1]).batch(256)",
    "per_class": "photos.shuffle().batch(256, per_class=4)",
    "by": "photos.shuffle().batch(256, by=buckets)",
}

MEASURE = """
import sys, time, tracemalloc, warnings
import numpy as np
import feedline as fl

path, order, counting = sys.argv[1:]
warnings.simplefilter("ignore")  # No photo is read, so none is there.
photos, rng = fl.image_list(path), np.random.default_rng(0)
patients = rng.integers(0, len(photos) // 10, len(photos))
buckets = np.array([(512, 512), (448, 576), (576, 448)])[rng.integers(0, 3, len(photos))]
if "table" in order:
    table = fl.from_arrays(id=[f"photo_{n:08}" for n in rng.permutation(len(photos))])
if counting:
    tracemalloc.start()
start = time.perf_counter()
with eval(order).loader(threads=2, fields=("key",)) as loader:
    assert len(next(iter(loader))[0]) == 256
print(tracemalloc.get_traced_memory()[1] / 1e6 if counting else time.perf_counter() - start)
"""


def write_list(folder: Path, lines: int) -> Path:
    with open(path := folder / "train.txt", "w") as file:
        file.writelines(
            f"train/n{n % CLASSES:08}/photo_{n:08}.JPEG {n % CLASSES}\n" for n in range(lines)
        )
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lines", type=int, nargs="+", default=[TARGET_LINES, 10 * TARGET_LINES])
    parser.add_argument("--only", nargs="+", choices=ORDERS, default=list(ORDERS))
    options, missed = parser.parse_args(), False
    for lines in options.lines:
        share = max(lines / TARGET_LINES, 1)
        targets = f"{share * TARGET_SECONDS:.0f} s and {share * TARGET_MB:,.0f} MB"
        print(f"{lines:,} samples, with targets of {targets}")
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-c", MEASURE, str(write_list(Path(folder), lines))]
            for name in options.only:
                seconds, megabytes = (
                    float(subprocess.check_output([*command, ORDERS[name], counting]))
                    for counting in ("", "yes")
                )
                missed |= seconds > share * TARGET_SECONDS or megabytes > share * TARGET_MB
                print(f"  {name:<14}{seconds:6.2f} s {megabytes:7,.0f} MB", flush=True)
    sys.exit(missed)


if __name__ == "__main__":
    main()
