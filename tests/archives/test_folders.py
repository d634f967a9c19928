"""`image_folder` on zip and tar files."""

import os
import shutil
import struct
import subprocess
import tracemalloc
import zipfile
import zlib
from pathlib import Path

import fsspec
import packages
import pytest
from hypothesis import given
from hypothesis import strategies as st
from packages import survivors, zipped

import feedline as fl

MEMBERS = {"cat/1.jpg": b"1" * 300, "cat/é 2.JPG": b"22", "dog/deep/3.png": b"3" * 40}
EACH = pytest.mark.parametrize(("path", "write"), [("a.zip", zipped), ("a.tar", packages.tar)])


def rows(dataset):
    return [(sample["image"], dataset.classes[sample["label"]]) for sample in dataset]


EXPECTED = [(data, name[:3]) for name, data in MEMBERS.items()]


@EACH
@pytest.mark.parametrize("before", ["", "./", "/", "../", "photos/", "../data/photos/"])
def test_a_name_is_only_a_name_and_junk_is_left_out(path, write, before):
    junk = {"cat/.DS_Store": b"", "cat/._1.jpg": b"", "__MACOSX/cat/1.jpg": b"", "a.txt": b""}
    write(path, {before + name: data for name, data in (junk | MEMBERS).items()})
    assert rows(fl.image_folder(path)) == EXPECTED
    assert os.listdir() == [path]


@EACH
@pytest.mark.parametrize("remote", [False, True])
def test_a_folder_inside_is_numbered_as_the_training_folder(path, write, remote):
    train = {f"data/train/{name}": data for name, data in MEMBERS.items()}
    write(path, train | {"data/val/dog/9.jpg": b"9"})
    if remote:
        fsspec.filesystem("memory").pipe(f"/inside/{path}", Path(path).read_bytes())
        path = f"memory://inside/{path}"
    assert rows(fl.image_folder(f"{path}/data/train/")) == EXPECTED
    assert list(fl.image_folder(f"{path}/data/val")) == [
        {"key": f"{path}/data/val/dog/9.jpg", "image": b"9", "label": 1}
    ]
    with pytest.raises(fl.FeedlineError, match=f"look like splits.*{path}/data/train"):
        fl.image_folder(path)
    with pytest.raises(FileNotFoundError, match=r"/train: no such folder.*'data'"):
        fl.image_folder(f"{path}/train")


def test_a_validation_archive_is_numbered_as_the_one_beside_it():
    zipped("train.zip", MEMBERS)
    assert fl.image_folder(zipped("val.zip", {"val/dog/9.jpg": b"9"}))[0]["label"] == 1


@pytest.mark.parametrize("top", ["", "train/"])
@pytest.mark.parametrize("path", ["val.zip", "val.zip/val"])
def test_either_archive_may_have_a_top_folder(top, path):
    zipped("train.zip", {top + name: data for name, data in MEMBERS.items()})
    zipped("val.zip", {"val/dog/9.jpg": b"9"})
    assert fl.image_folder(path)[0]["label"] == 1


def test_a_validation_folder_is_numbered_as_the_archive_beside_it():
    zipped("train.zip", MEMBERS)
    assert fl.image_folder(packages.folder("val", {"dog/9.jpg": b"9"}))[0]["label"] == 1


@EACH
def test_rules_splits_and_empty_classes_are_those_of_the_folder(path, write):
    members = {f"{kind}/{kind}.{n}.jpg": b"x" for kind in ("cat", "dog") for n in range(10)}
    packages.folder("photos", members)
    os.mkdir("photos/bird")
    write(path, {f"photos/{name}": data for name, data in (members | {"bird/": b""}).items()})
    for labels in ("folder", "prefix", None):
        ours, theirs = (fl.image_folder(root, labels) for root in (path, "photos"))
        assert ours.classes == theirs.classes
        keys = ([sample["key"] for sample in each.split(0.7, 0.3)[1]] for each in (ours, theirs))
        assert next(keys) == [f"{path}/{key}" for key in next(keys)]


@EACH
def test_a_given_class_is_not_taken_for_a_wrapper(path, write):
    write(path, {"dog/2019/1.jpg": b"1", "dog/2020/2.jpg": b"2"})
    assert [s["label"] for s in fl.image_folder(path, classes=["cat", "dog"])] == [1, 1]


@EACH
def test_a_photo_beside_the_only_folder_is_not_lost(path, write):
    write(path, {"0.jpg": b"", "dog/2019/1.jpg": b"1", "dog/2020/2.jpg": b"2"})
    assert len(fl.image_folder(path, labels=None)) == 3


@EACH
def test_a_member_past_the_limit_is_a_bad_sample(path, write):
    samples, (error,) = survivors(fl.image_folder(write(path, MEMBERS), max_member_bytes=299))
    assert len(samples) == 2 and error.key == f"{path}/cat/1.jpg"
    assert "limit of 299" in error.reason and "max_member_bytes" in error.reason


