"""`loader(seek_folder=)`: ranks and runs that share an index, and what can befall its folder."""

import errno
import itertools
import json
import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import isolation
import numpy as np
import pytest
from batches import encoded, epochs, picture, sized
from images import seek_rank
from images.seek_rank import crops, expected, run_epoch

import feedline as fl
from feedline.images import seek_folder

COUNT = 96


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for i in range(COUNT):
        (root / str(i % 2)).mkdir(exist_ok=True)
        (root / str(i % 2) / f"{i}.jpg").write_bytes(encoded(picture(i, 60 + i % 30, 200 - i % 50)))
    return root


@pytest.fixture(scope="module")
def digests(photos):
    return expected(photos, 0, 1, 3)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "new" / "seek"


def loader_of(photos, folder, **options):
    return crops(photos).loader(**{"seed": 0, "threads": 2, "seek_folder": folder} | options)


def run(photos, folder, count=1, **options):
    with loader_of(photos, folder, **options) as loader:
        return [run_epoch(loader) for _ in range(count)]


def column(reports, name):
    return [report[name] for report in reports]


def size_of(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def start(stack, photos, folder, count, mode, rank, world):
    process = subprocess.Popen(
        [sys.executable, seek_rank.__file__, photos, folder, str(count), mode],
        env=os.environ | {"RANK": str(rank), "WORLD_SIZE": str(world)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def test_eight_ranks_hit_in_the_second_epoch_and_in_a_later_run(photos, folder):
    reports = []
    with ExitStack() as stack:
        ranks = [start(stack, photos, folder, 2, "paced", rank, 8) for rank in range(8)]
        for _ in range(2):
            for process in ranks:
                print(file=process.stdin, flush=True)
            reports.append([json.loads(process.stdout.readline()) for process in ranks])
    assert [sum(column(epoch, "hits")) for epoch in reports] == [0, COUNT]
    for rank, own in enumerate(zip(*reports, strict=True)):
        assert column(own, "digest") == expected(photos, rank, 8, 2)
    files = set(folder.iterdir())
    assert len(files) == 8
    assert column(run(photos, folder, 2, seed=1), "hits") == [COUNT, COUNT]
    assert set(folder.iterdir()) == files  # Other crops have nothing to add.


@pytest.mark.large
def test_ranks_under_torchrun_share_the_index(photos, folder):
    if not isolation.available():
        pytest.skip("torchrun's store listens on every interface, so it needs a network namespace")
    (port,) = isolation.free_ports(1)
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2),
        *("--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1", "--master-port", port),
        *(seek_rank.__file__, photos, folder, 2, "torchrun"),
    ]
    result = isolation.run(command, {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""})
    assert result.returncode == 0, result.stdout
    reports = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
    for rank in range(2):
        own = [report for report in reports if report["rank"] == rank]
        assert column(own, "hits") == [0, COUNT // 2]
        assert column(own, "digest") == expected(photos, rank, 2, 2)


def test_entries_are_shared_before_the_last_batch_is_handed_over(photos, folder):
    with loader_of(photos, folder) as loader:
        batches = iter(loader)
        for _ in range(len(loader)):
            next(batches)
        assert column(run(photos, folder), "hits") == [COUNT]


def test_entries_are_shared_within_an_epoch_as_time_passes(photos, folder, monkeypatch):
    monkeypatch.setattr(seek_folder, "_LOOK_SECONDS", -1)
    sized(monkeypatch, 4)
    with loader_of(photos, folder, threads=1, prefetch=0, seed=1) as late:
        batches = iter(late)
        next(batches)
        with monkeypatch.context() as patch, loader_of(photos, folder) as early:
            patch.setattr(seek_folder, "_WRITE_SECONDS", -1)
            for _ in zip(range(len(early) - 1), early, strict=False):
                pass
            assert size_of(folder)
        for _ in batches:
            pass
        assert late.stats().seek_hits


def test_a_rank_that_begins_before_others_have_written_looks_again(photos, folder, monkeypatch):
    clock = SimpleNamespace(monotonic=itertools.count(0, 0.001).__next__, time=time.time)
    monkeypatch.setattr(seek_folder, "time", clock)
    sized(monkeypatch, 4)
    with loader_of(photos, folder, threads=1, prefetch=0, seed=1) as early:
        batches = iter(early)
        run(photos, folder)
        for _ in batches:
            pass
        assert early.stats().seek_hits > COUNT // 2


def test_ranks_killed_while_they_write_change_no_batch(photos, folder, digests):
    with ExitStack() as stack:
        modes = enumerate(["writing", "renaming"])
        ranks = [start(stack, photos, folder, 1, mode, rank, 2) for rank, mode in modes]
        assert [process.wait() for process in ranks] == [-signal.SIGKILL] * 2
    left = list(folder.glob("*.tmp"))
    assert len(left) == 2
    first, second = run(photos, folder, 2)
    assert 0 < first["hits"] < second["hits"] == COUNT
    assert [first["digest"], second["digest"]] == digests[:2]

    (folder / "notes.tmp").write_text("mine")
    for path in (left[0], folder / "notes.tmp"):
        os.utime(path, (0, time.time() - 7200))
    run(photos, folder)
    assert set(folder.glob("*.tmp")) == {left[1], folder / "notes.tmp"}


@pytest.mark.parametrize("seed", range(4))
def test_damage_during_a_run_changes_no_batch_and_is_mended(seed, photos, folder, digests):
    rng = np.random.default_rng(seed)
    run(photos, folder, seed=9)

    def damage():
        path = rng.choice(sorted(folder.iterdir()))
        with open(path, "r+b") as file:
            size = file.seek(0, os.SEEK_END)
            if rng.random() < 0.1:
                file.truncate(size * 3 // 4)
            for at in rng.integers(size, size=3):
                os.pwrite(file.fileno(), rng.bytes(1), at)

    with loader_of(photos, folder) as loader:
        reports = [run_epoch(loader, damage) for _ in range(3)]
    assert column(reports, "digest") == digests
    assert sum(column(reports, "misses"))
    run(photos, folder)
    assert column(run(photos, folder), "hits") == [COUNT]


def test_the_folder_may_be_deleted_at_any_time(photos, folder, digests, monkeypatch):
    def delete():
        shutil.rmtree(folder, ignore_errors=True)

    def rename(source, target):
        delete()
        os.replace(source, target)

    monkeypatch.setattr(seek_folder, "_FILE_BYTES", 0)
    with loader_of(photos, folder) as loader:
        reports = [run_epoch(loader, delete)]
        with monkeypatch.context() as patch:
            patch.setattr(os, "rename", rename)
            reports.append(run_epoch(loader))
        reports.append(run_epoch(loader))
    assert column(reports, "digest") == digests
    assert column(run(photos, folder), "hits") == [COUNT]


@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES, errno.ENOSPC])
def test_a_folder_that_takes_nothing_is_still_read(code, photos, folder, digests, monkeypatch):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    run(photos, folder, shard=(0, 2))
    files = set(folder.iterdir())
    monkeypatch.setattr(os, "rename" if code == errno.ENOSPC else "makedirs", refuse)
    with pytest.warns(fl.FeedlineWarning, match=os.strerror(code)) as caught:
        reports = run(photos, folder, 3)
    assert len(caught) == 1 and str(folder) in str(caught[0].message)
    assert column(reports, "hits") == [COUNT // 2, COUNT, COUNT]
    assert column(reports, "digest") == digests
    assert set(folder.iterdir()) == files


def test_seek_cache_bounds_the_folder_for_all_ranks_together(photos, folder):
    budget = 8000
    with ExitStack() as stack:
        loaders = [loader_of(photos, folder, shard=(r, 4), seek_cache=budget) for r in range(4)]
        for _ in range(2):
            for _ in zip(*map(stack.enter_context, loaders), strict=True):
                assert not folder.exists() or size_of(folder) <= budget
    assert 0.9 * budget < size_of(folder) <= budget
    assert 0 < run(photos, folder, seek_cache=budget)[0]["hits"] < COUNT


def test_a_writer_whose_room_is_taken_meanwhile_withdraws(photos, folder, monkeypatch):
    other, makedirs = folder / f"{'0' * 32}.seek", os.makedirs
    folder.mkdir(parents=True)

    def take_room(*args, **options):
        makedirs(*args, **options)
        other.write_bytes(bytes(99_000))

    monkeypatch.setattr(os, "makedirs", take_room)
    run(photos, folder, seek_cache=100_000)
    assert 99_000 <= size_of(folder) <= 100_000


def test_seek_cache_0_turns_the_folder_off_too(photos, folder):
    assert column(run(photos, folder, 2, seek_cache=0), "hits") == [0, 0]
    assert not folder.exists()


def test_the_key_is_the_content_wherever_it_lies(photos, folder, tmp_path):
    run(photos, folder)
    files = [path.read_bytes() for path in sorted(photos.glob("*/*.jpg"))]
    files[0] = encoded(picture(999, 60, 200))
    dataset = fl.from_arrays(image=files).map(fl.Decode(), fl.RandomCrop(20)).batch(8)
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert epochs(dataset, seek_folder=folder) == epochs(dataset, seek_cache=0)
    with dataset.loader(seek_folder=copy) as loader:
        assert run_epoch(loader)["misses"] == 1


def test_ranks_with_the_same_photos_store_them_once(photos, folder):
    with loader_of(photos, folder) as one, loader_of(photos, folder) as other:
        for _ in zip(one, other, strict=True):
            pass
    assert len(list(folder.iterdir())) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="counts the files in /proc")
def test_few_files_stay_open_and_close_ends_that(photos, folder, monkeypatch):
    def open_files():
        links = [path for path in Path("/proc/self/fd").iterdir() if path.exists()]
        return sum(path.resolve().parent == folder.resolve() for path in links)

    for rank in range(6):
        run(photos, folder, shard=(rank, 6))
    monkeypatch.setattr(resource, "getrlimit", lambda _: (16, 16))
    with loader_of(photos, folder) as loader:
        assert run_epoch(loader)["hits"] == COUNT
        assert open_files() == 2
        loader.close()
        assert open_files() == 0
        assert run_epoch(loader)["hits"] == COUNT


def test_an_epoch_left_early_is_stored_on_close(photos, folder):
    with loader_of(photos, folder) as loader:
        next(iter(loader))
    assert run(photos, folder)[0]["hits"] >= 4


def test_a_relative_folder_stays_where_it_was_meant(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pickled = pickle.dumps(loader_of(photos, "seek"))
    monkeypatch.chdir(photos)
    with pickle.loads(pickled) as loader:
        run_epoch(loader)
    assert size_of(tmp_path / "seek")


@pytest.mark.parametrize("wrong", ["", "s3://bucket/seek", __file__, True])
def test_what_cannot_be_a_folder_is_refused(wrong, photos):
    with pytest.raises(ValueError, match=r"seek_folder must|Expected a path"):
        loader_of(photos, wrong)
