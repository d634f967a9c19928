"""Trains a denoiser on photos in their own proportions. Each batch has one size.

Usage: python aspect_buckets.py FOLDER
"""

import sys

import torch
from torch import nn

import feedline as fl

SIZES = [(64, 64), (48, 80), (80, 48)]


def pipeline(folder):
    photos = fl.image_folder(folder, labels=None)
    steps = fl.FitBucket(SIZES), fl.RandomFlip(), fl.Rescale(1 / 127.5, -1), fl.ChannelsFirst()
    return photos.shuffle().map(fl.Decode(), *steps).batch(4, by=fl.aspect_buckets(photos, SIZES))


if __name__ == "__main__":
    model = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), nn.SiLU(), nn.Conv2d(16, 3, 3, padding=1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    train, losses = pipeline(sys.argv[1]), []
    with train.loader(fields=("image",), framework="torch", on_error="replace") as loader:
        for _ in range(3):
            for (images,) in loader:
                noise = torch.randn_like(images)
                loss = nn.functional.mse_loss(model(images + noise), noise)
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses.append(loss.item())
    print(f"loss {losses[0]:.2f} -> {losses[-1]:.2f}")