def test_files_that_cannot_be_read_in_place_say_what_to_do():
    with pytest.raises(fl.FeedlineError, match=r"a\.tgz: a compressed.*fl\.webdataset"):
        fl.image_folder(packages.tar("a.tgz", MEMBERS, "w:gz"))
    Path("a.zip").write_text("<!DOCTYPE html><p>Sign in")
    with pytest.raises(fl.FeedlineError, match=r"a\.zip: this is a web page"):
        fl.image_folder("a.zip")
    with pytest.raises(fl.FeedlineError, match=r"fl\.parquet"):
        fl.image_folder(packages.table("a.parquet", packages.photos(1)))


@pytest.mark.skipif(not shutil.which("zip"), reason="needs Info-ZIP")
@pytest.mark.parametrize("option", ["-0", "-9", "-fz", "-fd", "-D"])
def test_what_info_zip_writes(option):
    packages.folder("photos", MEMBERS)
    subprocess.run(["zip", "-qr", option, "a.zip", "photos"], check=True)
    assert rows(fl.image_folder("a.zip")) == EXPECTED


@pytest.mark.skipif(not shutil.which("zip"), reason="needs Info-ZIP")
def test_a_password_and_another_method_are_named():
    packages.folder("photos", MEMBERS)
    subprocess.run(["zip", "-qrP", "word", "a.zip", "photos"], check=True)
    with pytest.raises(fl.SampleError, match="encrypted"):
        fl.image_folder("a.zip")[0]
    with pytest.raises(fl.SampleError, match="bzip2"):
        fl.image_folder(zipped("b.zip", MEMBERS, zipfile.ZIP_BZIP2))[0]


@pytest.mark.skipif(not shutil.which("zip"), reason="needs Info-ZIP")
def test_the_last_part_of_a_split_zip_says_how_to_join_them():
    packages.folder("photos", {name: os.urandom(50_000) for name in MEMBERS})
    subprocess.run(["zip", "-qrs", "64k", "a.zip", "photos"], check=True)
    with pytest.raises(fl.FeedlineError, match=r"a\.zip: .* split zip.*zip -s 0"):
        fl.image_folder("a.zip")


def test_a_name_in_a_local_code_page_is_taken_from_its_unicode_field():
    name = "表/1.jpg"  # In Shift JIS, its second byte is a backslash.
    stored, info = name.encode("sjis"), zipfile.ZipInfo("XX/1.jpg")
    field = struct.pack("<BI", 1, zlib.crc32(stored)) + name.encode()
    info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr(info, b"1")
    Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(b"XX/1.jpg", stored))
    assert fl.image_folder("a.zip", labels=None)[0]["key"] == f"a.zip/{name}"


def test_backslashes_and_names_that_do_not_say_they_are_utf8():
    data = Path(zipped("a.zip", {"XX\\1.jpg": b"1", "Y/2.jpg": b"2"})).read_bytes()
    data = data.replace(b"XX\\", "é\\".encode()).replace(b"Y/2", "ü/2".encode("cp437"))
    Path("a.zip").write_bytes(data)
    assert fl.image_folder("a.zip").classes == ["é", "ü"]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_cut_at_any_byte_of_a_zip_is_an_error(quick_files, method):
    inner = Path(zipped("inner.zip", {"a/1.jpg": b"1", "b/2.jpg": b"2"})).read_bytes()
    for length in range(os.path.getsize(zipped("a.zip", MEMBERS | {"x.zip": inner}, method)))[::-1]:
        os.truncate("a.zip", length)
        with pytest.raises(fl.FeedlineError, match=r"^a\.zip: this zip file is cut short"):
            fl.image_folder("a.zip")


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@given(changes=st.lists(st.tuples(st.integers(0, 800), st.integers(0, 255)), max_size=4))
def test_damage_to_a_zip_never_gives_other_bytes(quick_files, method, changes):
    data = bytearray(Path(zipped("a.zip", MEMBERS, method)).read_bytes())
    for place, value in changes:
        data[place * 7919 % len(data)] = value
    Path("a.zip").write_bytes(data)
    try:
        samples, _ = survivors(fl.image_folder("a.zip", labels=None))
    except fl.FeedlineError as error:
        assert "a.zip" in str(error)
    else:
        assert {sample["image"] for sample in samples} <= set(MEMBERS.values())


def test_a_flipped_bit_fails_its_sample_alone():
    data = Path(zipped("a.zip", MEMBERS, zipfile.ZIP_STORED)).read_bytes()
    Path("a.zip").write_bytes(data.replace(b"3" * 40, b"3" * 39 + b"2"))
    samples, (error,) = survivors(fl.image_folder("a.zip"))
    assert len(samples) == 2 and "3.png: this member is damaged: its checksum" in str(error)


def test_a_member_is_not_inflated_past_its_stated_size():
    size = 30 << 20
    data = Path(zipped("a.zip", {"1.jpg": bytes(size)})).read_bytes()
    Path("a.zip").write_bytes(data.replace(struct.pack("<I", size), struct.pack("<I", 1000)))
    dataset = fl.image_folder("a.zip", labels=None)
    tracemalloc.start()
    try:
        with pytest.raises(fl.SampleError, match="inflates past the 1,000 bytes"):
            dataset[0]
        assert tracemalloc.get_traced_memory()[1] < size / 10
    finally:
        tracemalloc.stop()
