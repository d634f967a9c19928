"""How pixels are written: what any run of value ops folds into."""

from dataclasses import dataclass, replace

import numpy as np

from feedline.errors import UsageError
from feedline.images.forms import Layout, is_planar
from feedline.images.pixels import cast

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
    expects_unit_range: bool = False
    """The first of them is meant for values in 0..1."""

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

    def check(self, channels: int, dtype: np.dtype) -> None:
        """Refuses input that these values were not meant for. The caller names the field."""
        count = max(len(self.scale), len(self.offset))
        if count not in (1, channels):
            raise UsageError(f"has {channels} channel(s), but its ops give values for {count}.")
        if self.expects_unit_range and dtype == np.uint8:
            raise UsageError(
                "is uint8, 0..255, but its first arithmetic op is meant for values in 0..1. Put "
                'Rescale(1 / 255) before it, or Cast("float32") if the values are right.'
            )

    def of_array(self, array: np.ndarray, hint: Layout | None) -> np.ndarray:
        """The result for rows that are no images, such as numbers or vectors."""
        if self.layout and array.ndim < 4:
            raise UsageError(f"has the shape {array.shape[1:]}, so it has no channels to move.")
        planar = is_planar(array.shape[1:], hint)
        array = np.moveaxis(array, 1, -1) if planar else array
        channels = array.shape[-1] if array.ndim > 1 else 1
        self.check(channels, array.dtype)
        if self.standardize and array.ndim == 1:
            raise UsageError(
                "is one number, which Standardize would make 0, as it works within each sample. "
                "Use Normalize(mean, std)."
            )
        if self.standardize and array.size:
            axes, floor = tuple(range(1, array.ndim)), array[0].size ** -0.5
            array = array - array.mean(axes, np.float64, keepdims=True)
            array = array / np.maximum(array.std(axes, keepdims=True), floor)
        if self.reverse_channels and channels >= 3:
            array = array[..., [2, 1, 0, *range(3, channels)]]
        if self.sums:
            array = (array * np.array(self.scale) + np.array(self.offset)).astype(np.float32)
        if self.layout == "first" or (planar and not self.layout):
            array = np.moveaxis(array, -1, 1)
        return np.ascontiguousarray(cast(array, self.dtype(array.dtype)))
