"""How finished batches become the caller's kind of array."""

from typing import Any

from feedline import optional
from feedline.data import buffers
from feedline.data.columns import Compact


class Converter:
    """Leaves batches as NumPy arrays. Each framework overrides what it needs."""

    shard: tuple[int, int] | None = None
    """This process's part of a global batch, if the place that batches go to settles that."""

    batch_memory: buffers.Allocator | None = None
    """Where batches are to be written, if not into ordinary memory. The pool reuses it as soon as
    no array refers to it, so a copy in flight must hold the array that it reads."""

    def prepare(self, batch: dict[str, Any]) -> Any:
        """Runs on any thread. An unbatched loader passes samples."""
        # Libraries that walk through a batch, such as Lightning and json, know only plain lists.
        return {name: list(v) if isinstance(v, Compact) else v for name, v in batch.items()}

    def deliver(self, prepared: Any) -> dict[str, Any]:
        """Runs on the caller's thread, just before the caller gets the batch."""
        return prepared


def converter(framework: str, device: Any) -> Converter:
    if framework == "numpy":
        return Converter()
    return optional.load(f"converters.{framework}", framework).converter(device)
