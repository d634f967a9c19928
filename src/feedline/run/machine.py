"""What this process may use, and which rank it is."""

import math
import os
import sys
from pathlib import Path

from feedline.errors import UsageError

_SEEK_SHARE = 0.05
_CGROUP = Path("/sys/fs/cgroup")
# Rank and world size under torchrun, Open MPI and srun. SLURM_NTASKS would not do: sbatch sets it
# for a script that runs once.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)


def launcher_shard() -> tuple[int, int]:
    """`(rank, world size)` from a framework that is already running, or from the environment."""
    torch = sys.modules.get("torch.distributed")
    if torch and torch.is_available() and torch.is_initialized():
        return torch.get_rank(), torch.get_world_size()
    jax = sys.modules.get("jax")
    if jax and jax.distributed.is_initialized():
        return jax.process_index(), jax.process_count()
    for rank, world in _LAUNCHERS:
        if os.environ.get(rank, "").isdigit() and os.environ.get(world, "").isdigit():
            return int(os.environ[rank]), int(os.environ[world])
    return 0, 1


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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = _limits("cpu.max") or _limits("cpu/cpu.cfs_quota_us") + _limits("cpu/cpu.cfs_period_us")
    if len(quota) == 2:
        cores = min(cores or 1, math.ceil(quota[0] / quota[1]))
    return max(1, (cores or 1) // _local_ranks())


def default_seek_budget(shared: bool = False) -> int:
    """Bytes for this rank's own seek index, or for one that all ranks on the machine share."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    memory = min([physical, *_limits("memory.max"), *_limits("memory/memory.limit_in_bytes")])
    return int(memory * _SEEK_SHARE) // (1 if shared else _local_ranks())


def _local_ranks() -> int:
    count = os.environ.get("LOCAL_WORLD_SIZE") or os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE", "")
    return max(1, int(count)) if count.isdigit() else 1


def _limits(name: str) -> list[int]:
    """The numbers in a container's control-group file. No limit is spelled "max" or -1."""
    try:
        return [int(word) for word in (_CGROUP / name).read_text().split() if word.isdigit()]
    except OSError:
        return []
