"""CIFAR-10's binary batches, with the usual padded random crop and flip.

Usage: python cifar10.py data_batch_*.bin
"""

import sys

import feedline as fl

LAYOUT = {"label": "u1", "image": ("u1", (3, 32, 32))}


def pipeline(paths):
    return (
        fl.fixed_records(paths, LAYOUT)
        .shuffle()
        .map(fl.ChannelsLast(), fl.RandomCrop(32, padding=4), fl.RandomFlip(), fl.Rescale(1 / 255))
        .map(fl.Cast("int64", field="label"))  # PyTorch's one_hot takes no other type.
        .batch(128)
    )


if __name__ == "__main__":
    with pipeline(sys.argv[1:]).loader(seed=0) as loader:
        for batch in loader:
            print(batch["image"].shape, batch["image"].dtype, batch["label"][:8])
