"""Pipelines over the files in `inputs/`, and a digest of all that each gives.

`python tests/golden/pipelines.py NAME...` prints digests for `digests.json`. Run it with the
release whose results are to be kept, and only for pipelines that are new.
"""

import contextlib
import hashlib
import json
import sys
from pathlib import Path

import numpy as np

import feedline as fl

INPUTS = Path(__file__).with_name("inputs")
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CROP = fl.Decode(), fl.RandomResizedCrop(12), fl.RandomFlip()
UNIT = fl.Rescale(1 / 255), fl.Normalize(MEAN, STD), fl.ChannelsFirst()
BOXES = {"image": "file", "boxes": ["x0", "y0", "x1", "y1"], "label": "kind"}


def photos(*steps):
    return fl.image_folder("photos").shuffle().map(*steps)


def decoded(*steps):
    return fl.image_folder("photos").map(fl.Decode(), *steps)


def damaged():
    return fl.image_list("damaged.txt").shuffle().map(*CROP)


def pairs(*steps):
    return fl.image_list("pairs.txt").shuffle().map(*steps)


def boxes(*steps):
    return fl.image_list("boxes.csv", columns=BOXES).shuffle().map(fl.Decode(), *steps)


def cifar():
    return fl.fixed_records("fixed.bin", {"label": "u1", "image": ("u1", (3, 6, 6))})


def counted():
    return fl.from_iterable(lambda: ({"x": i, "v": np.full(2, i / 4)} for i in range(21)))


