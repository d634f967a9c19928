"""How pixels are written: what any run of value ops folds into."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from feedline.errors import UsageError

Layout = Literal["first", "last"]
Numbers = tuple[float, ...]


@dataclass(frozen=True)
class Values:
    """In order: standardise, swap red and blue, `x * scale + offset`, cast, lay out."""

    standardize: bool = False
    reverse_channels: bool = False
    scale: Numbers = (1.0,)
    offset: Numbers = (0.0,)
    cast: str | None = None
    layout: Layout | None = None
    sums: int = 0
    """How many arithmetic ops are folded in. Any makes the result float32, before the cast."""

    def dtype(self, source: np.dtype) -> np.dtype:
        return np.dtype(self.cast or (np.float32 if self.sums else source))

    def then(self, scale: np.ndarray, offset: np.ndarray) -> "Values | None":
        """This, followed by `x * scale + offset`."""
        if self.cast not in (None, "float32"):
            return None
        lengths = {len(self.scale), len(self.offset), len(scale), len(offset)} - {1}
        if len(lengths) > 1:
            raise UsageError(f"Per-channel values come in different counts: {sorted(lengths)}.")
        offset = np.multiply(self.offset, scale) + offset
        scale = np.multiply(self.scale, scale)
        return replace(
            self, scale=tuple(scale.tolist()), offset=tuple(offset.tolist()), sums=self.sums + 1
        )

    def reversed(self) -> "Values":
        def swap(values: Numbers) -> Numbers:
            return values[2::-1] + values[3:] if len(values) >= 3 else values

        return replace(
            self,
            reverse_channels=not self.reverse_channels,
            scale=swap(self.scale),
            offset=swap(self.offset),
        )
