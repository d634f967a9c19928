"""What the writers of the `pack` workload share."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..workloads import Job


def packing(job: Job, pack: Callable[[str], object]) -> Callable:
    """An epoch of one batch: `pack(out)` runs and is synced, and the values say what it wrote."""
    paths, labels = job.photos()
    size = sum(map(os.path.getsize, paths))

    def epoch():
        with tempfile.TemporaryDirectory(dir=Path(job.path).parent) as folder:
            pack(f"{folder}/packed")
            files = list(Path(folder).iterdir())
            for path in [*files, folder]:  # A writer that has synced already waits for nothing.
                descriptor = os.open(path, os.O_RDONLY)
                os.fsync(descriptor)
                os.close(descriptor)
            written = sum(path.stat().st_size for path in files)
            yield np.full(len(paths), written / size, np.float32), labels

    return epoch
