"""What every codec does: it reads the headers of a chunk's files, and later renders views."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from feedline.images.forms import Form
from feedline.images.layout import Style
from feedline.images.pixels import Arrays

Statuses = dict[int, Exception | None]
"""The rows that are not done, by their place among those given. `None` declines a row, so that the
next codec takes it. `files.Changed` has it planned again, and any other error makes it bad."""


@dataclass(slots=True)
class Headers:
    """What probing finds out about each file."""

    sizes: np.ndarray
    """`[2, n]` heights and widths after decoding."""
    rotated: np.ndarray
    """Whether the EXIF orientation is 2 to 8, applied or not."""
    forms: dict[int, Form] = field(default_factory=dict)
    """By row, where the file and not the op decides."""

    @classmethod
    def blank(cls, count: int) -> "Headers":
        headers = cls(np.empty((2, count), np.int32), np.empty(count, bool))
        headers.sizes.fill(1)
        headers.rotated.fill(False)  # `np.zeros` would hand over the GIL.
        return headers


class Codec(Protocol):
    """It is made for the files of one chunk. `rows` are int64 numbers among them."""

    name: str
    """Of its counter in `stats()`."""

    def probe(self, rows: np.ndarray, headers: Headers) -> Statuses:
        """Reads the headers, which is all that geometry ops need."""

    def render(self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays) -> Statuses:
        """Writes a view of each row into `out`. Threads may render different rows at once."""
