"""MNIST keeps images and labels in two files, which `zip` joins. Unpack them with gunzip first.

Usage: python mnist.py train-images-idx3-ubyte train-labels-idx1-ubyte
"""

import sys

import feedline as fl


def pipeline(images_path, labels_path):
    images = fl.fixed_records(images_path, {"image": ("u1", (28, 28, 1))}, header_bytes=16)
    labels = fl.fixed_records(labels_path, {"label": "u1"}, header_bytes=8)
    return images.zip(labels).shuffle().map(fl.Rescale(1 / 255), fl.OneHot(10)).batch(100)


if __name__ == "__main__":
    with pipeline(*sys.argv[1:]).loader(seed=0) as loader:
        for batch in loader:
            print(batch["image"].shape, batch["image"].dtype, batch["label"].shape)
