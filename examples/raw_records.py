"""Class folders to records of raw 60x60 pixels, to `x / 255 - 0.5` batches, and back to PNG.

Usage: python raw_records.py PHOTOS OUT_FOLDER

`feedline pack PHOTOS OUT --size 60 --raw` and `feedline unpack` do the first and last steps too.
"""

import sys
from pathlib import Path

from PIL import Image

import feedline as fl


def write(photos, output):
    small = fl.image_folder(photos).shuffle().map(fl.Decode(), fl.Resize(60))
    return fl.write_tfrecords(small, output, shards=2)


def pipeline(output):
    return fl.tfrecords(output).shuffle().map(fl.Rescale(1 / 255, -0.5)).batch(32)


def save_pictures(output, folder):
    records = fl.tfrecords(output)
    for number, sample in enumerate(records):
        name = f"{number}_label_{sample['label']}.png"
        Image.fromarray(sample["image"]).save(folder / name)


if __name__ == "__main__":
    photos, folder = sys.argv[1], Path(sys.argv[2])
    write(photos, folder / "train")
    train = pipeline(folder / "train")
    print("classes:", train.classes)
    with train.loader(seed=0) as loader:
        for batch in loader:
            print(batch["image"].shape, batch["image"].dtype, batch["label"][:8])
    save_pictures(folder / "train", folder)
