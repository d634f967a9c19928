"""What to take from each image of a chunk: the description that geometry and colour ops update."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from feedline.images import affine, edits
from feedline.images import layout as at
from feedline.images.edits import Kind
from feedline.images.pixels import READABLE

Fill = float | tuple[float, ...]
Pairs = tuple[tuple[int, int], ...]


@dataclass(slots=True)
class Pass:
    """One call of the kernel. `table` is the kernel's table transposed: a column per image."""

    table: np.ndarray
    antialias: bool = True
    fill: tuple[float, ...] = (0.0,)
    mask_fill: float | None = None
    """`None` is 255, if that is no class of the mask."""
    across_first: bool = False
    program: list[np.ndarray] = field(default_factory=list)
    """The edits, each `[edits.NUMBERS, n]`."""
    channels: int | None = None
    """Reads the input's first channel as this many."""
    erasures: list[tuple[np.ndarray, str | Fill]] = field(default_factory=list)
    """Areas and their fills, for `erasing.Erasure`. These come last, after the values."""
    resampled: bool = False
    cut: bool = False
    """Whether an op has set the output window."""
    pads: bool = False
    """Whether an op has set the fills."""
    closed: bool = False
    """Whether it has gone past its windows, so that only edits can be added."""

    @classmethod
    def whole(cls, sizes: np.ndarray) -> "Pass":
        return cls(at.whole_views(sizes))

    @property
    def sizes(self) -> np.ndarray:
        return at.out_sizes(self.table)

    @property
    def is_empty(self) -> bool:
        steps = self.cut or self.resampled or self.closed or self.channels or self.erasures
        return not (steps or self.table[at.MIRROR_AFTER].any())

    def followed(self, fill: tuple[float, ...], factor: np.ndarray | int, nearest: bool) -> "Pass":
        """The same moves for another image, which is `factor` times as large."""
        table = self.table.copy()
        table[: at.MIRROR_BEFORE] *= factor
        table[at.SCALED_HEIGHT : at.MIRROR_AFTER] *= factor
        table[at.METHOD] *= not nearest
        moves = (own for own in self.program if (own[edits.KIND] <= Kind.FLIP).any())
        program = [edits.moved(own, factor, nearest) for own in moves]
        return replace(self, table=table, fill=fill, program=program, channels=None, erasures=[])

    def padded(self) -> np.ndarray:
        """The images that may get some fill."""
        result = _outside(self.table, at.SCALED)
        for own in self.program:
            result |= own[edits.KIND] == Kind.WARP
        return result


class Marks(Protocol):
    """Places on the images, such as boxes."""

    def move(self, matrices: np.ndarray, sizes: np.ndarray) -> None:
        """Applies each image's float32 matrix. `sizes` are those of the results."""

    def swap(self, pairs: Pairs, where: np.ndarray) -> None:
        """Exchanges left and right on the images that have been mirrored."""


