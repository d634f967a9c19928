"""What the peers that read only a format of their own share."""

from collections.abc import Callable
from pathlib import Path

from ..workloads import Job, read_through


def converted(job: Job, name: str, write: Callable[[str], object]) -> str:
    """A file beside the workload's photos. The untimed round writes it, once, and reads it."""
    path = Path(job.path).with_name(name)
    if not path.exists():
        partial = path.with_stem("partial")
        write(str(partial))
        partial.rename(path)
    if not job.epochs:
        read_through(path)
    return str(path)
