"""The arguments of a loader, and their checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from feedline import arguments
from feedline.errors import UsageError
from feedline.plan.plan import Plan

Shard = tuple[int, int] | Literal["auto"] | None


@dataclass(frozen=True)
class Options:
    """The arguments of `Dataset.loader`, which describes them."""

    seed: int = 0
    threads: int | None = None
    prefetch: int = 2
    on_error: str = "raise"
    max_errors: float = 0.01
    shard: Shard = None
    fields: Sequence[str] | None = None
    framework: str = "numpy"
    device: Any = None
    seek_cache: int | Literal["auto"] = "auto"
    progress: bool = False
    processes: int = 0
    seek_folder: str | None = None
    names: Sequence[str] | None = None
    """What the caller calls `fields`, if it takes dicts."""
    may_be_empty: bool = False
    """Internal: an epoch without a batch or a good sample is no error."""

    def check(self, plan: Plan) -> None:
        arguments.whole("seed", self.seed, least=None)
        arguments.whole("threads", 1 if self.threads is None else self.threads)
        arguments.whole("processes", self.processes, least=0)
        arguments.whole("prefetch", self.prefetch, least=0)
        arguments.choice("on_error", self.on_error, ("raise", "skip", "replace"))
        arguments.choice("framework", self.framework, ("numpy", "torch", "jax"))
        if self.seek_cache != "auto" and arguments.number("seek_cache", self.seek_cache) < 0:
            raise UsageError(f'seek_cache must be "auto" or bytes, but is {self.seek_cache}.')
        if self.device is not None and self.framework == "numpy":
            raise UsageError('device= needs framework="torch" or framework="jax".')
        if self.shard not in (None, "auto"):
            rank, world = arguments.pair("shard", self.shard, least=0)
            if rank >= world:
                raise UsageError(
                    f'shard must be "auto", or (rank, world_size) with ranks from 0, '
                    f"but is {self.shard!r}."
                )
        if isinstance(self.fields, str):
            raise UsageError(f'fields must be a tuple of names, such as ("{self.fields}",).')
        padded = plan.batch is not None and plan.batch.last == "pad"
        if padded and self.fields is not None and "valid" not in self.fields:
            raise UsageError('With last="pad", fields= must include "valid": it marks the padding.')
        if self.on_error == "replace" and plan.is_stream and not padded:
            raise UsageError(
                'on_error="replace" draws from an indexed dataset, but '
                f'{plan.recipe.stream_reason()}. Use on_error="skip".'
            )
