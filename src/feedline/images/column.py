"""The lazy image column: each row's origin and size, and the passes that are still to be done."""

from collections.abc import Sequence
from typing import NoReturn, cast

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Errors, group_slots
from feedline.data.columns import Column, Compact, Rows
from feedline.images.forms import Allocator, Form
from feedline.images.layout import Style
from feedline.images.origins import Counts, Encoded, Origin, Rendering
from feedline.images.values import Values
from feedline.images.views import Pass


class Images(Compact[np.ndarray]):
    """Row `i` is row `rows[i]` of `origins[groups[i]]`.

    Rows can be selected and joined, and nothing else: whoever needs pixels renders them first. Most
    columns have one origin, and no `groups`. Rows that one kernel call cannot take together, such
    as masks of several dtypes, have one for each kind.
    """

    __slots__ = ("groups", "name", "origins", "rows", "weights")

    def __init__(
        self,
        name: str,
        origins: Sequence[Origin],
        rows: np.ndarray,
        groups: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> None:
        self.name = name
        """Of the stage that `stats()` charges for rendering it."""
        self.origins, self.rows, self.groups = origins, rows, groups
        self.weights = np.zeros_like(rows) if weights is None else weights
        """The bytes that it takes to render each row."""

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

    def __len__(self) -> int:
        return len(self.rows)

    def item(self, row: int) -> NoReturn:
        raise AssertionError("these images have not been rendered")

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

    def row_bytes(self) -> np.ndarray:
        return self.weights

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
        for group, places in group_slots(self.groups).items():
            sizes[:, places] = self.origins[group].sizes[:, self.rows[places]]
        return sizes

    def then(self, step: Pass, values: Values) -> "Images":
        """These images, which share an origin, after one more pass."""
        origin, form = self.origin, self.origin.form
        planar = values.layout == "first" if values.layout else form.planar
        style = Style(
            step.method or "nearest",
            step.antialias,
            step.fill,
            values.standardize,
            values.reverse_channels and form.channels >= 3,
            values.scale,
            values.offset,
        )
        form = Form(form.channels, values.dtype(form.dtype), form.flat and not planar, planar)
        result = Rendering(origin, self.rows, step.table.T.copy(), step.sizes, style, form)
        rows = np.arange(len(self))
        return Images(self.name, [result], rows, None, result.weights(rows))

    def render(self, stack: Allocator, counts: Counts) -> tuple[Column, Errors]:
        """The pixels, in an array from `stack` if they have one shape, and the errors by row."""
        renderings = cast(Sequence[Rendering], self.origins)
        if self.groups is None:
            column, out = renderings[0].form.allocate(self.sizes, stack)
            return column, renderings[0].render(self.rows, out, counts)
        images: list = [None] * len(self)
        errors: Errors = {}
        for group, places in group_slots(self.groups).items():
            part = Images(self.name, [renderings[group]], self.rows[places])
            column, failed = part.render(buffers.empty, counts)
            errors.update((int(places[row]), error) for row, error in failed.items())
            for place, image in zip(places.tolist(), column, strict=True):
                images[place] = image
        return images, errors
