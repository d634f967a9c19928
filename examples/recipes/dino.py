"""DINO's recipe: two large views and eight small ones of each photo, which is decoded once.

Usage: python dino.py FOLDER [SHEET.png]
"""

import sys

import feedline as fl


def view(size, scale, *changes):
    return [
        fl.RandomResizedCrop(size, scale, method="bicubic"),
        fl.RandomFlip(),
        fl.ColorJitter(0.4, 0.4, 0.2, 0.1, p=0.8),
        fl.Grayscale(p=0.2),
        *changes,
        fl.Rescale(1 / 255),
        fl.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
        fl.ChannelsFirst(),
    ]


VIEWS = fl.MultiView(
    big=[
        view(224, (0.4, 1), fl.GaussianBlur()),
        view(224, (0.4, 1), fl.GaussianBlur(p=0.1), fl.Solarize(p=0.2)),
    ],
    small=[view(96, (0.05, 0.4), fl.GaussianBlur(p=0.5))] * 8,
)


def pipeline(folder, batch_size=16):
    return fl.image_folder(folder, labels=None).shuffle().map(fl.Decode(), VIEWS).batch(batch_size)


if __name__ == "__main__":
    train = pipeline(sys.argv[1])
    with train.loader(seed=0, fields=("big", "small")) as loader:
        for big, small in loader:
            print(big.shape, small.shape)  # [16, 2, 3, 224, 224] and [16, 8, 3, 96, 96]
    if len(sys.argv) > 2:
        train.preview(2).save(sys.argv[2])
