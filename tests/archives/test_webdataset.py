"""How members become samples and fields, indexed and as a stream."""

import io
import json
import os
import pickle
import random
from pathlib import Path

import numpy as np
import packages
import pytest
from batches import frozen
from hypothesis import given
from hypothesis import strategies as st
from packages import survivors

import feedline as fl
from feedline.sources.archives.shards import expand_braces
from feedline.sources.archives.webdataset import layout


@pytest.fixture(params=["w", "w:gz"], ids=["indexed", "stream"])
def load(request, quick_files):
    def load(members, *arguments, **options):
        packages.tar("a.tar", members, request.param)
        return fl.webdataset("a.tar", *arguments, **options)

    return load


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def test_fields_are_inferred_from_the_extensions(load):
    members = {"README.md": b"", "LICENSE": b""}
    for n, ending in enumerate(["JPG", "png", "jpeg"]):
        members |= {
            f"v1.0/{n}.{ending}": b"photo",
            f"v1.0/._{n}.jpg": b"junk",
            f"v1.0/{n}.cls": b"\xef\xbb\xbf %d\r\n" % n,
            f"v1.0/{n}.txt": "é".encode(),
            f"v1.0/{n}.seg.png": b"mask",
            f"v1.0/{n}.json": b'{"a": [1]}',
            f"v1.0/{n}.npy": npy(np.arange(3)),
            f"v1.0/{n}.pyd": pickle.dumps(1),
            f"v1.0/{n}.key": b"own",
        }
    same = {"image": b"photo", "text": "é", "seg.png": b"mask", "json": {"a": [1]}}
    same |= {"npy": np.arange(3), "pyd": pickle.dumps(1), "stored_key": b"own"}
    expected = [same | {"key": f"a.tar/v1.0/{n}", "label": np.int64(n)} for n in range(3)]
    assert frozen(list(load(members))) == frozen(expected)


def test_given_fields_take_the_first_extension_that_a_sample_has(load):
    meta = json.dumps({"width": 3, "tags": [{"name": "x"}]}).encode()
    members = {"1.png": b"png", "1.jpg": b"jpg", "1.json": meta, "2.json": meta, "2.PNG": b"png"}
    fields = {"image": ".jpg; PNG", "width": ("json", "width"), "tag": ("json", "tags", 0, "name")}
    batch = next(iter(load(members, fields).batch(2)))
    assert batch["image"] == [b"jpg", b"png"] and batch["tag"] == ["x", "x"]
    assert batch["width"].tolist() == [3, 3]


def test_two_images_in_each_sample_are_two_fields(load):
    sample = next(iter(load({f"{n}.{e}": e.encode() for n in range(3) for e in ("png", "jpg")})))
    assert (sample["image"], sample["png"]) == (b"jpg", b"png")


@given(seed=st.integers(0, 1000), count=st.integers(1, 12))
def test_members_may_lie_in_any_order(load, seed, count):
    members = [(f"{n % 2}/{n // 2}.{e}", b"%d" % n) for n in range(count) for e in ("jpg", "cls")]
    random.Random(seed).shuffle(members)
    found = sorted((int(s["label"]), int(s["image"]), s["key"]) for s in load(members))
    assert found == [(n, n, f"a.tar/{n % 2}/{n // 2}") for n in range(count)]


@pytest.mark.parametrize(
    "names",
    [
        ["cat/1.jpg", "cat/2.png", "cat/2.jpg", "dog/a.b.JPEG", "dog/c.jpg"],
        [f"{kind}.{n}.jpg" for kind in ("cat", "dog") for n in range(3)],
        ["2020.01.02 trip.jpg"],
    ],
)
def test_in_a_plain_tar_each_photo_is_a_sample(load, names):
    members = {"labels.csv": b""} | {name: name.encode() for name in names}
    assert list(load(members)) == [{"key": f"a.tar/{n}", "image": n.encode()} for n in names]


