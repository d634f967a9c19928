"""A table: one column is the label, and some others make a vector. Missing numbers become 0.

Usage: python csv_table.py TABLE LABEL_COLUMN FEATURE_COLUMN...
"""

import sys

import feedline as fl


def pipelines(path, label, *features):
    table = fl.csv(path, {"x": features, "label": label}, defaults={"x": 0.0})
    train, test = table.split(0.8, 0.2)
    return train.shuffle().batch(32), test.batch(32)


if __name__ == "__main__":
    for name, dataset in zip(("train", "test"), pipelines(*sys.argv[1:]), strict=True):
        with dataset.loader(seed=0) as loader:
            for batch in loader:
                print(name, batch["x"].shape, batch["x"].dtype, batch["label"][:8])
