"""Several views of each photo, for which it is decoded once and only as far as they need."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from feedline.data.chunk import Errors
from feedline.data.columns import Column, Rows
from feedline.errors import UsageError
from feedline.images import layout as at
from feedline.images.column import Images, Lazy
from feedline.images.forms import Allocator
from feedline.images.layout import Style
from feedline.images.origins import Counts, Origin, area
from feedline.images.pixels import Arrays, paint
from feedline.images.rendering import Rendering
from feedline.images.values import Values
from feedline.images.views import Pass


@dataclass(slots=True)
class _Held:
    pixels: np.ndarray
    error: Exception | None
    views_left: int


def shared(photos: Images, views: int) -> Images:
    """The same images, from each of which so many views will be taken."""
    origins = [
        Rendering(
            _Shared(own, views), np.arange(own.sizes.shape[1]), Pass.whole(own.sizes), Values()
        )
        for own in photos.origins
    ]
    return Images(photos.name, origins, photos.rows, photos.groups, photos.weights)


class _Shared(Origin):
    """An origin whose rows are each decoded for their first view, and kept until their last."""

    def __init__(self, origin: Origin, views: int) -> None:
        self._origin, self._views = origin, views
        self.form, self.sizes = origin.form, origin.sizes
        self._low, self._high = self.sizes - 1, np.ones_like(self.sizes)
        """The corners of all that the views take from each."""
        self._held: dict[int, _Held] = {}

    def reserve(self, rows: np.ndarray, views: np.ndarray) -> np.ndarray:
        table = _without_unseen(views).T
        for axis in range(2):
            corner = table[at.TOP + axis]
            np.minimum.at(self._low[axis], rows, corner)
            np.maximum.at(self._high[axis], rows, corner + table[at.HEIGHT + axis])
        return table.T

    def weights(self, rows: np.ndarray) -> np.ndarray:
        whole = area(self.sizes)[rows] * self.form.pixel_bytes
        return (whole + self._origin.weights(rows)) // self._views

    def paint(
        self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays, counts: Counts
    ) -> Errors:
        uses = Counter(wanted := rows.tolist())
        if missing := [row for row in uses if row not in self._held]:
            self._decode(np.array(missing), counts)
        held = [self._held[row] for row in wanted]
        for row, count in uses.items():
            self._held[row].views_left -= count
            if self._held[row].views_left <= 0:
                del self._held[row]
        inside = views.copy()
        inside[:, at.CORNER] -= self._low.T[rows]
        paint([photo.pixels for photo in held], inside, style, out)
        return {place: photo.error for place, photo in enumerate(held) if photo.error}

    def _decode(self, rows: np.ndarray, counts: Counts) -> None:
        table = at.whole_views((self._high - self._low)[:, rows])
        table[at.CORNER] = self._low[:, rows]
        images = self.form.scratch(table[at.SIZE])
        errors = self._origin.paint(rows, table.T.copy(), Style(), images, counts)
        for place, row in enumerate(rows.tolist()):
            self._held[row] = _Held(images[place], errors.get(place), self._views)


def _without_unseen(views: np.ndarray) -> np.ndarray:
    """A copy in which a view that only crops has the part that shows, or a pixel, as its window."""
    table = (views := views.copy()).T
    size, corner = table[at.SIZE], table[at.OUT_CORNER]
    crops = (table[at.SCALED] == size).all(axis=0) > table[at.MIRROR_BEFORE]
    low = np.clip(corner, 0, size - 1) * crops
    high = np.where(crops, np.clip(corner + table[at.OUT_SIZE], low + 1, size), size)
    table[at.CORNER] += low
    table[at.OUT_CORNER] -= low
    table[at.SCALED] += high - low - size
    table[at.SIZE] = high - low
    return views


class Stacks(Lazy):
    """Each row is a stack of `views` images, which follow each other in `images`."""

    __slots__ = ("images", "views")

    def __init__(self, images: Images, views: int) -> None:
        self.name, self.images, self.views = images.name, images, views
        self.weights = images.weights.reshape(-1, views).sum(axis=1)

    def take(self, rows: Rows) -> "Stacks":
        places = np.arange(len(self.images)).reshape(-1, self.views)[rows]
        return Stacks(self.images.take(places.ravel()), self.views)

    def followed_by(self, others: Sequence["Stacks"]) -> "Stacks":
        return Stacks(self.images.followed_by([other.images for other in others]), self.views)

    def render(self, stack: Allocator, counts: Counts) -> tuple[Column, Errors]:
        def flat(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
            return stack((len(self), self.views, *shape[1:]), dtype).reshape(shape)

        images, failed = self.images.render(flat, counts)
        errors = {place // self.views: error for place, error in failed.items()}
        if isinstance(images, np.ndarray):
            return images.reshape(len(self), self.views, *images.shape[1:]), errors
        stacks: list = []
        for row in range(len(self)):
            own = images[row * self.views : (row + 1) * self.views]
            kinds = dict.fromkeys(f"{image.dtype} {image.shape}" for image in own)
            stacks.append(np.stack(own) if len(kinds) == 1 else None)
            if len(kinds) > 1:
                errors[row] = UsageError(
                    f"MultiView stacks the views of a field, but they are {' and '.join(kinds)}. "
                    "Give each size a field of its own."
                )
        return stacks, errors
