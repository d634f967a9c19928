"""What the writers of the `pack` workload share."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..workloads import Job


def packing(job: Job, pack: Callable[[str], object]) -> Callable:
    """An epoch of one batch: `pack(out)` runs, and the values say how much it wrote."""
    paths, labels = job.photos()
    size = sum(map(os.path.getsize, paths))

    def epoch():
        with tempfile.TemporaryDirectory(dir=Path(job.path).parent) as folder:
            pack(f"{folder}/packed")
            written = sum(path.stat().st_size for path in Path(folder).iterdir())
            yield np.full(len(paths), written / size, np.float32), labels

    return epoch
