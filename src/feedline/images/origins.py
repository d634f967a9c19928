"""Where the pixels of a lazy column come from: encoded files, or arrays."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, MutableMapping, Sequence
from typing import Any

import numpy as np

from feedline.data.chunk import Errors, blame
from feedline.data.columns import Column
from feedline.errors import DataError
from feedline.images.codecs import (
    Codec,
    Headers,
    JpegCodec,
    LibraryCodec,
    PngCodec,
    SeekIndex,
    Statuses,
)
from feedline.images.files import Changed, Files
from feedline.images.forms import Form
from feedline.images.layout import Decoding, Style
from feedline.images.pixels import Arrays, paint
from feedline.names import name_of

Counts = MutableMapping[str, int]
"""Images by the name of the codec that decoded them."""

# A photo is never held whole, but takes time, and a task that is short in bytes ends soon too.
_DECODED_SHARE = 8


class Origin(ABC):
    """Images of one form. `rows` are int64 numbers among them."""

    form: Form
    sizes: np.ndarray
    """`[2, n]` heights and widths."""
    exact = True
    """Whether a view has the pixels that it would have if taken from the whole image."""

    @abstractmethod
    def weights(self, rows: np.ndarray) -> np.ndarray | int:
        """The bytes that it takes to `paint` each row, beyond the output."""

    @abstractmethod
    def paint(
        self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays, counts: Counts
    ) -> Errors:
        """Writes a view of each row into `out`. The errors are by place in `rows`."""

    def reserve(self, rows: np.ndarray, views: np.ndarray) -> np.ndarray:
        """Tells of several views of each row. Gives the equal ones that `paint` takes."""
        return views

    def source(self, rows: np.ndarray) -> tuple["Origin", np.ndarray]:
        """Where these rows come from before any pass."""
        return self, rows


class Encoded(Origin):
    """Files whose headers have been read. Each row goes to the first codec that takes it."""

    def __init__(
        self,
        files: Files,
        keys: Any,
        decoding: Decoding,
        seek: tuple[SeekIndex, np.ndarray] | None = None,
    ) -> None:
        self._keys = keys
        self.codecs: Sequence[Codec] = (
            JpegCodec(files, decoding, *(seek or ())),
            PngCodec(files, decoding),
            LibraryCodec(files, decoding),
        )
        self.form = Form(decoding.channels, np.dtype(decoding.dtype), flat=decoding.mask)
        self.decoding, self.files, self.exact = decoding, files, not decoding.reduce
        self.headers = headers = Headers.blank(len(keys))
        self.sizes = headers.sizes
        rows = np.arange(len(keys))
        rows = np.delete(rows, list(files.errors)) if files.errors else rows
        errors = self._in_turn(rows, lambda codec, places: codec.probe(rows[places], headers))
        self.errors = {int(rows[place]): error for place, error in errors.items()}
        self.errors |= {row: self._named(row, error) for row, error in files.errors.items()}

    def in_form(self, form: Form) -> "Encoded":
        """For the rows whose headers give that form."""
        other = copy.copy(self)
        other.form = form
        return other

    def weights(self, rows: np.ndarray) -> np.ndarray:
        return area(self.sizes)[rows] * self.form.pixel_bytes // _DECODED_SHARE

    def paint(
        self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays, counts: Counts
    ) -> Errors:
        def render(codec: Codec, places: Any) -> Statuses:
            to = out if isinstance(places, slice) else [out[place] for place in places]
            statuses = codec.render(rows[places], views[places], style, to)
            counts[codec.name] += len(to) - len(statuses)
            return statuses

        return self._in_turn(rows, render)

    def _in_turn(self, rows: np.ndarray, work: Callable[[Codec, Any], Statuses]) -> Errors:
        """Gives each codec the places in `rows` that those before it have declined."""
        errors: Errors = {}
        left: Sequence[int] = range(len(rows))
        for codec in self.codecs:
            statuses = work(codec, slice(None) if len(left) == len(rows) else left)
            for i, error in statuses.items():
                if error:
                    errors[left[i]] = self._named(int(rows[left[i]]), error)
            if not (left := [left[i] for i, error in statuses.items() if error is None]):
                break
        return errors

    def _named(self, row: int, error: Exception) -> Exception:
        """The error, naming its file where the sample's key does not."""
        origin = name_of(self.files.origins[row])
        if origin == self._keys[row]:
            return error
        kind = Changed if isinstance(error, Changed) else DataError
        named = kind(f"{origin}: {blame(origin, error).reason}")
        named.__cause__ = error
        return named


class Decoded(Origin):
    """A column of arrays that all have this form."""

    def __init__(self, column: Column, form: Form) -> None:
        self.form = form
        self._images: Arrays
        if isinstance(column, np.ndarray):
            self._images = stack = form.view(column)
            self.sizes = np.array(stack.shape[1:3], np.int32)[:, None].repeat(len(stack), 1)
        else:
            self._images = [form.view(np.asarray(image)) for image in column]
            self.sizes = np.array([image.shape[:2] for image in self._images], np.int32).T

    def weights(self, rows: np.ndarray) -> int:
        return 0

    def paint(
        self, rows: np.ndarray, views: np.ndarray, style: Style, out: Arrays, counts: Counts
    ) -> Errors:
        first, images = int(rows[0]), self._images
        if rows.tobytes() == np.arange(first, first + len(rows)).tobytes():
            paint(images[first : first + len(rows)], views, style, out)
        else:
            paint([images[row] for row in rows.tolist()], views, style, out)
        return {}


def area(sizes: np.ndarray) -> np.ndarray:
    return np.multiply(sizes[0], sizes[1], dtype=np.int64)
