"""Records of TensorFlow's Object Detection API, with the boxes following a random crop and flip.

Usage: python detection_records.py RECORDS [SHEET.png]
"""

import sys

import numpy as np

import feedline as fl

CORNERS = ("xmin", "ymin", "xmax", "ymax")
FEATURES = {
    "image": fl.Feature("bytes", name="image/encoded"),
    "label": fl.Feature("int64", (None,), name="image/object/class/label"),
    **{name: fl.Feature("float32", (None,), name=f"image/object/bbox/{name}") for name in CORNERS},
}


def stack_corners(sample):
    """Geometry ops move a field named `boxes`. The records hold shares of the image's size."""
    sample["boxes"] = np.stack([sample.pop(name) for name in CORNERS], axis=1)
    return sample


def pipeline(records):
    return (
        fl.tfrecords(records, FEATURES)
        .shuffle()
        .map(stack_corners, fl.Decode(orient=False), fl.ConvertBoxes("xyxy_relative"))
        .map(fl.RandomResizedCrop(320, scale=(0.3, 1)), fl.RandomFlip(), fl.FilterBoxes())
        .batch(8, pad_value={"boxes": 0, "label": -1})
    )


if __name__ == "__main__":
    train = pipeline(sys.argv[1])
    with train.loader(seed=0) as loader:
        for batch in loader:
            print(batch["image"].shape, batch["boxes"].shape, batch["label"].shape)
    if len(sys.argv) > 2:
        train.preview().save(sys.argv[2])
