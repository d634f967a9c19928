"""Time and memory from the start of Python to the first shuffled, decoded batch of a long list.

Also the time that a stratified split of it takes.

The list names as many different paths as it has lines, in the style of ImageNet's. They lead, by
links, to a few drawn photos, so that the benchmark needs no large dataset.

Usage: python benchmarks/long_list.py [--lines 1300000 13000000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET_LINES, TARGET_SECONDS, TARGET_MB = 1_300_000, 5, 300
TARGET_SPLIT_SECONDS = 2
FILES = 1300

FIRST_BATCH = """
import sys
import feedline as fl

dataset = fl.image_list(sys.argv[1]).shuffle()
dataset = dataset.map(fl.Decode(), fl.RandomResizedCrop(224), fl.Standardize()).batch(64)
with dataset.loader(threads=2) as loader:
    assert next(iter(loader))["image"].shape == (64, 224, 224, 3)
"""


SPLIT = """
import sys, time
import feedline as fl

dataset = fl.image_list(sys.argv[1])
start = time.perf_counter()
dataset.split(0.8, 0.2, stratify=True)
print(time.perf_counter() - start)
"""


def write_list(folder: Path, lines: int) -> Path:
    from PIL import Image

    (folder / "photos").mkdir()
    (folder / "train").mkdir()
    Image.effect_noise((500, 375), 20).convert("RGB").save(folder / "photo.jpg")
    names = [f"n01440764_{number:05}.JPEG" for number in range(FILES)]
    for name in names:
        os.link(folder / "photo.jpg", folder / "photos" / name)
    with open(folder / "train.txt", "w") as file:
        for number in range(lines // FILES):
            (folder / f"train/n{number:08}").symlink_to("../photos")
            file.writelines(f"train/n{number:08}/{name} {number % 1000}\n" for name in names)
    return folder / "train.txt"


def first_batch(path: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of a fresh process."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", FIRST_BATCH, path]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The measured process failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--lines", type=int, nargs="+", default=[TARGET_LINES, 10 * TARGET_LINES])
    missed = False
    for lines in parser.parse_args().lines:
        with tempfile.TemporaryDirectory() as folder:
            seconds, megabytes = first_batch(path := write_list(Path(folder), lines))
            splitting = float(subprocess.check_output([sys.executable, "-c", SPLIT, path]))
        share = max(lines / TARGET_LINES, 1)
        missed |= seconds > share * TARGET_SECONDS or megabytes > share * TARGET_MB
        missed |= splitting > share * TARGET_SPLIT_SECONDS
        print(
            f"{lines:>11,} lines: {seconds:5.1f} s (target {share * TARGET_SECONDS:.0f}), "
            f"{megabytes:5,.0f} MB (target {share * TARGET_MB:,.0f}), "
            f"split in {splitting:.1f} s (target {share * TARGET_SPLIT_SECONDS:.0f})"
        )
    sys.exit(missed)


if __name__ == "__main__":
    main()
