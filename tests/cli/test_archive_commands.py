"""The commands on zip, tar and Parquet files."""

import datetime
import json
import os
from pathlib import Path

import fsspec
import packages
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.records.writing import packing

PHOTOS = list(packages.photos(12).items())
SOURCES = {
    "a.zip": "image_folder",
    "nested.zip/train": "image_folder",
    "photos.tar": "image_folder",
    "memory://commands/a.zip": "image_folder",
    "shards/{0..1}.tar": "webdataset",
    "shards": "webdataset",
    "a.tgz": "webdataset",
    "memory://commands/shards/{0..1}.tar": "webdataset",
    "a.parquet": "parquet",
    "nameless": "parquet",
    "memory://commands/*.parquet": "parquet",
}


@pytest.fixture(autouse=True)
def _archives(run, quick_sync, monkeypatch):
    monkeypatch.setattr("feedline.io.pinned._CLOCK_TICK_NS", 0)
    packages.zipped("a.zip", PHOTOS)
    packages.zipped("nested.zip", [(f"train/{n}", d) for n, d in PHOTOS] + [("test/1.jpg", b"")])
    packages.tar("photos.tar", PHOTOS)
    os.mkdir("shards")
    packages.shard("shards/0.tar", PHOTOS[:5])
    packages.shard("shards/1.tar", PHOTOS[5:])
    Path("shards/0.parquet").touch()
    packages.shard("a.tgz", PHOTOS, mode="w:gz")
    packages.table("a.parquet", PHOTOS, row_group_size=5)
    packages.table("nameless", PHOTOS)
    for name in ("a.zip", "shards/0.tar", "shards/1.tar", "a.parquet"):
        fsspec.filesystem("memory").pipe(f"/commands/{name}", Path(name).read_bytes())


@pytest.mark.parametrize("source", SOURCES)
def test_every_command_takes_it(run, source):
    report = json.loads(run("inspect", source, "--json").out)
    assert (report["kind"], report["samples"]) == (SOURCES[source], 12)
    assert list(report["classes"].values()) == [4, 4, 4]
    assert report["features"]["image"]["bytes"][1] == max(len(data) for _, data in PHOTOS)
    assert len(list(eval(report["python"]))) == 12
    assert report["python"] in run("inspect", source).out

    checked = json.loads(run("check", source, "--json").out)
    assert (checked["readable"], checked["formats"]) == (12, {"JPEG": 10, "PNG": 2})
    assert "Saved 4 samples" in run("preview", source, "-n", 4).out
    assert "First read of 12 samples" in run("bench", source, "--seconds", 0, "--threads", 1).out

    assert run("pack", source, "out/a", "--shards", 2).status == 0
    packed = sorted((sample["image"], sample["label"]) for sample in fl.tfrecords("out/a"))
    assert packed == sorted((data, packages.label_of(name)) for name, data in PHOTOS)


@pytest.mark.parametrize("source", ["a.zip", "photos.tar", "a.parquet"])
@pytest.mark.parametrize("options", [(), ("--size", 8)])
def test_pack_writes_what_it_does_for_the_folder(run, source, options):
    run("pack", packages.folder("photos", PHOTOS), "one/a", *options)
    run("pack", source, "two/a", *options)
    assert Path("one/a-00000-of-00001").read_bytes() == Path("two/a-00000-of-00001").read_bytes()
    assert fl.tfrecords("two/a").classes == packages.CLASSES


def test_an_image_under_another_name_is_found_and_other_values_are_packed_as_json(run):
    row = {"img": PHOTOS[0][1], "meta": {"a": [1]}, "day": datetime.date(2020, 1, 2)}
    pq.write_table(pa.Table.from_pylist([row]), "b.parquet")
    assert "Saved 1 sample" in run("preview", "b.parquet").out
    assert "Fields that do: img" in run("preview", "b.parquet", "--field", "meta").err
    run("pack", "b.parquet", "out")
    (sample,) = fl.tfrecords("out")
    assert [json.loads(sample[name]) for name in ("meta", "day")] == [{"a": [1]}, "2020-01-02"]


def test_a_shards_json_is_packed_beside_its_photo(run):
    run("pack", packages.tar("b.tar", {"1.jpg": PHOTOS[0][1], "1.json": b"[{}]"}), "out")
    assert [(s["image"], s["json"]) for s in fl.tfrecords("out")] == [(PHOTOS[0][1], "[{}]")]


def test_the_threads_of_one_shard_write_in_turn(run, monkeypatch):
    packages.shard("b.tar", [*PHOTOS, ("dog/bad.jpg", b"no photo")] * 3)
    alone = run("pack", "b.tar", "one/a", "--skip-bad")
    monkeypatch.setattr(packing, "_CHUNK_SAMPLES", 2)
    monkeypatch.setattr(packing, "default_threads", lambda: 5)
    assert run("pack", "b.tar", "two/a", "--skip-bad").err == alone.err
    assert Path("one/a-00000-of-00001").read_bytes() == Path("two/a-00000-of-00001").read_bytes()
    assert run("pack", "b.tar", "three/a").status == 2 and not list(Path().glob("three/a*"))


def test_faults_are_reported_by_member(run):
    packages.shard("b.tar", [*PHOTOS[:3], ("dog/bad.jpg", b"no photo")])
    os.truncate(packages.shard("c.tar", PHOTOS), 5000)
    result = run("check", "[bc].tar", "--json")
    keys = [finding["key"] for finding in json.loads(result.out)["unreadable"]]
    assert result.status == 1 and (keys[0], keys[-1]) == ("b.tar/dog/bad", "c.tar")
    assert run("inspect", "c.tar").status == 1
    assert "b.tar/dog/bad: " in run("pack", "b.tar", "out").err
    assert "Packed 3 samples" in run("pack", "b.tar", "out", "--skip-bad").out
