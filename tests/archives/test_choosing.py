"""Sets of shards, and the fields and names by which samples are chosen from archives."""

import os
from pathlib import Path

import fsspec
import packages
import pytest

import feedline as fl

pytestmark = pytest.mark.usefixtures("quick_files")
PHOTOS = packages.photos(6)
SHARDS = pytest.mark.parametrize(
    ("read", "write", "ending"),
    [(fl.webdataset, packages.shard, "tar"), (fl.parquet, packages.table, "parquet")],
)
NAMED = pytest.mark.parametrize(
    "make",
    [
        lambda: fl.image_folder(packages.zipped("a.zip", PHOTOS)),
        lambda: fl.image_folder(packages.tar("a.tar", PHOTOS)),
        lambda: fl.webdataset(packages.shard("a.tar", PHOTOS)),
    ],
    ids=["zip", "tar", "webdataset"],
)


@SHARDS
@pytest.mark.parametrize("folder", ["data [1]", "memory://numbered"])
@pytest.mark.parametrize("first", [0, 1])
def test_a_numbered_set_that_lacks_a_shard_is_refused(read, write, ending, folder, first):
    data, folder = Path(write("one", PHOTOS)).read_bytes(), f"{folder}/{ending}{first}"
    names = [f"{folder}/train-{first + n:05}-of-00003-ab{n}.{ending}" for n in range(3)]
    disk = fsspec.filesystem("memory" if "://" in folder else "file", auto_mkdir=True)
    disk.pipe({names[0]: data, names[2]: data, names[1] + ".incomplete": data[:9]})
    for paths in folder, f"{folder}/train-*":
        with pytest.raises(FileNotFoundError, match=rf"-0000{first + 1}-of-00003.*partial=True"):
            read(paths)
        assert sum(1 for _ in read(paths, partial=True)) == 12
    assert sum(1 for _ in read(names[::2])) == 12
    disk.pipe(names[1], data)
    assert sum(1 for _ in read(folder)) == 18
    assert sum(1 for _ in read(f"{folder}/train-0000[12]-*")) == 12


@NAMED
@pytest.mark.parametrize("form", ["{}", "{}.jpg"])
def test_a_table_is_joined_by_name_and_not_zipped_in_another_order(make, form):
    names = [Path(name).name.partition(".") for name in PHOTOS]
    ids = sorted(stem + (dot + ending) * ("." in form) for stem, dot, ending in names)
    table = fl.from_arrays(id=ids, n=range(6))
    assert make().join(table, on="id").column("n").tolist() == [int(n[0]) for n in names]
    with pytest.raises(fl.FeedlineError, match=r'join\(table, on="id"\)'):
        make().zip(table)


@NAMED
def test_a_column_is_read_without_the_images(make):
    dataset = make()
    expected = [sample["key"] for sample in dataset]
    os.remove(*os.listdir())
    assert dataset.column("key").tolist() == expected


def test_a_column_of_shards_needs_only_its_own_members():
    members = {"1.jpg": b"", "1.txt": b"a", "2.txt": b"b", "3.jpg": b"", "3.txt": b"c"}
    shards = fl.webdataset(packages.tar("a.tar", members))
    assert shards.column("text").tolist() == list("abc")
    both = shards.concat(fl.from_arrays(image=[b""], text=["d"])).select([3, 1])
    assert both.column("text").tolist() == list("db")
    with pytest.raises(fl.FeedlineError, match=r"\"txt\", but .* \['key', 'image', 'text'\]"):
        shards.column("txt")


def test_rows_without_names_cannot_be_joined():
    with pytest.raises(fl.FeedlineError, match=r"has no names.*zip\(\)"):
        fl.parquet(packages.table("a.parquet", PHOTOS)).join(fl.from_arrays(id=[1]), on="id")
