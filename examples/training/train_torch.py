"""A small CNN in PyTorch. Stop it at any moment and run it again: it goes on from its checkpoint.

Usage: python train_torch.py PHOTOS CHECKPOINT [EPOCHS]
"""

import os
import sys

import torch
from torch import nn

import feedline as fl


def batches(folder):
    return (
        fl.image_folder(folder)
        .shuffle()
        .map(fl.Decode(), fl.RandomResizedCrop(32, scale=(0.5, 1)), fl.RandomFlip())
        .map(fl.Standardize(), fl.ChannelsFirst())
        .batch(8, last="drop")
    )


def network(classes):
    torch.manual_seed(0)
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, stride=2), nn.ReLU(), nn.Conv2d(16, 32, 3, stride=2), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, classes)),
    )


def train(model, loader, checkpoint, epochs, saves=True):
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    step = 0
    if os.path.exists(checkpoint):
        saved = torch.load(checkpoint, map_location="cpu")
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        step = saved["step"]
        print(f"resuming after step {step}")

    while step < epochs * len(loader):
        for images, labels in loader:  # After a resume, the first pass is the rest of its epoch.
            loss = nn.functional.cross_entropy(model(images), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            if saves and (step % 5 == 0 or step == epochs * len(loader)):
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save({"step": step, **states}, f"{checkpoint}.part")
                os.replace(f"{checkpoint}.part", checkpoint)
                print(f"step {step}: loss {loss.item():.3f}", flush=True)


def main(folder, checkpoint, epochs=10):
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dataset = batches(folder)
    with dataset.loader(fields=("image", "label"), framework="torch", device=device) as loader:
        train(network(len(dataset.classes)).to(device), loader, checkpoint, int(epochs))


if __name__ == "__main__":
    main(*sys.argv[1:])
