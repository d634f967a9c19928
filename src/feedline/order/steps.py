"""The steps of a dataset that decide which sample comes when."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Shuffle:
    window: int | None
    partitions: int | None = None
    counts: tuple[int, ...] | str | None = None
    """The samples in each file, or `"read"`."""

    @property
    def own_window(self) -> int:
        """Each partition's part of the window."""
        assert self.window
        return -(-self.window // (self.partitions or 1))

    def __str__(self) -> str:
        partitions = f", partitions={self.partitions}" if self.partitions else ""
        return f"shuffle(window={self.window}{partitions})" if self.window else "shuffle()"


@dataclass(frozen=True, eq=False)
class Draw:
    """`Dataset.sample`."""

    cumulative: np.ndarray
    """The running sum of the weights."""
    count: int

    def __str__(self) -> str:
        return f"sample(n={self.count})"


@dataclass(frozen=True)
class Mix:
    weights: tuple[float, ...]
    parts: tuple[tuple[int, tuple[Any, ...]], ...] = ()
    """If they are one table, end to end: each one's length and the steps of its own order."""

    def __str__(self) -> str:
        return f"mix({', '.join(f'{weight:g}' for weight in self.weights)})"


@dataclass(frozen=True)
class Repeat:
    times: int | None

    def epoch(self, outer: int, repetition: Any) -> Any:
        """The epoch that a repetition inside epoch `outer` stands for."""
        return outer * (1 << 32 if self.times is None else self.times) + repetition

    def __str__(self) -> str:
        return "repeat()" if self.times is None else f"repeat({self.times})"


@dataclass(frozen=True)
class Take:
    count: int

    def __str__(self) -> str:
        return f"take({self.count})"