@dataclass(slots=True)
class Views:
    """Positions and sizes are `[2, n]` arrays: y or height first, then a column per image.

    Ops speak of the image as it is at their step. A change that the kernel cannot do in the same
    call as the earlier ones, such as resampling an image that was padded, starts another pass; the
    pixels are the same either way. A `method` is a place in `layout.METHODS`, or one for each.
    """

    passes: list[Pass]
    channels: int = 3
    dtypes: Sequence[np.dtype] = ()
    """Of the images and of those that follow them."""
    marks: Sequence[Marks] = ()
    padded: np.ndarray | None = None
    """The images whose padding has forced another pass on all, if the others needed none."""

    @property
    def sizes(self) -> np.ndarray:
        return self.passes[-1].sizes

    def crop(
        self, corner: ArrayLike, size: ArrayLike, fill: Fill = 0, mask_fill: float | None = None
    ) -> None:
        """Takes a window, which is padded where it reaches outside the image."""
        now = self.passes[-1]
        if now.cut or now.closed:
            now = self._settle()
        table = now.table
        table[at.OUT_CORNER], table[at.OUT_SIZE] = corner, size
        now.cut = now.pads = True
        now.fill, now.mask_fill = _each_channel(fill), mask_fill
        if self.marks:
            self._move(affine.straight(1, -table[at.OUT_CORNER]))
        if np.count_nonzero(mirrored := table[at.MIRROR_AFTER]):
            opposite = table[at.SCALED_WIDTH] - table[at.OUT_WIDTH] - table[at.OUT_LEFT]
            table[at.OUT_LEFT] = np.where(mirrored, opposite, table[at.OUT_LEFT])

    def extend(self, margin: np.ndarray, mode: str) -> None:
        """Adds a margin on each side, which repeats the image in one of `edits.PADDING_MODES`."""
        sizes = self.sizes.copy()
        self.crop(-margin, sizes + 2 * margin, mask_fill=0)
        self.edit(Kind.EXTEND, *margin, *sizes, edits.PADDING_MODES.index(mode))

    def resize(
        self,
        size: ArrayLike,
        method: ArrayLike,
        antialias: bool,
        window: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Resamples the image, or the `(corner, size)` window inside it."""
        if window:
            self.crop(*window)
        now = self.passes[-1]
        if now.cut or now.resampled or now.closed:
            now = self._settle(inside=window is not None)
        table = now.table
        table[at.SCALED] = table[at.OUT_SIZE] = size
        table[at.MIRROR_BEFORE] = table[at.MIRROR_AFTER]
        table[at.MIRROR_AFTER], table[at.METHOD] = 0, method
        now.resampled, now.antialias = True, antialias
        if self.marks:
            self._move(affine.straight(table[at.SCALED] / table[at.SIZE], 0))

    def flip(self, rows: np.ndarray | bool, columns: np.ndarray | bool, swap: Pairs = ()) -> None:
        """Turns the chosen images upside down, or mirrors them left to right, or both."""
        now = self.passes[-1]
        if rows is False and not now.closed:
            now.table[at.MIRROR_AFTER] ^= columns
        else:
            self.edit(Kind.FLIP * (rows | columns), rows, columns)
        if self.marks:
            turned = np.array(np.broadcast_arrays(rows, columns))
            self._move(affine.straight(1 - 2 * turned, turned * self.sizes))
            for marks in self.marks if swap else ():
                marks.swap(swap, turned[0] != turned[1])

    def transpose(self, where: np.ndarray) -> None:
        now = self._another() if self.passes[-1].closed else self.passes[-1]
        now.table[at.TRANSPOSE], now.closed = where, True
        if self.marks:
            self._move(np.where(where, affine.IDENTITY[::-1], affine.IDENTITY))

    def warp(
        self,
        inverse: np.ndarray,
        where: np.ndarray,
        method: ArrayLike,
        fill: Fill,
        mask_fill: float | None,
    ) -> None:
        """Fills each pixel of the chosen images from the place that its matrix gives."""
        now, fill = self.passes[-1], _each_channel(fill)
        # Other types are blended as floats, and have to be rounded between two steps.
        rounded = not READABLE.issuperset(self.dtypes) and (now.resampled or now.closed)
        if rounded or (now.pads and (now.fill, now.mask_fill) != (fill, mask_fill)):
            now = self._another()
        now.fill, now.mask_fill, now.pads = fill, mask_fill, True
        self.edit(Kind.WARP * where, *inverse.reshape(6, -1), method=method)
        if self.marks:
            self._move(np.where(where, affine.inverted(inverse), affine.IDENTITY))

    def edit(self, kind: ArrayLike, *numbers: ArrayLike, method: ArrayLike = 0) -> None:
        """Adds an edit. Its kind and each number are one value, or one for each image."""
        now = self.passes[-1]
        now.program.append(edits.edit(now.table.shape[1], kind, *numbers, method=method))
        now.closed = True

    def erase(self, areas: np.ndarray, fill: str | Fill) -> None:
        """No other change may follow."""
        self.passes[-1].erasures.append((areas, fill))

    def repeat_first_channel(self, times: int) -> None:
        if times != self.channels:
            self._another().channels = self.channels = times

    def _move(self, matrices: np.ndarray) -> None:
        for marks in self.marks:
            marks.move(matrices.astype(np.float32), self.sizes)

    def _another(self) -> Pass:
        self.passes.append(Pass.whole(self.sizes))
        return self.passes[-1]

    def _settle(self, inside: bool = False) -> Pass:
        """A pass with no output window and no resampling yet, whose result is the current image."""
        now = self.passes[-1]
        table = now.table
        if now.resampled or now.closed:
            return self._another()
        if not inside and (padded := _outside(table, at.SIZE)).any():
            if not padded.all():
                self.padded = padded
            return self._another()
        table[at.CORNER] += table[at.OUT_CORNER]
        table[at.SIZE] = table[at.SCALED] = table[at.OUT_SIZE]
        table[at.OUT_CORNER] = 0
        now.cut = now.pads = False
        return now


def _outside(table: np.ndarray, bounds: slice) -> np.ndarray:
    corner = table[at.OUT_CORNER]
    return ((corner < 0) | (corner + table[at.OUT_SIZE] > table[bounds])).any(axis=0)


def _each_channel(fill: Fill) -> tuple[float, ...]:
    return fill if isinstance(fill, tuple) else (fill,)