def test_a_repeated_name_is_another_sample(load):
    members = [("1.jpg", b"lone"), *[(f"1.{e}", b"%d" % n) for n in (1, 2) for e in ("jpg", "cls")]]
    samples, (error,) = survivors(load(members))
    assert [(s["image"], s["label"]) for s in samples] == [(b"1", 1), (b"2", 2)]
    assert "1.cls" in error.reason


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_members_are_never_grouped_across_shards(mode):
    packages.tar("0.tar", {"1.jpg": b"a", "1.cls": b"1", "2.jpg": b"b"}, mode)
    packages.tar("1.tar", {"2.cls": b"2", "1.jpg": b"c", "1.cls": b"3"}, mode)
    samples, errors = survivors(fl.webdataset("."))
    assert [(s["key"], s["image"], s["label"]) for s in samples] == [
        ("./0.tar/1", b"a", 1),
        ("./1.tar/1", b"c", 3),
    ]
    assert "./0.tar/2: there is no member 2.cls" in str(errors[0])
    assert "./1.tar/2: there is no member 2.jpg" in str(errors[1])


@pytest.mark.parametrize(
    ("field", "bad", "good", "reason"),
    [
        ("cls", b"cat", b"1", "b'cat' is not a whole number"),
        ("cls", b"9" * 30, b"1", "not a whole number"),
        ("txt", b"\xff", b"", "utf-8"),
        ("json", b"[" * 100_000, b"1", "recursion"),
        (("json", "a"), b'{"a": null}', b'{"a": 0}', "no value for 'a'"),
        ("npy", npy(np.array([{}])), npy(np.zeros(1)), "allow_pickle"),
        ("bin", b"1" * 200_001, b"1", "max_member_bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_member_that_cannot_be_read_fails_its_sample(load, field, bad, good, reason):
    extension = field if isinstance(field, str) else field[0]
    members = {f"1.{extension}": bad, f"2.{extension}": good}
    (sample,), (error,) = survivors(load(members, {"x": field}, max_member_bytes=200_000))
    assert (sample["key"], error.key) == ("a.tar/2", "a.tar/1") and reason in error.reason


def test_fields_that_match_nothing_are_an_error(load):
    with pytest.raises(fl.FeedlineError, match=r"a\.tar: no member.*end in \.txt"):
        list(load({"1.txt": b""}, {"text": "text"}))
    with pytest.raises(fl.SampleError, match=r"no member 1\.jpg"):
        list(load({"1.jpeg": b"", "2.jpg": b""}, {"image": "jpg"}))


@pytest.mark.parametrize("fields", [[], {"key": "txt"}, {"a": 1}, {"a": ""}, {"a": ("jpg", "b")}])
def test_bad_fields_are_refused(fields):
    with pytest.raises(ValueError, match="fields"):
        fl.webdataset("a.tar", fields)


def test_a_stream_holds_only_so_much_while_it_waits(monkeypatch):
    monkeypatch.setattr(layout, "MOST_WAITING", 5000)
    members = {f"{n}.{e}": b"1" * 4 for e in ("jpg", "cls") for n in range(20)}
    with pytest.raises(fl.SampleError, match=r"a\.tgz/0: .*tar --sort=name"):
        list(fl.webdataset(packages.tar("a.tgz", members, "w:gz"), {"a": "jpg", "b": "cls"}))


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_a_cut_shard_loses_only_its_own_rest(mode):
    for name in ("0.tar", "1.tar"):
        packages.tar(name, {f"{n}.jpg": random.Random(n).randbytes(9000) for n in range(9)}, mode)
    os.truncate("0.tar", 40_000)
    samples, (error,) = survivors(fl.webdataset("*.tar"))
    assert error.key == "0.tar" and "cut short" in error.reason
    assert [s["key"] for s in samples[-9:]] == [f"1.tar/{n}.jpg" for n in range(9)]


def test_a_file_that_grows_past_the_limit_is_refused():
    packages.tar("a.tgz", {"1.jpg": bytes(50_000)}, "w:gz")
    with pytest.raises(fl.SampleError, match="max_decompressed_bytes"):
        list(fl.webdataset("a.tgz", max_decompressed_bytes=20_000))


def test_another_format_is_named():
    with pytest.raises(fl.FeedlineError, match=r"a\.zip: this is a ZIP.*image_folder"):
        fl.webdataset(packages.zipped("a.zip", {"1.jpg": b""}))


def test_a_folder_gives_its_shards_of_one_split():
    for name in ("train-0.tar", "train-1.tar"):
        packages.shard(name, packages.photos(3))
    Path("train-0_stats.json").write_text("{}")
    assert len(fl.webdataset(".")) == 6
    packages.shard("test-0.tar", packages.photos(3))
    with pytest.raises(fl.FeedlineError, match="several splits"):
        fl.webdataset(".")
    with pytest.raises(FileNotFoundError, match=r"train-2\.tar"):
        fl.webdataset("train-{0..2}.tar")


def test_braces_are_those_of_a_shell():
    assert expand_braces("{a,b}-{08..10}") == [f"{x}-{n:02}" for x in "ab" for n in (8, 9, 10)]
    assert expand_braces("{9..10}{x}") == ["9{x}", "10{x}"]
    Path("{1..2}").touch()
    assert expand_braces("{1..2}") == ["{1..2}"]
    for path in ("{2..1}", "{0..99999}{0..99999}"):
        with pytest.raises(ValueError, match="braces"):
            expand_braces(path)


def test_a_split_goes_by_name_and_label_whatever_the_shards():
    photos = list(packages.photos(30).items())
    packages.shard("all.tar", photos)
    packages.shard("0.tar", photos[20:])
    packages.shard("1.tar", photos[:20])
    parts = (
        fl.webdataset(paths, classes=packages.CLASSES).split(0.8, 0.2, stratify=True)[1]
        for paths in ("all.tar", "?.tar")
    )
    one, other = (sorted((s["label"], s["image"]) for s in part) for part in parts)
    assert one == other and [label for label, _ in one] == [0, 0, 1, 1, 2, 2]


def test_a_second_dataset_takes_the_cached_index(monkeypatch):
    expected = list(fl.webdataset(packages.shard("a.tar", packages.photos(4))))
    monkeypatch.setattr("feedline.sources.archives.tar.list_members", None)
    assert list(fl.webdataset("a.tar")) == expected


def test_a_stream_finds_fields_whose_members_lie_far_apart(load):
    members = [(f"{n}.{e}", b"%d" % n) for n in range(1500) for e in ("jpg", "cls", "txt")]
    random.Random(0).shuffle(members)
    found = sorted((int(s["label"]), int(s["image"]), s["text"]) for s in load(members))
    assert found == [(n, n, str(n)) for n in range(1500)]


def test_a_field_that_a_stream_meets_late_is_not_lost():
    packages.tar("a.tgz", {f"{n}.{e}": b"1" for e in ("jpg", "txt") for n in range(1100)}, "w:gz")
    with pytest.raises(fl.FeedlineError, match=r'a\.tgz.*fields={"image": "jpg", "text": "txt"}'):
        survivors(fl.webdataset("a.tgz"))
    samples = fl.webdataset("a.tgz", {"image": "jpg", "text": "txt"})
    assert [sample["text"] for sample in samples] == ["1"] * 1100


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_labels_that_only_a_later_shard_has_are_not_lost(mode):
    packages.tar("0.tar", {"1.jpg": b"a"}, mode)
    packages.tar("1.tar", {"2.jpg": b"b", "2.cls": b"1"}, mode)
    with pytest.raises(fl.FeedlineError, match=r'1\.tar.* the field "label".*fields='):
        survivors(fl.webdataset("?.tar"))
    assert [s["image"] for s in fl.webdataset("?.tar", {"image": "jpg"})] == [b"a", b"b"]


def test_a_picture_that_is_not_asked_for_may_lie_apart_from_its_sample(load):
    members = {"1.jpg": b"a", "2.jpg": b"b", "1.seg.png": b"", "2.seg.png": b""}
    assert [sample["image"] for sample in load(members, {"image": "jpg"})] == [b"a", b"b"]
