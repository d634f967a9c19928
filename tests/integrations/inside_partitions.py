"""Run by test_ranks.py, in a network namespace. As a script, this is a rank under torchrun."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import feedline as fl

URL = "s3://data/set"
SAMPLES, GLOBAL_BATCH, FILLER = 2000, 32, 10_000
# Each rank reads the start of a table's first file for its header, which must be a small share.
COUNTS = np.random.default_rng(0).integers(10, 50, 128).tolist()
SOURCES = {
    "records": lambda: fl.tfrecords(f"{URL}/records/train"),
    "shards": lambda: fl.webdataset(f"{URL}/shards/{{000..127}}.tar", {"x": "cls"}),
    "lines": lambda: fl.text_lines(f"{URL}/lines/").map(lambda s: {"x": int(s["text"][:5])}),
    "table": lambda: fl.csv(f"{URL}/table/", ["x"], dtypes={"x": "int64"}),
    "fixed": lambda: fl.fixed_records(f"{URL}/fixed/", {"x": "<i8", "data": ("u1", FILLER)}),
}


def shuffled(name):
    """Only the records have a side file, which states their counts."""
    return SOURCES[name]().shuffle(256, partitions=8, counts=None if name == "records" else COUNTS)


def epoch(name, rank, world):
    batches = shuffled(name).batch(GLOBAL_BATCH // world, "drop")
    with batches.loader(seed=0, shard=(rank, world), threads=1) as loader:
        return [batch["x"].tolist() for batch in loader]


def joined(ranks):
    return [[x for batch in step for x in batch] for step in zip(*ranks, strict=True)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Gives the bytes that the server has sent so far, and the size of each source."""
    import isolation
    import packages
    import s3

    assert isolation.inside()
    top, random = tmp_path_factory.mktemp("local"), np.random.default_rng(0)
    for name in SOURCES:
        (top / name).mkdir()
    samples = [{"x": x, "data": random.bytes(FILLER)} for x in range(SAMPLES)]
    fl.write_tfrecords(samples, top / "records/train", shards=67)
    for number, xs in enumerate(np.split(np.arange(sum(COUNTS)), np.cumsum(COUNTS)[:-1])):
        members = {f"{x}.bin": bytes(FILLER) for x in xs}
        members |= {f"{x}.cls": b"%d" % x for x in xs}
        packages.tar(top / f"shards/{number:03}.tar", sorted(members.items()))
        rows = "".join(f"{x:05},z{random.bytes(FILLER).hex()}\n" for x in xs).encode()
        fixed = b"".join(x.astype("<i8").tobytes() + random.bytes(FILLER) for x in xs)
        for name, content in {"lines": rows, "table": b"x,data\n" + rows, "fixed": fixed}.items():
            (top / name / f"{number:03}").write_bytes(gzip.compress(content, 1))
    sizes = {name: sum(p.stat().st_size for p in (top / name).iterdir()) for name in SOURCES}
    log = tmp_path_factory.mktemp("relay") / "log"
    with (
        s3.server(tmp_path_factory.mktemp("server")) as (_, port, client),
        s3.relay(port, log=log) as (_, endpoint),
        pytest.MonkeyPatch.context() as patch,
    ):
        client.put(f"{top}/", f"{URL}/", recursive=True)
        for name, value in s3.environment(endpoint).items():
            patch.setenv(name, value)
        yield lambda: s3.sent(log), sizes


@pytest.mark.parametrize("name", SOURCES)
def test_all_ranks_together_fetch_the_data_about_once(server, name):
    sent, sizes = server
    batches = []
    for world in (1, 2, 4, 8) if name == "records" else (1, 8):
        before = sent()
        batches.append(joined(epoch(name, rank, world) for rank in range(world)))
        print(name, world, (sent() - before) / sizes[name])
        assert 0.95 < (sent() - before) / sizes[name] <= 1.2
    assert batches == [batches[0]] * len(batches)
    total = SAMPLES if name == "records" else sum(COUNTS)
    assert len(set(np.ravel(batches[0]))) == total - total % GLOBAL_BATCH


def torchrun(world, folder, *state):
    import isolation

    (port,) = isolation.free_ports(1)
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", world),
        *("--master-addr", "127.0.0.1", "--local-addr", "127.0.0.1", "--master-port", port),
        *(__file__, folder, *state),
    ]
    variables = {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(list(map(str, command)), env=os.environ | variables, check=True)
    return joined(json.loads((folder / f"{rank}.json").read_text()) for rank in range(world))


def test_a_job_of_eight_ranks_goes_on_with_two(server, tmp_path):
    sent, sizes = server
    expected = epoch("records", 0, 1)
    before = sent()
    assert torchrun(8, tmp_path) == expected
    print((sent() - before) / sizes["records"])
    assert sent() - before <= 1.2 * sizes["records"]
    assert torchrun(2, tmp_path, tmp_path / "state.json") == expected[20:]


def main(folder, state=None):
    """The job that resumes also meets at each step, so that a rank with more steps would fail."""
    rank, world, batches = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), []
    dataset = shuffled("records").batch(GLOBAL_BATCH // world, "drop")
    with dataset.loader(seed=0, shard="auto") as loader:
        if state:
            import torch.distributed

            torch.distributed.init_process_group("gloo")
            loader.load_state_dict(json.loads(state.read_text()))
        for batch in loader:
            batches.append(batch["x"].tolist())
            if state:
                torch.distributed.barrier()
            elif rank == 0 and len(batches) == 20:
                (folder / "state.json").write_text(json.dumps(loader.state_dict()))
    (folder / f"{rank}.json").write_text(json.dumps(batches))
    if state:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
