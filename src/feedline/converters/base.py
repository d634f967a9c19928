"""How finished batches become the caller's kind of array."""

from typing import Any

import numpy as np

from feedline import optional
from feedline.data import buffers


class Converter:
    """Leaves batches as NumPy arrays. Each framework overrides what it needs."""

    def allocate(self, size: int) -> np.ndarray:
        """Memory for the loader's buffer pool, as `size` uint8 values.

        The pool reuses it as soon as no array refers to it, so a copy in flight must hold the
        array that it reads.
        """
        return buffers.map_memory(size)

    def prepare(self, batch: dict[str, Any]) -> Any:
        """Runs on any thread. An unbatched loader passes samples."""
        return batch

    def deliver(self, prepared: Any) -> dict[str, Any]:
        """Runs on the caller's thread, just before the caller gets the batch."""
        return prepared


def converter(framework: str, device: Any) -> Converter:
    if framework == "numpy":
        return Converter()
    return optional.load(f"converters.{framework}", framework).converter(device)
