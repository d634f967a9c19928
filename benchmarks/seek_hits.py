"""The seek index's hit rate by epoch when ranks share the data: `python -m benchmarks.seek_hits`.

Each rank has an index of its own, and a global shuffle gives it other photos each epoch. A photo is
a hit if this rank has had it before, so after `e` epochs the rate is about 1 - (1 - 1/ranks)^e.
"""

import argparse
from pathlib import Path

from .contenders.ours import dataset
from .data import Inputs


def hit_rates(photos: Path, ranks: int, epochs: int) -> list[float]:
    """Those of rank 0, which are like any other rank's."""
    rates, hits, misses = [], 0, 0
    with dataset("imagenet", str(photos)).batch(64).loader(shard=(0, ranks)) as loader:
        for _ in range(epochs):
            for _ in loader:
                pass
            stats = loader.stats()
            new_hits, new_misses = stats.seek_hits - hits, stats.seek_misses - misses
            rates.append(new_hits / (new_hits + new_misses))
            hits, misses = stats.seek_hits, stats.seek_misses
    return rates


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.seek_hits", description=__doc__)
    parser.add_argument("--photos", type=Path, default=Inputs.imagenet, help="a folder of JPEGs")
    parser.add_argument("--scratch", type=Path, default=Path("build/bench/data"))
    args = parser.parse_args()
    photos = Inputs(args.scratch, imagenet=args.photos.resolve()).path("imagenet", 2048)
    shown = (1, 2, 3, 4, 6, 8, 12, 16)
    print("| Ranks |", " | ".join(f"Epoch {epoch}" for epoch in shown), "|")
    print("|---" * (len(shown) + 1) + "|")
    for ranks in (2, 8):
        rates = hit_rates(photos, ranks, shown[-1])
        print(f"| {ranks} |", " | ".join(f"{rates[epoch - 1]:.0%}" for epoch in shown), "|")


if __name__ == "__main__":
    main()
