"""DeiT's training recipe: timm's RandAugment, random erasing, and MixUp or CutMix.

Usage: python deit.py FOLDER [SHEET.png]
"""

import sys

import feedline as fl


def pipeline(folder, batch_size=64):
    photos = fl.image_folder(folder)
    return (
        photos.shuffle()
        .map(
            fl.Decode(),
            fl.RandomResizedCrop(224, method="bicubic"),
            fl.RandomFlip(),
            fl.RandAugment.timm("rand-m9-mstd0.5-inc1"),
            fl.Rescale(1 / 255),
            fl.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
            fl.ChannelsFirst(),
            fl.RandomErasing(0.25, fill="noise"),
            fl.OneHot(photos.classes, smoothing=0.1),
        )
        .batch(batch_size)
        .map(fl.RandomChoice(fl.MixUp(0.8), fl.CutMix(1.0)))
    )


if __name__ == "__main__":
    train = pipeline(sys.argv[1])
    with train.loader(seed=0, fields=("image", "label")) as loader:
        for images, targets in loader:
            print(images.shape, targets.shape)
    if len(sys.argv) > 2:
        train.preview().save(sys.argv[2])
