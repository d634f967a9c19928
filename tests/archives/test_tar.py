"""The reader of tar headers, against `tarfile` and GNU tar."""

import io
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import fsspec
import packages
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline.io.pinned import Files
from feedline.sources.archives import tar

FORMATS = [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]
LONG = "d" * 90 + "/" + "é" * 45 + ".jpg"
has_gnu_tar = pytest.mark.skipif(
    not shutil.which("tar") or b"GNU" not in subprocess.check_output(["tar", "--version"]),
    reason="needs GNU tar",
)


def listed(path):
    """Each member's content or problem, from the index."""
    members, data = tar.list_members(Files([str(path)])[0]), Path(path).read_bytes()
    rows = zip(members.names(), members.table.tolist(), strict=True)
    return [
        (n, tar.problem(*r, 0) if r[1] < 0 else data[r[0] : sum(r)])
        for n, r in rows
        if n[-1:] != "/"
    ]


def streamed(path):
    return list(tar.stream(Files([str(path)])[0], 1 << 30, 1 << 30))


BOTH = pytest.mark.parametrize("read", [listed, streamed])
PART = st.text("ab é日\n=\udcff", min_size=1, max_size=120)
MEMBER = st.tuples(st.lists(PART, min_size=1, max_size=3).map("/".join), st.integers(0, 5000))


@given(st.lists(MEMBER, max_size=6), st.sampled_from(FORMATS[1:]), st.integers(1, 3000))
def test_members_are_those_that_tarfile_wrote(quick_files, monkeypatch, sizes, format, piece):
    monkeypatch.setattr("feedline.io.storage._PIECE", piece)
    monkeypatch.setattr(tar, "_AT_ONCE", 1 + piece % 4)
    members = [(name, (b"%d" % size * size)[:size]) for name, size in sizes]
    packages.tar("a.tar", members, format=format)
    assert listed("a.tar") == streamed("a.tar") == members


@BOTH
@pytest.mark.parametrize("format", FORMATS)
def test_a_cut_at_any_byte_is_an_error_or_loses_nothing(quick_files, read, format):
    members = [("a.cls", b""), (LONG, b"b" * 100)]
    size = os.path.getsize(packages.tar("a.tar", members, format=format))
    end = len(Path("a.tar").read_bytes().rstrip(b"\0")) // 512 * 512 + 1024
    for length in [size - 1, *range(end + 64, -1, -1 if format == tarfile.PAX_FORMAT else -64)]:
        os.truncate("a.tar", length)
        *found, last = read("a.tar")
        if length >= end:
            assert [*found, last] == members
        else:
            assert found == members[: len(found)] and "cut short" in str(last[1])


@pytest.mark.parametrize("source", [fl.webdataset, fl.image_folder])
@pytest.mark.parametrize("length", [0, 100, 512, 700, 1536, 2048])
def test_each_source_names_a_cut_file(source, length):
    os.truncate(packages.tar("a.tar", {"a/1.jpg": b"a" * 600, "b/2.jpg": b"b"}), length)
    with pytest.raises(fl.FeedlineError, match=r"a\.tar: the tar file is cut short"):
        list(source("a.tar"))


@BOTH
def test_a_damaged_header_hides_the_rest_and_says_where(read):
    data = bytearray(Path(packages.tar("a.tar", {"a": b"1", "b": b"2"})).read_bytes())
    for start, damage in [(1024 + 5, b"x"), (1024, bytes(512))]:
        data[start : start + len(damage)] = damage
        Path("a.tar").write_bytes(data + bytes(start))
        first, (_, error) = read("a.tar")
        assert first == ("a", b"1") and "damaged at offset 1," in str(error)


@BOTH
def test_joined_files_are_read_to_the_end(read):
    one, two = (Path(packages.tar(n, {n: b"1"})).read_bytes() for n in "ab")
    Path("ab.tar").write_bytes(one + two)
    assert read("ab.tar") == [("a", b"1"), ("b", b"1")]


@pytest.mark.parametrize("format", FORMATS[1:])
def test_a_member_of_over_8_gib_is_passed_over(format):
    huge, small = tarfile.TarInfo("huge"), tarfile.TarInfo("small")
    huge.size = 9 << 30
    with open("a.tar", "wb") as file:
        start = file.write(huge.tobuf(format))
        file.seek(huge.size, io.SEEK_CUR)
        file.write(small.tobuf(format) + bytes(1024))
    members = tar.list_members(Files(["a.tar"])[0])
    assert members.names() == ["huge", "small"] and members.table[0].tolist() == [start, 9 << 30]


@has_gnu_tar
@BOTH
@pytest.mark.parametrize("format", ["v7", "oldgnu", "gnu", "ustar", "posix"])
def test_what_gnu_tar_writes(read, format):
    members = {"cat/1.jpg": b"1" * 513, "cat/empty": b""} | ({} if format == "v7" else {LONG: b"2"})
    packages.folder("top", members)
    subprocess.run(["tar", f"--format={format}", "-cf", "a.tar", "-C", "top", "."], check=True)
    assert {name: data for name, data in read("a.tar") if name} == members


@has_gnu_tar
@pytest.mark.parametrize("format", ["gnu", "posix"])
def test_links_are_followed_inside_the_file_only(format):
    packages.folder("top", {"cat/1.jpg": b"1", "dog/last.jpg": b"2"})
    os.link("top/cat/1.jpg", "top/dog/hard.jpg")
    os.symlink("../cat/1.jpg", "top/dog/soft.jpg")
    os.symlink("soft.jpg", "top/dog/twice.jpg")
    os.symlink(os.path.abspath("top/cat/1.jpg"), "top/dog/outside.jpg")
    with open("top/dog/holes.jpg", "wb") as file:
        for place in range(40):
            os.pwrite(file.fileno(), b"x", place << 16)
    subprocess.run(
        ["tar", f"--format={format}", "-S", "--sort=name", "-cf", "a.tar", "top"], check=True
    )
    samples, errors = packages.survivors(fl.image_folder("a.tar"))
    assert [sample["image"] for sample in samples] == [b"1", b"1", b"2", b"1", b"1"]
    assert [error.key for error in errors] == [
        "a.tar/top/dog/holes.jpg",
        "a.tar/top/dog/outside.jpg",
    ]
    assert "--sparse" in errors[0].reason and "--dereference" in errors[1].reason


def test_a_remote_file_is_listed_once(monkeypatch):
    members = {f"{n % 2}/{n}.jpg": bytes([n]) * 700_000 for n in range(8)}
    data = Path(packages.tar("a.tar", members)).read_bytes()
    fsspec.filesystem("memory").pipe("/listed/a.tar", data)
    assert len(fl.image_folder("memory://listed/a.tar")) == 8
    monkeypatch.setattr(tar, "list_members", None)
    found = [sample["image"] for sample in fl.image_folder("memory://listed/a.tar")]
    assert found == [members[name] for name in sorted(members)]


@BOTH
def test_the_zeros_of_a_download_that_never_ended_are_a_cut(read):
    packages.tar("a.tar", {"a": b"1", "b": b"2"})
    os.truncate("a.tar", 1024)
    os.truncate("a.tar", 1 << 20)  # As `tar --blocking-factor=2048` fills its last record.
    assert read("a.tar") == [("a", b"1")]
    os.truncate("a.tar", 3 << 20)
    first, (_, error) = read("a.tar")
    assert first == ("a", b"1") and "cut short" in str(error)
