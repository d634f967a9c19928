"""SimCLR's recipe: two views of each photo, which is decoded once. It needs no labels.

Usage: python simclr.py FOLDER [SHEET.png]
"""

import sys

import feedline as fl

VIEW = [
    fl.RandomResizedCrop(224),
    fl.RandomFlip(),
    fl.ColorJitter(0.8, 0.8, 0.8, 0.2, p=0.8),
    fl.Grayscale(p=0.2),
    fl.GaussianBlur(p=0.5),
    fl.Rescale(1 / 255),
    fl.ChannelsFirst(),
]


def pipeline(folder, batch_size=64):
    photos = fl.image_folder(folder, labels=None)
    return photos.shuffle().map(fl.Decode(), fl.MultiView(left=VIEW, right=VIEW)).batch(batch_size)


if __name__ == "__main__":
    train = pipeline(sys.argv[1])
    with train.loader(seed=0, fields=("left", "right")) as loader:
        for left, right in loader:
            print(left.shape, right.shape)
    if len(sys.argv) > 2:
        train.preview(8).save(sys.argv[2])
