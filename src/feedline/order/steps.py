"""The steps of a dataset that decide which sample comes when."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Shuffle:
    window: int | None

    def __str__(self) -> str:
        return "shuffle()" if self.window is None else f"shuffle(window={self.window})"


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

    def epoch(self, outer: int, lap: Any) -> Any:
        """The epoch that a lap of pass `outer` stands for."""
        return outer * (1 << 32 if self.times is None else self.times) + lap

    def __str__(self) -> str:
        return "repeat()" if self.times is None else f"repeat({self.times})"


@dataclass(frozen=True)
class Take:
    count: int

    def __str__(self) -> str:
        return f"take({self.count})"
