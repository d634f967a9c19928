"""Where an image's time goes in the native path: `python -m benchmarks.stages [--photos FOLDER]`.

Prints microseconds an image on one thread, for the photo workloads, with the seek index cold and
warm. Each chunk's fastest round counts. Reading the clock this often adds a few percent.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

import feedline as fl
from feedline.images import codecs as images
from feedline.io import storage

from .data import SHARED
from .workloads import MEAN, STD

# The first is timed here, and the others by the decoder, in the order of its `Stage`.
STAGES = (
    "read the file",
    "check markers, unstuff, CRC",
    "build Huffman tables",
    "Huffman",
    "dequantise, inverse DCT",
    "upsample, colour",
    "resample, write",
)
STEPS = {
    "crop": [fl.CropOrPad(208), fl.Standardize()],
    "imagenet": [fl.RandomResizedCrop(224), fl.RandomFlip(), fl.Normalize(MEAN, STD)],
    "resize": [fl.Resize(200, antialias=False), fl.Cast("float32")],
}
CHUNK, PHOTOS, ROUNDS = 16, 128, 7


def planned(paths, recipe):
    """The arguments that a loader gives `Painting` for these photos, taken from a real one."""
    calls, painting = [], images.Painting
    images.Painting = lambda *arguments: calls.append(arguments) or painting(*arguments)
    try:
        dataset = fl.from_arrays(image=paths).map(fl.Decode(), *STEPS[recipe]).batch(CHUNK)
        with dataset.loader(threads=1) as loader:
            *_, out = (batch["image"] for batch in loader)
    finally:
        images.Painting = painting
    views = np.concatenate([views for _, views, *_ in calls])
    _, _, style, *_ = calls[0]
    return views, style, np.zeros((len(paths), *out.shape[1:]), out.dtype)


def budget(paths, recipe):
    """Seconds an image in each stage, cold and then warm."""
    views, style, out = planned(paths, recipe)
    starts = range(0, len(paths), CHUNK)
    seconds = np.zeros((ROUNDS, 2, len(starts), len(STAGES)))
    for round_ in seconds:
        cache = images.SeekCache(1 << 30)
        for epoch in round_:
            for start, stages in zip(starts, epoch, strict=True):
                rows = slice(start, start + CHUNK)
                began = time.perf_counter()
                encoded, _ = storage.read_files(paths[rows])
                opened = images.open_images(encoded, images.Decoding())
                stages[0] = time.perf_counter() - began
                opened.jpegs.timed = True
                seek = cache, np.arange(len(paths))[rows]
                images.render(opened, views[rows], style, out[rows], seek)
                stages[1:] = opened.jpegs.seconds
    fastest = seconds.sum(axis=3, keepdims=True).argmin(axis=0, keepdims=True)
    return np.take_along_axis(seconds, fastest, axis=0)[0].sum(axis=1) / len(paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, help="a folder of JPEGs, for all three workloads")
    options = parser.parse_args()
    table, columns = Table("microseconds an image"), []
    for recipe, name in [("crop", "pets"), ("imagenet", "imagenet"), ("resize", "pets")]:
        found = (options.photos or SHARED / name).rglob("*")
        paths = sorted(str(path) for path in found if path.suffix.lower() in (".jpg", ".jpeg"))
        paths = paths[:: max(len(paths) // PHOTOS, 1)][:PHOTOS]
        for state, stages in zip(("cold", "warm"), budget(paths, recipe), strict=True):
            table.add_column(f"{recipe}\n{state}", justify="right")
            columns.append([*stages, stages.sum()])
    for stage, *row in zip((*STAGES, "total"), *columns, strict=True):
        table.add_row(stage, *(f"{value * 1e6:.0f}" for value in row))
    Console(width=100).print(table)


if __name__ == "__main__":
    main()
