"""The usual ImageNet recipes for training and validation, on two folders of class folders.

Usage: python imagenet.py TRAIN VALIDATION
"""

import sys

import feedline as fl

TO_TENSOR = [
    fl.Rescale(1 / 255),
    fl.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    fl.ChannelsFirst(),
]


def training(folder):
    return (
        fl.image_folder(folder)
        .shuffle()
        .map(fl.Decode(), fl.RandomResizedCrop(224), fl.RandomFlip(), *TO_TENSOR)
        .batch(64)
    )


def validation(folder, classes):
    return (
        fl.image_folder(folder, classes=classes)
        .map(fl.Decode(), fl.Resize(shorter=256), fl.CenterCrop(224), *TO_TENSOR)
        .batch(64)
    )


if __name__ == "__main__":
    train = training(sys.argv[1])
    valid = validation(sys.argv[2], train.classes)
    with train.loader(seed=0) as train_loader, valid.loader() as valid_loader:
        for epoch in range(2):
            for name, loader in [("train", train_loader), ("validation", valid_loader)]:
                for batch in loader:
                    print(epoch, name, batch["image"].shape, batch["label"][:8])
        print(train_loader.stats())
