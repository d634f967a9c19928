"""Run by test_ray.py, which turns off what would reach beyond loopback."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import isolation
import numpy as np
import pytest
import ray
from ray.cluster_utils import Cluster

import feedline as fl


@pytest.fixture(scope="module")
def cluster():
    assert isolation.inside() and Path("~/ray_bootstrap_config.yaml").expanduser().exists()
    node = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=node)
    cluster.add_node(**node | {"num_cpus": 2})
    ray.init(cluster.address)
    ray.data.DataContext.get_current().enable_progress_bars = False
    yield cluster
    ray.shutdown()
    cluster.shutdown()


def assert_same_rows(rows, samples):
    assert [row["key"] for row in rows] == [sample["key"] for sample in samples]
    for row, sample in zip(rows, samples, strict=True):
        assert row.keys() == sample.keys()
        for name, value in sample.items():
            if isinstance(value, bytes):
                assert row[name] == value
            else:
                np.testing.assert_array_equal(row[name], value, strict=np.ndim(value) > 0)


def test_rows_equal_the_loaders_from_relative_paths(cluster, photos, monkeypatch):
    monkeypatch.chdir(photos.parent)
    steps = fl.Decode(), fl.RandomResizedCrop(16), fl.RandomFlip()
    samples = fl.image_folder(photos.name).shuffle().map(*steps)
    loader = samples.loader(seed=3)
    loader.set_epoch(2)
    expected = list(loader)
    for dataset in (samples, samples.batch(5)):
        assert_same_rows(dataset.to_ray(seed=3, epoch=2, tasks=4).take_all(), expected)


def test_varying_shapes_bytes_and_streams(cluster, photos, tmp_path):
    samples = [{"data": b"\0x" + bytes(n), "ids": np.arange(n + 1)} for n in range(9)]
    for name, compression in [("plain", None), ("stream", "gzip")]:
        fl.write_tfrecords(samples, tmp_path / name, compression=compression)
        dataset = fl.tfrecords(tmp_path / name)
        assert_same_rows(dataset.to_ray(tasks=3).take_all(), list(dataset))
    dataset = fl.image_folder(photos).map(fl.Decode()).take(5)
    assert_same_rows(dataset.to_ray(tasks=3).take_all(), list(dataset))


def test_a_task_reserves_a_cpu_for_each_thread(cluster):
    def reserved(batch):
        return {"cpus": [ray.get_runtime_context().get_assigned_resources()["CPU"]]}

    rows = fl.from_arrays(x=np.arange(1)).map(reserved).to_ray(tasks=1, threads=2).take_all()
    assert list(rows[0]["cpus"]) == [2]


def test_a_killed_read_task_loses_nothing(cluster, tmp_path):
    def die_once(sample):
        if sample["x"] == 25 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return sample

    rows = fl.from_arrays(x=np.arange(40)).map(die_once).batch(2).to_ray(tasks=2).take_all()
    assert (tmp_path / "died").exists()
    assert [row["x"] for row in rows] == list(range(40))


def test_actors_share_a_partitioned_stream_and_resume_at_another_count(cluster, tmp_path):
    @ray.remote(num_cpus=0)
    class Rank:
        def run(self, dataset, shard, state):
            with dataset.loader(seed=0, shard=shard, threads=1) as loader:
                loader.load_state_dict(state or loader.state_dict())
                return [(batch["x"].tolist(), loader.state_dict()) for batch in loader]

    def steps(world, state=None):
        dataset = shuffled.batch(16 // world, "drop")
        ranks = ray.get([actors[r].run.remote(dataset, (r, world), state) for r in range(world)])
        return [
            ([x for xs, _ in step for x in xs], step[0][1]) for step in zip(*ranks, strict=True)
        ]

    samples = [{"x": x} for x in range(100)]
    fl.write_tfrecords(samples, tmp_path / "train", shards=11, compression="gzip")
    shuffled = fl.tfrecords(tmp_path / "train").shuffle(32, partitions=8)
    expected = [batch["x"].tolist() for batch in shuffled.batch(16, "drop").loader(seed=0)]
    actors = [Rank.remote() for _ in range(4)]
    whole = steps(4)
    assert [xs for xs, _ in whole] == expected
    assert steps(2, state=whole[1][1]) == whole[2:]


def test_bad_samples_follow_the_policy(cluster, photos, tmp_path):
    paths = [*map(str, sorted(photos.glob("red/*"))[:3]), str(tmp_path / "gone.jpg")]
    dataset = fl.from_arrays(image=paths).map(fl.Decode(), fl.Resize(8))
    assert dataset.to_ray(tasks=2, on_error="skip").count() == 3
    with pytest.raises(Exception, match=r"gone\.jpg"):
        dataset.to_ray(tasks=2).take_all()
    with pytest.raises(fl.FeedlineError, match="take"):
        dataset.repeat().to_ray()


def pack(folder, *arguments):
    command = [sys.executable, "-m", "feedline", "pack", *map(str, arguments)]
    return subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True)


def kill_a_writing_worker(cluster):
    """Only this cluster's own workers are looked at. One is frozen first, so it cannot finish."""

    def is_writing(pid):
        with contextlib.suppress(OSError):
            return any(".partial/" in os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir())

    for node in cluster.list_all_nodes():
        raylet = node.all_processes["raylet"][0].process.pid
        for children in Path(f"/proc/{raylet}/task").glob("*/children"):
            for pid in filter(is_writing, map(int, children.read_text().split())):
                os.kill(pid, signal.SIGSTOP)
                caught = is_writing(pid)
                os.kill(pid, signal.SIGKILL if caught else signal.SIGCONT)
                if caught:
                    return True
    return False


@pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")
def test_packing_equals_local_packing_with_a_worker_killed(cluster, photos, tmp_path):
    for copy in range(10):
        shutil.copytree(photos, tmp_path / "photos" / str(copy))
    options = ["--shards", 4, "--size", 300, "--seed", 7]
    local = pack(tmp_path, "photos", "local/train", *options)
    remote = pack(tmp_path, "photos", "ray/train", *options, "--ray", cluster.address)
    while not kill_a_writing_worker(cluster):
        assert remote.poll() is None, remote.stderr.read()
        time.sleep(0.01)
    for process in (local, remote):
        _, errors = process.communicate()
        assert process.returncode == 0, errors

    def contents(name):
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    assert contents("ray") == contents("local")
    assert len(fl.tfrecords(tmp_path / "ray" / "train")) == 480


def test_a_bad_photo_on_a_worker_is_named_without_a_traceback(cluster, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "photos")
    (tmp_path / "photos" / "red" / "page.jpg").write_text("<html>")
    process = pack(tmp_path, "photos", "out/train", "--ray", cluster.address)
    _, errors = process.communicate()
    assert process.returncode == 2
    assert "page.jpg" in errors and "Traceback" not in errors
    assert not list((tmp_path / "out").iterdir())
