"""A competition: five folds by patient, and a submission file in the order of the test table.

FOLDER has train.csv (id, patient, diagnosis), test.csv (id), and the photos in train/ and test/.

Usage: python k_fold.py FOLDER SUBMISSION.csv
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

import feedline as fl

TAIL = [fl.Rescale(1 / 255), fl.ChannelsFirst()]


def fit(photos, steps=10):
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, stride=2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, len(photos.classes)),
    )
    optimizer = torch.optim.Adam(model.parameters(), lr=0.03)
    train = photos.shuffle().repeat().map(fl.Decode(), fl.RandomResizedCrop(32), *TAIL)
    with train.batch(16).take(steps).loader(fields=("image", "label"), framework="torch") as loader:
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()
    return model


@torch.no_grad()
def predict(model, photos):
    """The chance of each class, in the order of the photos."""
    batches = photos.map(fl.Decode(), fl.Resize(32), *TAIL).batch(64)
    with batches.loader(framework="torch") as loader:
        return torch.cat([model(batch["image"]).softmax(1) for batch in loader]).numpy()


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    known, wanted = (pd.read_csv(folder / f"{n}.csv", dtype={"id": str}) for n in ("train", "test"))
    photos = fl.from_frame(known, image="id", root=folder / "train", label="diagnosis")
    test = fl.from_frame(wanted, image="id", root=folder / "test")

    out_of_fold, votes = np.full(len(photos), -1), []
    for train, validation in photos.folds(5, stratify=True, groups="patient"):
        model = fit(train)
        out_of_fold[validation.indices] = predict(model, validation).argmax(1)
        votes.append(predict(model, test))
    accuracy = np.mean(out_of_fold == photos.column("label"))
    print(f"out-of-fold accuracy {accuracy:.2f}")

    wanted["diagnosis"] = np.array(photos.classes)[np.mean(votes, axis=0).argmax(1)]
    wanted.to_csv(sys.argv[2], index=False)
