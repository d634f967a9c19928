"""Ranks, threads and memory, from imitations of launchers' variables and of the kernel's files."""

import os
import sys
from types import SimpleNamespace

import pytest
from batches import numbers, xs

from feedline.run import launchers, machine

SRUN = "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=14 SLURM_STEP_TASKS_PER_NODE=4(x3),2"
SHELL = "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_STEP_TASKS_PER_NODE=4 SLURM_PTY_PORT=1"
LIGHTNING = "LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=8"


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Makes a machine of 64 cores and 64,000 MB. `files` are below /sys/fs/cgroup."""

    def host(variables="", bound=64, gpus=0, groups="0::/\n", files=None):
        for name, text in {"self/cgroup": groups, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        monkeypatch.setattr(os, "environ", dict(each.split("=") for each in variables.split()))
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(bound), raising=False)
        cuda = SimpleNamespace(device_count=lambda: gpus)
        monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))

    monkeypatch.setattr(machine, "_CGROUP", tmp_path)
    monkeypatch.setattr(machine, "_PROC", tmp_path)
    monkeypatch.setattr(launchers, "_PROC", tmp_path)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 64_000, "SC_PAGE_SIZE": 10**6}.get)
    return host


@pytest.mark.parametrize(
    ("variables", "shard", "threads"),
    [
        ("", (0, 1), 64),
        ("RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4", (5, 8), 16),
        ("RANK=5 WORLD_SIZE=8", (5, 8), 64),
        ("OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_SIZE=2", (1, 4), 32),
        (f"PMI_RANK=3 PMI_SIZE=16 MPI_LOCALNRANKS=8 {SRUN}", (3, 16), 8),
        (f"{SRUN} SLURM_NODEID=2", (5, 14), 16),
        (f"{SRUN} SLURM_NODEID=3", (5, 14), 32),
        (f"{SRUN} RANK=2 WORLD_SIZE=112 LOCAL_WORLD_SIZE=8", (2, 112), 8),
        ("SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_TASKS_PER_NODE=4", (0, 1), 64),  # sbatch
        (SHELL, (0, 1), 64),
        (f"{SHELL} PMI_RANK=0 PMI_SIZE=4", (0, 1), 64),
        (f"{SHELL} PMI_RANK=0 PMI_SIZE=2 MPI_LOCALNRANKS=2", (0, 2), 32),
        (f"{SHELL} RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2", (0, 2), 32),
        (f"{SHELL} SLURM_PROCID=3", (3, 4), 16),
    ],
)
def test_each_launcher_gives_its_rank_and_its_share_of_the_cores(host, variables, shard, threads):
    host(variables)
    assert (launchers.launcher_shard(), machine.default_threads()) == (shard, threads)


@pytest.mark.parametrize(
    ("task", "source", "count"),
    [(1, "/dev/pts/3", 8), (1, "pipe:[77]", 2), ("this process", "/dev/pts/3", 2)],
)
def test_only_what_is_typed_in_an_srun_shell_reads_all_the_data(
    host, tmp_path, task, source, count
):
    task = task if task == 1 else os.getpid()
    host(f"{SHELL} SLURM_TASK_PID={task}")
    (tmp_path / f"{task}/fd").mkdir(parents=True)
    (tmp_path / f"{task}/fd/0").symlink_to(source)
    assert len(xs(numbers(8).loader(shard="auto", threads=1))) == count


@pytest.mark.parametrize(
    ("variables", "bound", "gpus", "threads"),
    [
        (LIGHTNING, 64, 0, 8),
        (LIGHTNING, 64, 4, 16),  # On two machines.
        (LIGHTNING, 64, 16, 8),
        (f"{LIGHTNING} {SHELL}", 64, 8, 8),
        (
            f"{LIGHTNING} SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_STEP_TASKS_PER_NODE=1",
            64,
            8,
            8,
        ),
        ("", 64, 8, 64),
        ("LOCAL_WORLD_SIZE=8", 8, 8, 8),
        ("LOCAL_WORLD_SIZE=8", 32, 8, 8),
        ("LOCAL_WORLD_SIZE=8", 2, 8, 2),
        ("LOCAL_WORLD_SIZE=100", 64, 0, 1),
    ],
)
def test_threads_are_the_smaller_of_affinity_and_share(host, variables, bound, gpus, threads):
    host(variables, bound, gpus)
    assert machine.default_threads() == threads


VERSION_1 = "5:cpuset:/slurm/job/step\n4:memory:/slurm/job/step\n3:cpu,cpuacct:/slurm/job\n0::/\n"


@pytest.mark.parametrize(
    ("groups", "files", "threads", "megabytes"),
    [
        ("", {}, 32, 1600),
        ("0::/\n", {"cpu.max": "750000 100000\n", "memory.max": "800000000\n"}, 4, 20),
        (
            "0::/slurm/job/step/task\n",
            {
                "slurm/job/step/task/cpu.max": "max 100000\n",
                "slurm/job/step/task/memory.max": "max\n",
                "slurm/job/step/task/cpuset.cpus.effective": "0-7,9,32-34\n",
                "slurm/job/step/memory.max": "8000000000\n",
                "slurm/job/memory.max": "4000000000\n",
                "slurm/other/memory.max": "1\n",
            },
            6,
            100,
        ),
        ("0::/a/b\n", {"a/cpu.max": "400000 100000\n", "a/b/memory.high": "400000000\n"}, 2, 10),
        (
            VERSION_1,
            {
                "cpuset/slurm/job/step/cpuset.effective_cpus": "16-31\n",
                "cpu,cpuacct/slurm/job/cpu.cfs_quota_us": "-1\n",
                "cpu,cpuacct/slurm/job/cpu.cfs_period_us": "100000\n",
                "memory/slurm/job/step/memory.limit_in_bytes": "9223372036854771712\n",
                "memory/slurm/job/memory.limit_in_bytes": "4000000000\n",
            },
            8,
            100,
        ),
        (
            VERSION_1,  # A container, which sees only its own group.
            {
                "cpu/cpu.cfs_quota_us": "600000\n",
                "cpu/cpu.cfs_period_us": "100000\n",
                "memory/memory.limit_in_bytes": "2000000000\n",
            },
            3,
            50,
        ),
    ],
)
def test_the_tightest_group_above_the_process_counts(host, groups, files, threads, megabytes):
    host("LOCAL_WORLD_SIZE=2", groups=groups, files=files)
    assert machine.default_threads() == threads
    assert machine.default_seek_budget() == megabytes * 10**6