def dimmed(sample, rng):
    return sample | {"image": sample["image"] // np.uint8(1 + int(3 * rng.random()))}


def is_wide(sample):
    return sample["image"].shape[1] > sample["image"].shape[0]


def doubled(batch):
    return batch | {"label": batch["label"] * 2}


# Each is a dataset, and the arguments of its loader. `resume` is a number of steps.
PIPELINES = {
    "decode": lambda: (decoded(), {}),
    "decode grey, as stored": lambda: (photos(fl.Decode(1, orient=False)), {}),
    "decode with alpha": lambda: (photos(fl.Decode(4), fl.CropOrPad(24, fill=9)).batch(3), {}),
    "decode 16 bits": lambda: (photos(fl.Decode(dtype="uint16"), fl.Resize(7)).batch(4), {}),
    "decode reduced": lambda: (photos(fl.Decode(reduce=True), fl.Resize(4)).batch(4), {}),
    "imagenet": lambda: (photos(*CROP, *UNIT).batch(4), {"seed": 1}),
    "imagenet, one hot": lambda: (photos(*CROP, fl.OneHot(2), *UNIT).batch(4), {"seed": 2}),
    "crop and standardise": lambda: (decoded(fl.CropOrPad(22), fl.Standardize()).batch(5), {}),
    "evaluation": lambda: (
        decoded(fl.Resize(shorter=16, method="bicubic"), fl.CropOrPad(14)).batch(4, "pad"),
        {},
    ),
    "caffe": lambda: (
        decoded(fl.Resize(9, antialias=False), fl.ToBGR(), fl.Normalize((104, 117, 123))).batch(6),
        {},
    ),
    "several passes": lambda: (
        photos(fl.Decode(), fl.RandomCrop(30, padding=3), fl.Resize(9), fl.RandomCrop(7)).batch(4),
        {"seed": 3},
    ),
    "two resamplings": lambda: (
        photos(*CROP, fl.RandomScale(0.5, 1.5), fl.CropOrPad(10)).batch(4),
        {"seed": 4},
    ),
    "values before geometry": lambda: (
        photos(fl.Decode(), fl.Rescale(1 / 255), fl.Resize(8), fl.Cast("float16")).batch(4),
        {},
    ),
    "sums cast to integers": lambda: (
        photos(*CROP, fl.Rescale(0.7), fl.Rescale(1.9, -20), fl.Cast("int16")).batch(4),
        {},
    ),
    "padded shapes": lambda: (photos(fl.Decode()).batch(3, pad_value=7), {"seed": 5}),
    "a function between ops": lambda: (photos(*CROP, dimmed, fl.RandomFlip()).batch(4), {}),
    "ops after batch": lambda: (photos(*CROP).batch(4).map(doubled, fl.RandomCrop(8), *UNIT), {}),
    "decode after batch": lambda: (photos().batch(4, "pad").map(*CROP), {}),
    "filter": lambda: (
        decoded().filter(is_wide).shuffle(4).map(fl.RandomCrop(10)).batch(3),
        {"seed": 6},
    ),
    "cache": lambda: (decoded(fl.Resize(14)).cache().shuffle().map(fl.RandomCrop(9)).batch(4), {}),
    "concat": lambda: (
        decoded(fl.RandomCrop(9)).concat(decoded(fl.RandomResizedCrop(9))).shuffle().batch(5),
        {"seed": 7},
    ),
    "concat of concats": lambda: (
        decoded(fl.RandomCrop(9))
        .concat(decoded(fl.RandomResizedCrop(9)))
        .concat(decoded(fl.Resize(9), fl.RandomFlip()).select([1, 2, 3]))
        .select(range(1, 31, 2))
        .select(range(12))
        .batch(5),
        {"seed": 8},
    ),
    "zip": lambda: (
        decoded(fl.RandomCrop(9)).zip(fl.from_arrays(w=np.arange(14.0))).shuffle().batch(4),
        {},
    ),
    "balanced": lambda: (decoded(fl.Resize(5)).sample("balanced", 20).batch(8), {"seed": 9}),
    "split": lambda: (
        decoded(fl.Resize(5)).split(0.7, 0.3, seed=1, stratify=True, by="position")[0],
        {},
    ),
    "repeat and take": lambda: (photos(*CROP).take(9).repeat().batch(4).take(7), {"seed": 10}),
    "window": lambda: (fl.from_arrays(x=np.arange(90)).shuffle(window=16).batch(32), {"seed": 11}),
    "masks": lambda: (
        pairs(fl.Decode(), fl.DecodeMask(), fl.RandomScale(0.6, 1.6), fl.RandomCrop(24))
        .map(fl.RandomFlip(), *UNIT)
        .batch(4),
        {"seed": 12},
    ),
    "masks decoded first": lambda: (
        pairs(fl.DecodeMask(), *CROP, fl.Cast("int64", field="mask")).batch(4),
        {"seed": 13},
    ),
    "masks after a function": lambda: (
        pairs(fl.Decode(), fl.DecodeMask(), dimmed, fl.RandomCrop(20, padding=4)).batch(4),
        {},
    ),
    "boxes": lambda: (boxes(*CROP[1:]).batch(4), {"seed": 14}),
    "boxes, padded": lambda: (boxes(fl.Resize(20), fl.RandomCrop(16)).batch(4, pad_value=0), {}),
    "raise": lambda: (damaged().batch(2), {"seed": 15}),
    "skip": lambda: (damaged().batch(4), {"on_error": "skip"}),
    "skip, padded": lambda: (damaged().batch(2, "pad"), {"on_error": "skip", "seed": 16}),
    "replace": lambda: (damaged().batch(4), {"on_error": "replace", "seed": 17}),
    "replace on a rank": lambda: (
        damaged().batch(2, "drop"),
        {"on_error": "replace", "shard": (1, 2)},
    ),
    "too many errors": lambda: (damaged().batch(2), {"on_error": "skip", "max_errors": 1}),
    "a rank with nothing left": lambda: (photos(*CROP).batch(3, "pad"), {"shard": (3, 4)}),
    "resume": lambda: (photos(*CROP, *UNIT).batch(3), {"seed": 18, "resume": 2}),
    "resume a rank": lambda: (photos(*CROP).batch(2, "drop"), {"shard": (0, 2), "resume": 1}),
    "tuples": lambda: (photos(*CROP).batch(4), {"fields": ("label", "image")}),
    "records": lambda: (fl.tfrecords("records/photos-*").shuffle().map(*CROP).batch(4), {}),
    "streamed records": lambda: (
        fl.tfrecords("zipped/photos-*").shuffle(4).repeat(2).map(*CROP).batch(2, "pad"),
        {"seed": 19, "shard": (1, 2), "resume": 2},
    ),
    "fixed records": lambda: (
        cifar().shuffle().map(fl.ChannelsLast(), fl.RandomCrop(6, padding=1), *UNIT).batch(8),
        {"seed": 20},
    ),
    "csv": lambda: (
        fl.csv("table.csv", {"x": ["a", "b"], "name": "name", "label": "label"})
        .shuffle()
        .map(fl.Normalize((0.5, -2), 3, field="x"), fl.OneHot(3))
        .batch(8),
        {"seed": 21},
    ),
    "lines": lambda: (fl.text_lines("lines.txt").shuffle().batch(5), {"resume": 1}),
    "compressed lines": lambda: (fl.text_lines("lines.txt.gz").shuffle(6).batch(5), {"seed": 22}),
    "files": lambda: (fl.files("masks").shuffle().map(fl.Decode(1, field="data")), {}),
    "iterable": lambda: (counted().cache().shuffle(8).take(18).batch(4), {"seed": 23}),
}


def plain(value):
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return [value.dtype.str, value.shape, value.tobytes().hex()]
    if isinstance(value, bytes):
        return value.hex()
    return value if isinstance(value, str | int | float) else [plain(item) for item in value]


def digest(name, **more):
    """Of two epochs: each batch, the place after it, and the keys of the bad samples."""
    with contextlib.chdir(INPUTS):
        dataset, options = PIPELINES[name]()
        options, seen = {"seed": 0} | options | more, []
        resume = options.pop("resume", 0)
        with dataset.loader(**options) as first, dataset.loader(**options) as loader:
            batches = iter(first)
            for _ in range(resume):
                next(batches)
            loader.load_state_dict(first.state_dict())
            for _ in range(2):
                try:
                    for batch in loader:
                        state = loader.state_dict()
                        seen.append([plain(batch), state["epoch"], state["step"]])
                except fl.SampleError as error:
                    seen.append(error.key)
            seen.append([error.key for error in loader.errors])
    return hashlib.sha256(json.dumps(seen).encode()).hexdigest()[:16]


if __name__ == "__main__":
    print(json.dumps({name: digest(name) for name in sys.argv[1:] or PIPELINES}, indent=2))
