"""Which rank this process is, and how many share its machine, as launchers tell it."""

import os
import re
import sys
from pathlib import Path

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


def local_ranks() -> int:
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
