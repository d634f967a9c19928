"""The lazy image column: each row's origin and size, and the passes that are still to be done."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NoReturn, cast

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Errors, group_slots
from feedline.data.columns import Column, Compact, Rows
from feedline.images.forms import Allocator, Form, Layout, size_of
from feedline.images.origins import Counts, Encoded, Origin
from feedline.images.pixels import Arrays
from feedline.images.rendering import Rendering
from feedline.images.values import Values
from feedline.images.views import Pass


class Lazy(Compact[np.ndarray]):
    """Rows can be selected and joined, and nothing else: whoever needs pixels renders them."""

    __slots__ = ("name", "weights")

    name: str
    """Of the stage that `stats()` charges for rendering it."""
    weights: np.ndarray
    """The bytes that it takes to render each row."""

    def __len__(self) -> int:
        return len(self.weights)

    def item(self, row: int) -> NoReturn:
        raise AssertionError("these images have not been rendered")

    def row_bytes(self) -> np.ndarray:
        return self.weights

    @abstractmethod
    def render(self, stack: Allocator, counts: Counts) -> tuple[Column, Errors]:
        """The pixels, in an array from `stack` if they have one shape, and the errors by row."""


class Images(Lazy):
    """Row `i` is row `rows[i]` of `origins[groups[i]]`.

    Most columns have one origin, and no `groups`. Rows that one kernel call cannot take together,
    such as masks of several dtypes, have one for each kind.
    """

    __slots__ = ("groups", "origins", "rows")

    def __init__(
        self,
        name: str,
        origins: Sequence[Origin],
        rows: np.ndarray,
        groups: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        self.name, self.origins, self.rows, self.groups = name, origins, rows, groups
        self.weights = np.zeros_like(rows) if weights is None else weights

    @classmethod
    def of(cls, name: str, origin: Origin) -> "Images":
        """All rows of an origin. They need a pass before they can be rendered."""
        rows = np.arange(origin.sizes.shape[1])
        if not (isinstance(origin, Encoded) and (forms := origin.headers.forms)):
            return cls(name, [origin], rows)
        others = list(dict.fromkeys(forms.values()))
        groups = np.zeros_like(rows)
        groups[list(forms)] = [1 + others.index(form) for form in forms.values()]
        return cls(name, [origin, *map(origin.in_form, others)], rows, groups)

    def take(self, rows: Rows) -> "Images":
        groups = None if self.groups is None else self.groups[rows]
        return Images(self.name, self.origins, self.rows[rows], groups, self.weights[rows])

    def followed_by(self, others: Sequence["Images"]) -> "Images":
        origins: list[Origin] = []
        groups = []
        for part in (parts := (self, *others)):
            groups.append(len(origins) + (0 * part.rows if part.groups is None else part.groups))
            origins += part.origins
        rows = np.concatenate([part.rows for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        return Images(self.name, origins, rows, np.concatenate(groups), weights)

    @property
    def origin(self) -> Origin:
        """That of the first row."""
        return self.origins[0 if self.groups is None else self.groups[0]]

    @property
    def sizes(self) -> np.ndarray:
        """`[2, n]` heights and widths."""
        if self.groups is None:
            return self.origins[0].sizes.take(self.rows, axis=1)
        sizes = np.empty((2, len(self)), np.int32)
        for origin, places in self.by_origin():
            sizes[:, places] = origin.sizes[:, self.rows[places]]
        return sizes

    def by_origin(self) -> list[tuple[Origin, np.ndarray]]:
        """Each origin that is in use, with the places of its rows in this column."""
        if self.groups is None:
            return [(self.origins[0], np.arange(len(self)))]
        return [(self.origins[g], places) for g, places in group_slots(self.groups).items()]

    def then(self, step: Pass, values: Values) -> "Images":
        """These images, which share an origin, after one more pass."""
        return self.through(Rendering(self.origin, self.rows, step, values))

    def through(self, rendering: Rendering) -> "Images":
        rows = np.arange(len(self))
        return Images(self.name, [rendering], rows, None, rendering.output_weights(rows))

    def reserve(self) -> None:
        """Tells the origins what will be taken from them."""
        for origin, places in self.by_origin():
            cast(Rendering, origin).reserve_own(self.rows[places])

    def render(self, stack: Allocator, counts: Counts) -> tuple[Column, Errors]:
        if self.groups is None:
            column, out = self.origin.form.allocate(self.sizes, stack)
            return column, cast(Rendering, self.origin).render(self.rows, out, counts)
        parts, sizes = self.by_origin(), self.sizes
        forms: set[Form] = {origin.form for origin, _ in parts}
        images: Any = [None] * len(self)
        if len(forms) == 1:
            images, out = self.origin.form.allocate(sizes, stack)
        errors: Errors = {}
        to: Arrays
        for origin, places in parts:
            if len(forms) == 1:
                to = [out[place] for place in places.tolist()]
            else:
                column, to = origin.form.allocate(sizes[:, places], buffers.empty)
                for place, image in zip(places.tolist(), column, strict=True):
                    images[place] = image
            failed = cast(Rendering, origin).render(self.rows[places], to, counts)
            errors.update((int(places[row]), error) for row, error in failed.items())
        return images, errors


def sizes_of(column: Column | None, hint: Layout | None = None) -> np.ndarray | None:
    """`[2, n]` heights and widths, or 0 in a row that is no image. `None` if the first is none."""
    if isinstance(column, Images):
        return column.sizes
    if not isinstance(column, np.ndarray | list) or not any(first := size_of(column[0], hint)):
        return None
    if isinstance(column, np.ndarray) and not column.dtype.hasobject:
        return np.array(first)[:, None].repeat(len(column), 1)
    return np.array([size_of(value, hint) for value in column]).T
