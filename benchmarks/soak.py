"""Checks that a long run with bad files, and many short ones, leave nothing behind.

Run it as `python -m benchmarks.soak`. Linux only.
"""

import argparse
import os
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np
from PIL import Image

import feedline as fl

FILES = 100_000
DISTINCT = 2_000


def footprint() -> tuple[float, int, int]:
    """Resident megabytes, threads and open files."""
    time.sleep(0.1)  # A thread that has been joined stays listed for a moment.
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    threads, files = (len(os.listdir(f"/proc/self/{kind}")) for kind in ("task", "fd"))
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6, threads, files


def report(moment: str) -> None:
    print("{:<36}{:>8.1f} MB{:>4} threads{:>4} files".format(moment, *footprint()), flush=True)


def make_photos(folder: Path) -> list[Path]:
    """One in a hundred is missing, empty, cut short or a web page, in turn."""
    rng = np.random.default_rng(0)
    paths = [folder / f"{i}.jpg" for i in range(FILES)]
    for i, path in enumerate(paths[:DISTINCT]):
        small = Image.fromarray(rng.integers(0, 256, (12, 12, 3), np.uint8))
        small.resize(rng.integers(96, 200, 2).tolist()).save(path)
        if i % 100 == 0:
            content = [None, b"", path.read_bytes()[:-500], b"<html>404</html>"][i // 100 % 4]
            path.unlink() if content is None else path.write_bytes(content)
    for i in range(DISTINCT, FILES):
        paths[i].symlink_to(paths[i % DISTINCT])
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--loaders", type=int, default=1000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        steps = fl.Decode(), fl.RandomResizedCrop(64), fl.RandomFlip(), fl.Rescale(1 / 255)
        dataset = fl.from_arrays(image=make_photos(Path(folder))).shuffle().map(*steps).batch(64)
        report("before any loader")

        start, levels = time.monotonic(), []
        with dataset.loader(on_error="replace") as loader:
            for _ in range(args.samples // FILES):
                deque(loader, 0)
                levels.append(footprint())
                report(f"after epoch {loader.epoch}, {loader.stats().samples:,} samples")
        memory, threads, files = np.max(levels[1:], axis=0)
        print(
            f"Highest after epoch 2: memory {memory / levels[1][0] - 1:+.1%}, {threads:.0f} "
            f"threads, {files:.0f} files. {len(loader.errors)} distinct errors, "
            f"{time.monotonic() - start:.0f} s."
        )

        del loader
        for count in range(1, args.loaders + 1):
            next(iter(dataset.loader(on_error="replace")))
            if count in (args.loaders // 10, args.loaders):
                report(f"after {count:,} dropped loaders")


if __name__ == "__main__":
    main()
