"""Where an image's time goes in the native path: `python -m benchmarks.stages [--photos FOLDER]`.

Prints microseconds an image on one thread, for the photo workloads, with the seek index cold and
warm. Each chunk's fastest round counts. Reading the clock this often adds a few percent.
"""

import argparse
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

import feedline as fl
from feedline.data import buffers
from feedline.images.codecs import SeekCache
from feedline.plan.plan import Plan
from feedline.run.job import Job, Selection
from feedline.run.schedule import Schedule

from .data import SHARED
from .recipes import MEAN, STD

# The first is timed here, and the others by the decoder, in the order of its `Stage`.
STAGES = (
    "read the header",
    "read, check markers, unstuff, CRC",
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


def budget(paths, recipe):
    """Seconds an image in each stage, cold and then warm."""
    plan = Plan(fl.from_arrays(image=paths).map(fl.Decode(), *STEPS[recipe])._recipe)
    starts = range(0, len(paths), CHUNK)
    seconds = np.zeros((ROUNDS, 2, len(starts), len(STAGES)))
    buffers.use(buffers.BufferPool(2))
    for round_ in seconds:
        job = Job(plan, Schedule.of(plan, (0, 1)), 0, 0, seek=SeekCache(1 << 30))
        for epoch in round_:
            for start, stages in zip(starts, epoch, strict=True):
                rows = np.arange(start, min(start + CHUNK, len(paths)))
                context = job.context()
                planned, _ = job.prepare(Selection(rows, rows.astype("u8")), plan.stages, context)
                jpegs = planned.chunk.columns["image"].origin.origin.codecs[0].jpegs
                jpegs.timed = True
                stages[0] = context.seconds["read"]
                list(job.render(planned, context))
                stages[1:] = jpegs.seconds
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
