"""A flat folder of `cat.0.jpg`, `dog.0.jpg`, ...: crop or pad to 208, and standardise.

Usage: python cats_and_dogs.py FOLDER
"""

import sys

import feedline as fl


def pipeline(folder):
    return (
        fl.image_folder(folder, labels="prefix")
        .shuffle()
        .map(fl.Decode(), fl.CropOrPad(208), fl.Standardize())
        .batch(64)
    )


if __name__ == "__main__":
    train = pipeline(sys.argv[1])
    print("classes:", train.classes)
    with train.loader(seed=0) as loader:
        for epoch in range(2):
            for batch in loader:
                print(epoch, batch["image"].shape, batch["image"].dtype, batch["label"][:8])
