"""What this process may use, and which rank it is."""

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from feedline.errors import UsageError

_SEEK_SHARE = 0.05
_CGROUP = Path("/sys/fs/cgroup")
_PROC = Path("/proc")
# Rank and world size under torchrun, Open MPI, MPICH or Intel MPI, and srun. Any of the others may
# run inside srun. SLURM_NTASKS would not do: sbatch sets it for a script that runs once.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_LOCAL_RANKS = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")


def launcher_shard() -> tuple[int, int]:
    """`(rank, world size)` from a framework that is already running, or from the environment."""
    torch = sys.modules.get("torch.distributed")
    if torch and torch.is_available() and torch.is_initialized():
        return torch.get_rank(), torch.get_world_size()
    jax = sys.modules.get("jax")
    if jax and jax.distributed.is_initialized():
        return jax.process_index(), jax.process_count()
    for names in _LAUNCHERS:
        rank, world = map(_number, names)
        if rank is not None and world and not _left_by_srun_shell(names[0]):
            return rank, world
    return 0, 1


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None


def _left_by_srun_shell(variable: str) -> bool:
    """`srun -n 4 --pty bash` calls its shell the first of four tasks, but what is typed there runs
    once. srun may also set the PMI variables, though not mpiexec's count of local ranks."""
    of_srun = variable == "SLURM_PROCID" or (
        variable == "PMI_RANK" and "MPI_LOCALNRANKS" not in os.environ
    )
    if not of_srun or "SLURM_PTY_PORT" not in os.environ or _number("SLURM_PROCID") != 0:
        return False
    # An srun that is typed in that shell inherits the port, but its tasks get no terminal.
    task = _number("SLURM_TASK_PID")
    try:
        source = os.readlink(_PROC / str(task) / "fd/0")
    except OSError:
        return True
    return source.startswith("/dev/pts/") and task != os.getpid()


def is_data_loader_worker() -> bool:
    data = sys.modules.get("torch.utils.data")
    return data is not None and data.get_worker_info() is not None


def refuse_data_loader() -> None:
    """Raises if PyTorch's `DataLoader` is calling, however indirectly. It asks by index, or in a
    new process each epoch, so it would get the same random draws for ever."""
    frame = sys._getframe() if "torch" in sys.modules else None
    while frame:
        if frame.f_globals.get("__name__", "").startswith("torch.utils.data._utils."):
            raise UsageError(
                "Inside PyTorch's DataLoader, this dataset would give the same order and the same "
                'random draws in every epoch. Use dataset.batch(n).loader(framework="torch") in '
                "place of the DataLoader."
            )
        frame = frame.f_back


def default_threads() -> int:
    """The cores that this process is bound to, or its share of the machine's if that is less."""
    cores = os.cpu_count() or 1
    bound = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else cores
    limits = [max(cores, bound)]
    for group in _groups("cpu"):
        quota = _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:
            limits.append(math.ceil(quota[0] / quota[1]))
    for group in _groups("cpuset"):
        text = _text(group, "cpuset.cpus.effective", "cpuset.effective_cpus")
        if spans := re.findall(r"(\d+)(?:-(\d+))?", text):
            limits.append(sum(int(last or first) - int(first) + 1 for first, last in spans))
    return max(1, min(bound, min(limits) // _local_ranks()))


def default_seek_budget(shared: bool = False) -> int:
    """Bytes for this rank's own seek index, or for one that all ranks on the machine share."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _groups("memory"):
        limits += _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    return int(min(limits) * _SEEK_SHARE) // (1 if shared else _local_ranks())


def _local_ranks() -> int:
    """How many ranks share this machine."""
    if stated := next(filter(None, map(_number, _LOCAL_RANKS)), None):
        return stated
    world = max(launcher_shard()[1], _number("WORLD_SIZE") or 1)
    if world == 1:
        return 1
    if world == _number("SLURM_STEP_NUM_TASKS") and not _left_by_srun_shell("SLURM_PROCID"):
        # By node: "2(x3),1" is 2, 2, 2 and 1.
        runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
        counts = [int(tasks) for tasks, nodes in runs for _ in range(int(nodes or 1))]
        if (node := _number("SLURM_NODEID") or 0) < len(counts):
            return max(1, counts[node])
    # Lightning and torch.multiprocessing do not say. They start a rank for each GPU, or on CPUs
    # most likely all of them here.
    torch = sys.modules.get("torch")
    if gpus := torch.cuda.device_count() if torch else 0:
        return min(world, gpus)
    return world if "LOCAL_RANK" in os.environ else 1


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, in version 1 or 2.

    A container may be told its path on the host, and have its own group mounted at the top.
    """
    yield from (_CGROUP, _CGROUP / controller)
    for names, path in re.findall(r"^\d+:([^:]*):/(.+)", _text(_PROC, "self/cgroup"), re.MULTILINE):
        if not names or controller in names.split(","):
            own = PurePosixPath(path)
            yield from (_CGROUP / names / group for group in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """The numbers in these files. No limit is spelled "max" or -1."""
    return [int(word) for word in _text(group, *names).split() if word.isdecimal()]


def _text(folder: Path, *names: str) -> str:
    """Of those files that exist."""
    texts = []
    for name in names:
        with suppress(OSError):
            texts.append(os.fsdecode((folder / name).read_bytes()))
    return "\n".join(texts)
