"""A list of `path label` lines, prepared as Caffe models expect: BGR, less the channel means.

Usage: python caffe_list.py LIST [ROOT]
"""

import sys

import feedline as fl

MEAN_BGR = (104.008, 116.669, 122.675)


def pipeline(path, root=None):
    return (
        fl.image_list(path, root)
        .shuffle()
        .map(fl.Decode(), fl.RandomScale(0.75, 1.25), fl.CropOrPad(321))
        .map(fl.ToBGR(), fl.Normalize(MEAN_BGR))
        .batch(16)
    )


if __name__ == "__main__":
    with pipeline(*sys.argv[1:]).loader(seed=0) as loader:
        for batch in loader:
            print(batch["image"].shape, batch["image"].dtype, batch["label"][:8])
