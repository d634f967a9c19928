"""Records of TensorFlow's Object Detection API, with the boxes following a random crop and flip.

Usage: python detection_records.py RECORDS [SHEET.png]
"""

import sys

import numpy as np

import feedline as fl

CORNERS = ("xmin", "ymin", "xmax", "ymax")
FEATURES = {
    "image": fl.Feature("bytes", name="image/encoded"),
    "height": fl.Feature("int64", name="image/height"),
    "width": fl.Feature("int64", name="image/width"),
    "label": fl.Feature("int64", (None,), name="image/object/class/label"),
    **{name: fl.Feature("float32", (None,), name=f"image/object/bbox/{name}") for name in CORNERS},
}


def boxes_in_pixels(sample):
    """The records hold shares of the image's size. Geometry ops move a field named `boxes`."""
    corners = np.stack([sample.pop(name) for name in CORNERS], axis=1)
    sample["boxes"] = corners * np.float32([sample.pop("width"), sample.pop("height")] * 2)
    return sample


def drop_boxes_outside(sample):
    """A crop clips boxes and keeps them all, so those that it missed now have no area."""
    inside = (sample["boxes"][:, 2:] > sample["boxes"][:, :2]).all(axis=1)
    return sample | {"boxes": sample["boxes"][inside], "label": sample["label"][inside]}


def pipeline(records):
    return (
        fl.tfrecords(records, FEATURES)
        .shuffle()
        .map(boxes_in_pixels, fl.Decode(orient=False))
        .map(fl.RandomResizedCrop(320, scale=(0.3, 1)), fl.RandomFlip(), drop_boxes_outside)
        .batch(8, pad_value={"boxes": 0, "label": -1})
    )


if __name__ == "__main__":
    train = pipeline(sys.argv[1])
    with train.loader(seed=0) as loader:
        for batch in loader:
            print(batch["image"].shape, batch["boxes"].shape, batch["label"].shape)
    if len(sys.argv) > 2:
        train.preview().save(sys.argv[2])
