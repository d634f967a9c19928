"""What to take from each image of a chunk: the description that geometry ops update."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from feedline.images import layout as at


@dataclass(slots=True)
class Pass:
    """One call of the kernel. `table` is the kernel's table transposed: a column per image."""

    table: np.ndarray
    method: str | None = None
    """`None` until an op resamples."""
    antialias: bool = True
    fill: tuple[float, ...] = (0.0,)
    mask_fill: float = 255
    cut: bool = False
    """Whether an op has set the output window."""

    @classmethod
    def whole(cls, sizes: np.ndarray) -> "Pass":
        table = np.zeros((at.VIEW_COLUMNS, sizes.shape[1]), np.int32)
        table[_SIZE] = table[_SCALED] = table[_OUT_SIZE] = sizes
        return cls(table)

    @property
    def sizes(self) -> np.ndarray:
        return self.table[_OUT_SIZE]


_CORNER = slice(at.TOP, at.LEFT + 1)
_SIZE = slice(at.HEIGHT, at.WIDTH + 1)
_SCALED = slice(at.SCALED_HEIGHT, at.SCALED_WIDTH + 1)
_OUT_CORNER = slice(at.OUT_TOP, at.OUT_LEFT + 1)
_OUT_SIZE = slice(at.OUT_HEIGHT, at.OUT_WIDTH + 1)


@dataclass(slots=True)
class Boxes:
    """The boxes of all images of a chunk, as `[total, 2 corners, (x, y)]`."""

    corners: np.ndarray
    owners: np.ndarray
    """The image that each box is on."""

    def each(self, values: np.ndarray) -> np.ndarray:
        """Per-image `(y, x)` values, shaped to meet the corners."""
        return values[::-1].T[self.owners, None].astype(np.float32)


@dataclass(slots=True)
class Views:
    """Positions and sizes are `[2, n]` arrays: y or height first, then a column per image.

    Ops speak of the image as it is at their step. A change that the kernel cannot do in the same
    call as the earlier ones, such as resampling an image that was padded, starts another pass; the
    pixels are the same either way.
    """

    passes: list[Pass]
    boxes: Boxes | None = None
    padded: np.ndarray | None = None
    """The images whose padding has forced another pass on all, if the others needed none."""

    @property
    def sizes(self) -> np.ndarray:
        return self.passes[-1].sizes

    def crop(
        self,
        corner: np.ndarray,
        size: ArrayLike,
        fill: float | tuple[float, ...] = 0,
        mask_fill: float = 255,
    ) -> None:
        """Takes a window, which is padded where it reaches outside the image."""
        now = self.passes[-1]
        if now.cut:
            now = self._settle()
        table = now.table
        table[_OUT_CORNER] = corner
        table[_OUT_SIZE] = size
        if np.count_nonzero(mirrored := table[at.MIRROR_AFTER]):
            opposite = table[at.SCALED_WIDTH] - table[at.OUT_WIDTH] - corner[1]
            table[at.OUT_LEFT] = np.where(mirrored, opposite, corner[1])
        now.cut, now.mask_fill = True, mask_fill
        now.fill = fill if isinstance(fill, tuple) else (fill,)
        if boxes := self.boxes:
            boxes.corners = np.clip(boxes.corners - boxes.each(corner), 0, boxes.each(now.sizes))

    def resize(
        self,
        size: ArrayLike,
        method: str,
        antialias: bool,
        window: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Resamples the image, or the `(corner, size)` window inside it."""
        if window:
            self.crop(*window)
        before = self.sizes.copy() if self.boxes else None
        now = self.passes[-1]
        if now.cut or now.method:
            now = self._settle(inside=window is not None)
        table = now.table
        table[_SCALED] = table[_OUT_SIZE] = size
        table[at.MIRROR_BEFORE] = table[at.MIRROR_AFTER]
        table[at.MIRROR_AFTER] = 0
        now.method, now.antialias = method, antialias
        if (boxes := self.boxes) and before is not None:
            scaled = boxes.corners * boxes.each(now.sizes / before)
            boxes.corners = np.clip(scaled, 0, boxes.each(now.sizes))

    def mirror(self, where: np.ndarray) -> None:
        """Mirrors the chosen images left to right."""
        self.passes[-1].table[at.MIRROR_AFTER] ^= where
        if boxes := self.boxes:
            chosen = where[boxes.owners]
            widths = boxes.each(self.sizes)[chosen, :, 0]
            boxes.corners[chosen, :, 0] = widths - boxes.corners[chosen, ::-1, 0]
            boxes.corners = np.clip(boxes.corners, 0, boxes.each(self.sizes))

    def _settle(self, inside: bool = False) -> Pass:
        """A pass with no output window and no resampling yet, whose result is the current image."""
        now = self.passes[-1]
        table = now.table
        corner, size = table[_OUT_CORNER], table[_OUT_SIZE]
        padded = not inside and ((corner < 0) | (corner + size > table[_SIZE])).any(axis=0)
        if now.method or np.any(padded):
            if not (now.method or np.all(padded)):
                self.padded = np.asarray(padded)
            self.passes.append(Pass.whole(size))
            return self.passes[-1]
        table[_CORNER] += corner
        table[_SIZE] = table[_SCALED] = size
        table[_OUT_CORNER] = 0
        now.cut = False
        return now
