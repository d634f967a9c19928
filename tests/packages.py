"""Writes tar, zip and Parquet files of some members or rows."""

import io
import json
import tarfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from batches import encoded, picture

from feedline.dataset import tool_loader

CLASSES = ["cat", "dog", "é"]


def photos(count):
    """By name, sorted, JPEGs and a few PNGs in class folders."""
    found = {}
    for i in range(count):
        format = "png" if i % 5 == 4 else "jpeg"
        data = encoded(picture(i, 20 + i % 7, 30 - i % 5), format)
        found[f"{CLASSES[i % 3]}/{i:03}.{format}"] = data
    return dict(sorted(found.items()))


def label_of(name):
    return CLASSES.index(name.partition("/")[0])


def pairs(members):
    return members.items() if isinstance(members, dict) else members


def folder(path, members):
    for name, data in pairs(members):
        Path(path, name).parent.mkdir(parents=True, exist_ok=True)
        Path(path, name).write_bytes(data)
    return path


def tar(path, members, mode="w", **options):
    with tarfile.open(path, mode, **options) as archive:
        for name, data in pairs(members):
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def zipped(path, members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in pairs(members):
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return path


def shard(path, images, **options):
    members = []
    for name, data in pairs(images):
        members += (name, data), (name.partition(".")[0] + ".cls", b"%d" % label_of(name))
    return tar(path, members, **options)


def table(path, images, **options):
    """As Hugging Face stores an image dataset."""
    features = {"image": {"_type": "Image"}, "label": {"names": CLASSES, "_type": "ClassLabel"}}
    rows = [{"image": {"bytes": d, "path": n}, "label": label_of(n)} for n, d in pairs(images)]
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.Table.from_pylist(rows, metadata=metadata), path, **options)
    return path


def survivors(dataset):
    """The good samples, and the errors."""
    with tool_loader(dataset, threads=1) as loader:
        return list(loader), loader.errors
