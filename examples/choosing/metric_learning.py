"""Learns an embedding with the hardest triplets of batches of four classes by four samples.

Usage: python metric_learning.py FOLDER
"""

import sys

import torch
from torch import nn

import feedline as fl


def pipeline(folder):
    steps = fl.RandomResizedCrop(32, (0.5, 1)), fl.Rescale(1 / 255), fl.ChannelsFirst()
    photos = fl.image_folder(folder).shuffle().repeat()
    return photos.map(fl.Decode(), *steps).batch(16, per_class=4)


def hardest_triplets(embeddings, labels, margin=2):
    distances, same = torch.cdist(embeddings, embeddings), labels == labels[:, None]
    farthest = distances.masked_fill(~same, 0).amax(1)
    nearest = distances.masked_fill(same, torch.inf).amin(1)
    return (farthest - nearest + margin).relu().mean()


if __name__ == "__main__":
    model = nn.Sequential(nn.Conv2d(3, 16, 3, stride=2), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

    train, losses = pipeline(sys.argv[1]).take(20), []
    with train.loader(fields=("image", "label"), framework="torch", on_error="replace") as loader:
        for images, labels in loader:
            loss = hardest_triplets(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    print(f"loss {losses[0]:.2f} -> {losses[-1]:.2f}")
