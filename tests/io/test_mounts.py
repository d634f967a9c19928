"""Faults of a mount are tried again and then raised. They are never bad samples."""

import errno
import fcntl
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import isolation
import pytest
from batches import encoded, numbers, picture

import feedline as fl
from feedline.errors import StorageError
from feedline.io import faults

HERE = Path(__file__).parent


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs LD_PRELOAD")
def test_every_source_on_a_mount_that_fails(tmp_path):
    library = tmp_path / "flaky.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "flaky_mount.c"], check=True)
    settings = {"LD_PRELOAD": str(library), "FEEDLINE_IO_URING": "0"}
    isolation.run_tests(HERE / "inside_mount.py", settings)


@pytest.mark.skipif(sys.platform != "linux", reason="leases are Linux's")
def test_a_photo_under_a_lease_is_read_once_that_is_given_up(tmp_path, monkeypatch, request):
    pixels = picture(0, 8, 8)
    (path := tmp_path / "a.png").write_bytes(encoded(pixels, "png"))
    dataset = fl.image_folder(tmp_path, labels=None).map(fl.Decode())
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)  # It asks the holder to let go.
    request.addfinalizer(lambda: signal.signal(signal.SIGIO, handler))
    with open(path, "r+b") as holder:
        try:
            fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        except OSError:
            pytest.skip("this file system has no leases")
        monkeypatch.setenv("FEEDLINE_RETRIES", "0")
        with pytest.raises(StorageError, match=os.strerror(errno.EAGAIN)):
            list(dataset.loader(on_error="skip"))
        monkeypatch.setattr(faults, "pauses", lambda: (holder.close() or True for _ in [0]))
        assert (dataset[0]["image"] == pixels).all()


def test_pauses_double_up_to_ten_seconds(monkeypatch):
    monkeypatch.setenv("FEEDLINE_RETRIES", "8")
    monkeypatch.setattr(faults.time, "sleep", (slept := []).append)
    list(faults.pauses())
    assert slept == [0.25, 0.5, 1, 2, 4, 8, 10, 10]


@pytest.mark.parametrize(
    ("error", "is_raised"),
    [
        (OSError(errno.EIO, "read"), True),
        (OSError(errno.ECONNABORTED, "open", "/mount/a"), True),
        (OSError(errno.ENOENT, "open", "/mount/a"), False),
        (OSError(errno.ECONNRESET, "the function's own socket"), False),
    ],
)
def test_a_mount_may_also_fail_under_the_users_function(error, is_raised):
    def read(sample):
        if sample["x"] == 1:
            raise error
        return sample

    loader = numbers(3).map(read).loader(on_error="skip", max_errors=1)
    if is_raised:
        with pytest.raises(StorageError, match="storage failed under"):
            list(loader)
    else:
        assert [sample["x"] for sample in loader] == [0, 2]
