"""A folder with data for every source that reads files, and a way to compare what they give."""

import gzip

import numpy as np
import packages
from PIL import Image

import feedline as fl

SOURCES = {
    "image_folder": lambda top: fl.image_folder(f"{top}/photos").map(fl.Decode()),
    "image_list": lambda top: fl.image_list(f"{top}/list.txt").map(fl.Decode()),
    "files": lambda top: fl.files(f"{top}/photos/*/*.jpg"),
    "text_lines": lambda top: fl.text_lines(f"{top}/table-*.csv"),
    "csv": lambda top: fl.csv(f"{top}/table-*.csv"),
    "csv.gz": lambda top: fl.csv(f"{top}/table.csv.gz"),
    "fixed_records": lambda top: fl.fixed_records(f"{top}/noise.bin", {"x": ("u1", 50_000)}),
    "tfrecords": lambda top: fl.tfrecords(f"{top}/records/train-*"),
    "zip": lambda top: fl.image_folder(f"{top}/packed/a.zip/photos"),
    "tar": lambda top: fl.image_folder(f"{top}/packed/a.tar"),
    "webdataset": lambda top: fl.webdataset(f"{top}/packed/shard-{{0..1}}.tar"),
    "parquet": lambda top: fl.parquet(f"{top}/packed/*.parquet"),
}


def write(top):
    random = np.random.default_rng(0)
    names = [f"photos/{label}/{number} é.jpg" for label in ("cat", "dog") for number in range(6)]
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.integers(0, 256, (24, 32, 3), np.uint8)).save(top / name)
    (top / "photos/.DS_Store").write_bytes(b"junk")
    (top / "list.txt").write_text("".join(f"{name} {len(name) % 2}\n" for name in names))
    table = "a,b\n" + "".join(f"{number},{number / 4}\n" for number in range(100))
    for number in range(3):
        (top / f"table-{number}.csv").write_text(table)
    (top / "table.csv.gz").write_bytes(gzip.compress(table.encode()))
    (top / "noise.bin").write_bytes(random.bytes(3_000_000))
    (top / "records").mkdir()
    samples = ({"x": random.integers(0, 256, (9, 9), np.uint8), "label": n} for n in range(40))
    fl.write_tfrecords(fl.from_iterable(lambda: samples), top / "records/train", shards=3)
    (top / "packed").mkdir()
    photos = [(name, (top / name).read_bytes()) for name in names]
    packages.zipped(top / "packed/a.zip", photos)
    packages.tar(top / "packed/a.tar", photos)
    for number in range(2):
        packages.shard(top / f"packed/shard-{number}.tar", packages.photos(5 + number))
    packages.table(top / "packed/a.parquet", packages.photos(9), row_group_size=4)


def contents(dataset, **options):
    """The samples of a shuffled epoch, sorted, without the keys, which hold the location."""
    with dataset.shuffle(window=16).loader(**options) as loader:
        return sorted(
            [(name, np.asarray(value).tobytes()) for name, value in sample.items() if name != "key"]
            for sample in loader
        )
