"""The cores and the memory that this process may use."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from feedline.run.launchers import local_ranks

_SEEK_SHARE = 0.05
_CGROUP = Path("/sys/fs/cgroup")
_PROC = Path("/proc")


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
    return max(1, min(bound, min(limits) // local_ranks()))


def default_seek_budget(shared: bool = False) -> int:
    """Bytes for this rank's own seek index, or for one that all ranks on the machine share."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _groups("memory"):
        limits += _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    return int(min(limits) * _SEEK_SHARE) // (1 if shared else local_ranks())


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
