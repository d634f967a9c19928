"""Trains torchvision's SSDlite on a COCO file for a few steps.

Usage: python train_detector.py ANNOTATIONS.json IMAGES [STEPS]
"""

import sys

import torch
from torchvision.models.detection import ssdlite320_mobilenet_v3_large

import feedline as fl

AUGMENT = [
    fl.Letterbox(320),
    fl.RandomAffine(translate=0.1, scale=(0.5, 1.5), fill=114),
    fl.ColorJitter(0.4, 0, 0.7, 0.015),
    fl.RandomFlip(),
    fl.FilterBoxes(min_size=2, min_visible=0.1),
    fl.Rescale(1 / 255),  # The model normalises by itself.
    fl.ChannelsFirst(),
]


def train(annotations, images, steps=10):
    objects = fl.coco(annotations, images)
    batches = objects.shuffle().repeat().map(fl.Decode(), *AUGMENT).batch(4).take(int(steps))
    # torchvision's detectors keep the label 0 for the background.
    classes = len(objects.classes) + 1
    model = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=classes)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
    losses = []
    with batches.loader(seed=0, fields=("image", "boxes", "label"), framework="torch") as loader:
        for pixels, boxes, labels in loader:
            targets = [{"boxes": b, "labels": n + 1} for b, n in zip(boxes, labels, strict=True)]
            loss = sum(model(list(pixels), targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
            print(f"step {len(losses)}: loss {losses[-1]:.3f}")
    return losses


if __name__ == "__main__":
    losses = train(*sys.argv[1:])
