"""The seek index when ranks share the data: `python -m benchmarks.seek_hits`.

Without a folder each rank has an index of its own, and a global shuffle gives it other photos each
epoch, so after `e` epochs about 1 - (1 - 1/ranks)^e of them hit. With a folder, the ranks are real
processes that meet after each batch, as in training. The last table is the CPU time of an epoch
with the stored index over that with the one in memory, in pairs that take turns to go first.
"""

import argparse
import itertools
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .contenders.ours import dataset
from .data import Inputs

SHOWN = (1, 2, 3, 4, 6, 8, 12, 16)
RANKS = 8


def distinct_copy(photos: Path, out: Path) -> Path:
    """The benchmark's photos repeat, and a stored index would know a repeat by its content."""
    for number, path in enumerate(sorted(photos.glob("*/*"))):
        (out / path.parent.name).mkdir(parents=True, exist_ok=True)
        (out / path.relative_to(photos)).write_bytes(path.read_bytes() + b"%d" % number)
    return out


def loader_of(photos: Path, recipe: str = "imagenet", **options):
    return dataset(recipe, str(photos)).batch(64).loader(threads=1, **options)


def counts(photos: Path, epochs: int, barrier=None, **options) -> list[tuple[int, int]]:
    """One rank's hits and look-ups in each epoch."""
    totals = [(0, 0)]
    with loader_of(photos, **options) as loader:
        for _ in range(epochs):
            for _ in loader:
                if barrier:
                    barrier.wait(timeout=300)
            stats = loader.stats()
            totals.append((stats.seek_hits, stats.seek_hits + stats.seek_misses))
    return [(b[0] - a[0], b[1] - a[1]) for a, b in itertools.pairwise(totals)]


def shared_rates(photos: Path, folder: Path, epochs: int, seed: int) -> list[float]:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(RANKS, context) as pool:
        options = {"barrier": manager.Barrier(RANKS), "seek_folder": folder, "seed": seed}
        ranks = [
            pool.submit(counts, photos, epochs, shard=(rank, RANKS), **options)
            for rank in range(RANKS)
        ]
        by_epoch = zip(*(rank.result() for rank in ranks), strict=True)
        return [sum(h for h, _ in epoch) / sum(n for _, n in epoch) for epoch in by_epoch]


def cpu_seconds(loader) -> float:
    start = time.process_time()
    for _ in loader:
        pass
    return time.process_time() - start


def paired(stored, memory, turn: int) -> float:
    seconds = {loader: cpu_seconds(loader) for loader in (stored, memory)[:: (-1) ** turn]}
    return seconds[stored] / seconds[memory]


def ratios(photos: Path, recipe: str, scratch: Path, pairs: int) -> tuple[list, list]:
    """For first epochs, which fill the index, and for later ones."""
    cold = []
    for turn in range(pairs):
        folder = scratch / f"{recipe}-{turn}"
        with (
            loader_of(photos, recipe, seed=0, seek_folder=folder) as stored,
            loader_of(photos, recipe, seed=0) as memory,
        ):
            cold.append(paired(stored, memory, turn))
    with (
        loader_of(photos, recipe, seed=0, seek_folder=folder) as stored,
        loader_of(photos, recipe, seed=0) as memory,
    ):
        for turn in range(3):  # The index in memory grows for some epochs.
            paired(stored, memory, turn)
        return cold, [paired(stored, memory, turn) for turn in range(pairs)]


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.seek_hits", description=__doc__)
    parser.add_argument("--photos", type=Path, default=Inputs.imagenet, help="a folder of JPEGs")
    parser.add_argument("--scratch", type=Path, default=Path("build/bench/data"))
    parser.add_argument("--samples", type=int, default=2048)
    parser.add_argument("--pairs", type=int, default=9)
    args = parser.parse_args()
    source = Inputs(args.scratch, imagenet=args.photos.resolve()).path("imagenet", args.samples)
    with tempfile.TemporaryDirectory(dir=args.scratch) as name:
        scratch = Path(name)
        photos, folder = distinct_copy(source, scratch / "photos"), scratch / "seek"
        print("| Ranks, each with its own index |", " | ".join(f"Epoch {e}" for e in SHOWN), "|")
        print("|---" * (len(SHOWN) + 1) + "|")
        for ranks in (2, RANKS):
            rates = [hits / seen for hits, seen in counts(photos, SHOWN[-1], shard=(0, ranks))]
            print(f"| {ranks} |", " | ".join(f"{rates[e - 1]:.0%}" for e in SHOWN), "|")

        print(f"\n| {RANKS} ranks with one folder | Epoch 1 | Epoch 2 |\n|---|---|---|")
        for seed, run in enumerate(["First run", "Later run"]):
            rates = shared_rates(photos, folder, 2, seed)
            print(f"| {run} |", " | ".join(f"{rate:.1%}" for rate in rates), "|")
        sizes = [path.stat().st_size for path in folder.iterdir()]
        share = sum(sizes) / sum(path.stat().st_size for path in photos.glob("*/*"))
        each = sum(sizes) / args.samples
        print(f"\n{len(sizes)} files: {each:,.0f} bytes a photo, {share:.1%} of the photos' size.")

        print("\n| CPU time, stored / in memory | First epoch | Warm |\n|---|---|---|")
        for recipe in ("imagenet", "crop"):
            columns = map(spread, ratios(photos, recipe, scratch, args.pairs))
            print(f"| `{recipe}` |", " | ".join(columns), "|")


if __name__ == "__main__":
    main()
