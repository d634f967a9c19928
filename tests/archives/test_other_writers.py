"""Files that `webdataset` and `datasets` write, beside what those read from them."""

import io

import numpy as np
import packages
import pytest
from PIL import Image

import feedline as fl

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore")]
PHOTOS = packages.photos(12)


@pytest.mark.parametrize("ending", ["tar", "tar.gz"])
def test_webdataset(ending):
    wds = pytest.importorskip("webdataset")
    with wds.ShardWriter(f"%03d.{ending}", maxcount=5, verbose=0) as writer:
        for n, (name, data) in enumerate(PHOTOS.items()):
            key, _, extension = name.partition(".")
            sample = {"cls": n, "txt": name, "json": {"n": n}, "npy": np.arange(n), extension: data}
            writer.write({"__key__": f"{'long' * 30}/{key}"} | sample)
    paths = f"{{000..002}}.{ending}"
    theirs = list(wds.WebDataset(paths, shardshuffle=False).decode("rgb8"))
    ours = list(fl.webdataset(paths).map(fl.Decode()))
    assert len(ours) == len(PHOTOS)
    for own, other in zip(ours, theirs, strict=True):
        assert own["key"] == f"{other['__url__']}/{other['__key__']}"
        assert (own["label"], own["text"], own["json"]) == (
            other["cls"],
            other["txt"],
            other["json"],
        )
        assert np.array_equal(own["npy"], other["npy"])
        assert np.array_equal(own["image"], other.get("jpeg", other.get("png")))


def test_datasets():
    datasets = pytest.importorskip("datasets")
    names = datasets.ClassLabel(names=packages.CLASSES)
    objects = {"bbox": datasets.List(datasets.List(datasets.Value("float32"), 4))}
    features = {"image": datasets.Image(), "label": names, "grid": datasets.Array2D((2, 3), "int8")}
    features["objects"] = objects | {"category": datasets.List(names)}
    rows = [
        {
            "image": Image.open(io.BytesIO(data)),
            "label": packages.label_of(name),
            "grid": np.full((2, 3), n),
            "objects": {"bbox": [[0, 0, 1, n]] * (n % 3), "category": [1] * (n % 3)},
        }
        for n, (name, data) in enumerate(PHOTOS.items())
    ]
    theirs = datasets.Dataset.from_list(rows, datasets.Features(features))
    theirs.to_parquet("a.parquet", batch_size=5)
    ours = fl.parquet("a.parquet").map(fl.Decode())
    columns = {"boxes": ("objects", "bbox"), "label": ("objects", "category")}
    boxed = fl.parquet("a.parquet", columns)
    assert ours.classes == boxed.classes == packages.CLASSES
    for own, boxes, other in zip(ours, boxed, theirs, strict=True):
        assert np.array_equal(own["image"], other["image"]) and own["label"] == other["label"]
        assert own["grid"].tolist() == other["grid"] and own["objects"] == other["objects"]
        assert boxes["boxes"].shape == (len(boxes["label"]), 4)
        assert boxes["boxes"].tolist() == other["objects"]["bbox"]
