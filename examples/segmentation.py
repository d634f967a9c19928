"""A list of `image mask` lines. Each mask is scaled, cropped and flipped along with its image.

Padding gets the mask value 255, which a loss should ignore.

Usage: python segmentation.py LIST [ROOT]
"""

import sys

import numpy as np

import feedline as fl


def pipeline(path, root=None):
    return (
        fl.image_list(path, root)
        .shuffle()
        .map(fl.Decode(), fl.DecodeMask())
        .map(fl.RandomScale(0.5, 1.5), fl.RandomCrop(321), fl.RandomFlip(), fl.Rescale(1 / 255))
        .batch(8)
    )


if __name__ == "__main__":
    with pipeline(*sys.argv[1:]).loader(seed=0) as loader:
        for batch in loader:
            print(batch["image"].shape, batch["mask"].shape, "classes:", np.unique(batch["mask"]))
