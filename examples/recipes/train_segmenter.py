"""Trains torchvision's LR-ASPP on folders of photos and masks for a few steps.

Usage: python train_segmenter.py IMAGES MASKS CLASSES [STEPS]
"""

import sys

import torch
from torchvision.models.segmentation import lraspp_mobilenet_v3_large

import feedline as fl

AUGMENT = [
    fl.RandomScale(0.5, 2),
    fl.RandomCrop(256),  # It pads masks with 255, which the loss ignores.
    fl.RandomFlip(),
    fl.ColorJitter(0.4, 0.4, 0.4, 0.1),
    fl.Rescale(1 / 255),
    fl.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    fl.ChannelsFirst(),
    fl.Cast("int64", field="mask"),
]


def train(images, masks, classes, steps=10):
    pairs = fl.image_pairs(image=images, mask=masks).shuffle().repeat()
    batches = pairs.map(fl.Decode(), fl.DecodeMask(), *AUGMENT).batch(4).take(int(steps))
    model = lraspp_mobilenet_v3_large(weights_backbone=None, num_classes=int(classes))
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    losses = []
    with batches.loader(seed=0, fields=("image", "mask"), framework="torch") as loader:
        for pixels, targets in loader:
            loss = torch.nn.functional.cross_entropy(
                model(pixels)["out"], targets, ignore_index=255
            )
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            print(f"step {len(losses)}: loss {losses[-1]:.3f}")
    return losses


if __name__ == "__main__":
    losses = train(*sys.argv[1:])
