"""The unit of work: a run of samples held as columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from feedline.data import columns
from feedline.data.columns import Column, Rows
from feedline.data.ownership import frozen
from feedline.errors import DataError, FeedlineError, SampleError, UsageError

Sample = dict[str, Any]
Errors = dict[int, Exception]
"""By row."""


class Misuse(SampleError):
    """Holds a `UsageError` in its sample's slot, so that it too is raised at its own batch.

    No error policy passes over it, and the caller gets the `UsageError` itself.
    """


class MixedFields(DataError):
    """Samples that differ in their fields, and so cannot share a chunk or a dataset."""


@dataclass(slots=True)
class Chunk:
    """Samples in order, some of which may have failed.

    Every sample has a *slot*, from 0 to `len(chunk) - 1`. A failed sample keeps its slot, so that
    it is reported at its own batch, but has no *row*: the columns hold the good samples only, and
    no stage ever sees a placeholder. Without failures, rows and slots are the same.
    """

    columns: dict[str, Column]
    """Always has `key`, and may have nothing else when there is no row."""
    failures: dict[int, SampleError] = field(default_factory=dict)
    """By slot."""

    @classmethod
    def of(cls, samples: Sequence[Sample | SampleError]) -> "Chunk":
        """A chunk of samples given one by one. The good ones must have the same fields."""
        failures = {i: s for i, s in enumerate(samples) if isinstance(s, SampleError)}
        good = [s for s in samples if not isinstance(s, SampleError)]
        for sample in good:
            if sample.keys() != good[0].keys():
                raise other_fields(good[0]["key"], good[0], sample["key"], sample)
        names = good[0] if good else ["key"]
        return cls({name: [sample[name] for sample in good] for name in names}, failures)

    @classmethod
    def concat(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        if len(chunks) == 1:
            return chunks[0]
        failures: dict[int, SampleError] = {}
        offset = 0
        for chunk in chunks:
            failures.update((offset + slot, error) for slot, error in chunk.failures.items())
            offset += len(chunk)
        parts = [chunk.columns for chunk in chunks if chunk.rows] or [{"key": []}]
        for part in parts:
            if part.keys() != parts[0].keys():
                raise other_fields(parts[0]["key"][0], parts[0], part["key"][0], part)
        return cls({name: columns.concat([p[name] for p in parts]) for name in parts[0]}, failures)

    @classmethod
    def merge(cls, parts: Sequence["Chunk"], slots: Sequence[np.ndarray]) -> "Chunk":
        """One chunk with the samples of each part at that part's slots."""
        if len(parts) == 1:
            return parts[0]
        return cls.concat(parts).take(np.argsort(np.concatenate(slots)))

    def __len__(self) -> int:
        return len(self.columns["key"]) + len(self.failures)

    @property
    def rows(self) -> int:
        return len(self.columns["key"])

    def good_slots(self) -> np.ndarray:
        """The slot of each row."""
        return np.delete(np.arange(len(self)), list(self.failures))

    def samples(self) -> Iterator[Sample]:
        """The good samples, one by one."""
        rows = zip(*self.columns.values(), strict=True)
        return (dict(zip(self.columns, row, strict=True)) for row in rows)

    def take(self, slots: Rows) -> "Chunk":
        """The samples in the given slots, failed ones included."""
        if not self.failures:
            return Chunk(self._take_rows(slots))
        if isinstance(slots, slice) and slots.step is None:  # Once a batch, so no pass over slots.
            start, stop, _ = slots.indices(len(self))
            inside = {s - start: error for s, error in self.failures.items() if start <= s < stop}
            first = start - sum(s < start for s in self.failures)
            return Chunk(self._take_rows(slice(first, first + stop - start - len(inside))), inside)
        chosen = np.arange(len(self))[slots]
        failed = np.isin(chosen, list(self.failures))
        failures = {i: self.failures[chosen[i]] for i in np.flatnonzero(failed).tolist()}
        return Chunk(self._take_rows(np.searchsorted(self.good_slots(), chosen[~failed])), failures)

    def fail(self, causes: Mapping[int, BaseException]) -> "Chunk":
        """Marks rows as failed. What the columns hold in those rows is dropped unread."""
        if not causes:
            return self
        slots, keys = self.good_slots(), self.columns["key"]
        failures = {int(slots[row]): blame(keys[row], cause) for row, cause in causes.items()}
        kept = np.delete(np.arange(self.rows), list(causes))
        return Chunk(self._take_rows(kept), self.failures | failures)

    def refuse(self, error: UsageError) -> "Chunk":
        """Marks every row as one that a stage cannot take."""
        return self.fail(dict.fromkeys(range(self.rows), blame(self.columns["key"][0], error)))

    def replacing(self, changed: Mapping[str, Column]) -> "Chunk":
        return Chunk({**self.columns, **changed}, self.failures)

    def patched(self, slots: np.ndarray, parts: Sequence["Chunk"]) -> "Chunk":
        """With the samples of `parts`, in order, in place of those in `slots`."""
        sources = np.arange(len(self))
        sources[slots] = len(self) + np.arange(len(slots))
        return Chunk.concat([self, *parts]).take(sources)

    def by_slot(self, values: np.ndarray, failed: int) -> np.ndarray:
        """Values by row as values by slot, with `failed` where there is no row."""
        if not self.failures:
            return values
        result = np.full(len(self), failed, values.dtype)
        result[self.good_slots()] = values
        return result

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Values by slot, less those of failed samples."""
        return values[self.good_slots()] if self.failures else values

    def slot_bytes(self) -> np.ndarray:
        """Roughly the memory that each sample holds, or will once it is rendered."""
        sizes = np.full(self.rows, 1) + sum(map(columns.row_bytes, self.columns.values()))
        return self.by_slot(sizes, 1)

    def frozen(self) -> "Chunk":
        """A copy to keep, which holds no memory but its own."""
        kept: dict[str, Column] = {
            name: frozen(column) if isinstance(column, np.ndarray) else [*map(frozen, column)]
            for name, column in self.columns.items()
        }
        return Chunk(kept, self.failures)

    def check(self, tolerant: bool = False) -> None:
        """Raises the first failure, or if `tolerant`, the first that no policy passes over."""
        for _, error in sorted(self.failures.items()):
            if isinstance(error, Misuse):
                raise error.__cause__ or error
            if not tolerant:
                raise error

    def _take_rows(self, rows: Rows) -> dict[str, Column]:
        return {name: columns.take(column, rows) for name, column in self.columns.items()}


def group_slots(groups: np.ndarray) -> dict[int, np.ndarray]:
    """The slots that have each of these numbers."""
    slots = groups.argsort(kind="stable")
    numbers = groups[slots]
    bounds = [0, *((numbers[1:] != numbers[:-1]).nonzero()[0] + 1).tolist(), len(slots)]
    return {int(numbers[start]): slots[start:stop] for start, stop in pairwise(bounds) if stop}


def blame(key: str, cause: BaseException) -> SampleError:
    """The error for one sample. The key leads the message, so `cause` need not name the file."""
    if isinstance(cause, SampleError):
        return cause
    if isinstance(cause, UsageError):
        return Misuse(key, str(cause), cause)
    if isinstance(cause, FeedlineError):
        reason = str(cause)
    elif isinstance(cause, OSError) and cause.strerror:
        other_file = cause.filename not in (None, key)
        reason = f"{cause.filename}: {cause.strerror}" if other_file else cause.strerror
    else:
        reason = f"{type(cause).__name__}: {cause}"
    return SampleError(key, reason, cause)


def other_fields(
    key: str, fields: Collection[str], other_key: str, other: Collection[str]
) -> MixedFields:
    return MixedFields(
        f"{key} has the fields {sorted(fields)}, but {other_key} has {sorted(other)}. "
        "Every sample of a dataset needs the same fields."
    )


def drop_frames(error: BaseException | None) -> None:
    """A traceback keeps its frames alive, and with them the whole chunk that the sample was in."""
    seen: set[int] = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        error.__traceback__ = None
        error = error.__cause__ or error.__context__
