"""Every source on a mount whose reads fail. See test_mounts.py."""

import errno
import os
from itertools import cycle

import pytest
import remote_data
from batches import encoded, picture
from remote_data import SOURCES, contents

import feedline as fl
from feedline.errors import StorageError
from feedline.images import files
from feedline.io import faults


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    remote_data.write(top := tmp_path_factory.mktemp("disk") / "mount")
    return top


@pytest.fixture
def fail(monkeypatch, tmp_path):
    def fail(number, one_in=1, least=0):
        monkeypatch.setenv("FEEDLINE_CACHE", str(tmp_path / "cache"))
        for name, value in {"BYTES": least, "ONE_IN": one_in, "ERRNO": number}.items():
            monkeypatch.setenv(f"FLAKY_{name}", str(value))

    monkeypatch.setattr(faults, "FIRST_PAUSE", 0)
    return fail


def assert_raised(dataset, number):
    with pytest.raises(StorageError, match=f"/mount/.*{os.strerror(number)}.*7 attempts"):
        contents(dataset, on_error="skip", max_errors=10**6)


@pytest.mark.parametrize("name", SOURCES)
def test_passing_faults_change_nothing(top, fail, monkeypatch, name):
    expected = contents(SOURCES[name](top))
    monkeypatch.setenv("FEEDLINE_RETRIES", "200")
    fail(errno.EIO, one_in=3)
    assert contents(SOURCES[name](top), on_error="skip") == expected


@pytest.mark.parametrize(
    ("name", "number"),
    list(zip(SOURCES, cycle([errno.EIO, errno.ESHUTDOWN, errno.ECONNABORTED]))),
)
def test_a_lasting_fault_is_raised(top, fail, name, number):
    dataset = SOURCES[name](top)
    fail(number)
    assert_raised(dataset, number)


@pytest.mark.parametrize("format", ["jpeg", "png"])
def test_a_fault_past_a_photos_header_is_not_taken_for_a_change(top, fail, monkeypatch, format):
    (folder := top / format).mkdir()
    for number in range(20):
        (folder / f"{number}.{format}").write_bytes(encoded(picture(number, 150, 150), format))
    monkeypatch.setattr(files, "_SLOW_SECONDS", 1e9)
    dataset = fl.image_folder(folder, labels=None).map(fl.Decode(), fl.RandomResizedCrop(32))
    expected = contents(dataset, seed=0)
    fail(errno.EIO, least=3000)
    assert_raised(dataset, errno.EIO)
    monkeypatch.setenv("FEEDLINE_RETRIES", "200")
    fail(errno.EIO, one_in=2, least=3000)
    assert contents(dataset, seed=0, on_error="skip") == expected
