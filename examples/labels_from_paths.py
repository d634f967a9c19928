"""BMP and JPEG files at any depth, labelled by the folder that holds each, as in `2019/good/1.bmp`.

Pixels become `x / 256 - 0.5`, and labels one-hot rows.

Usage: python labels_from_paths.py FOLDER
"""

import sys
from pathlib import Path

import feedline as fl


def pipeline(folder):
    images = fl.image_folder(
        folder, labels=lambda path: Path(path).parent.name, extensions=["bmp", "jpg", "jpeg"]
    )
    return (
        images.shuffle()
        .map(fl.Decode(), fl.Resize(128), fl.Rescale(1 / 256, -0.5), fl.OneHot(len(images.classes)))
        .batch(32)
    )


if __name__ == "__main__":
    train = pipeline(sys.argv[1])
    print("classes:", train.classes)
    with train.loader(seed=0) as loader:
        for batch in loader:
            print(batch["image"].shape, batch["image"].dtype, batch["label"].shape)
