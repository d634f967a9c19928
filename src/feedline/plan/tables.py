"""Indexed datasets before they have an order: a source, or other tables cut, joined or cached."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from feedline.data import columns
from feedline.data.chunk import Chunk, Sample
from feedline.data.fingerprint import digest
from feedline.data.source import Indexed
from feedline.errors import SampleError, UsageError
from feedline.order import randomness
from feedline.plan import stages
from feedline.plan.context import Context
from feedline.plan.planner import Planner
from feedline.plan.steps import Transform, spell

_SCAN_ROWS = 256


class Table(ABC):
    """By default a table has the properties of its parts."""

    parts: Sequence["Table"] = ()

    @abstractmethod
    def read(self, indices: np.ndarray, context: Context) -> Chunk: ...

    @abstractmethod
    def describe(self) -> str: ...

    def __len__(self) -> int:
        return len(self.parts[0])

    def fingerprint(self) -> str:
        return self.parts[0].fingerprint()

    def labels(self) -> np.ndarray | None:
        return self.parts[0].labels()

    def origin(self, index: int) -> str | None:
        return self.parts[0].origin(index)

    @property
    def classes(self) -> Sequence[str] | None:
        return next((part.classes for part in self.parts if part.classes is not None), None)

    @property
    def ragged(self) -> frozenset[str]:
        return frozenset().union(*(part.ragged for part in self.parts))

    @property
    def remote(self) -> bool:
        return any(part.remote for part in self.parts)

    @property
    def random(self) -> bool:
        return any(part.random for part in self.parts)

    def column(self, name: str, purpose: str) -> np.ndarray:
        """One field of every sample. Unless the source knows it, this reads all the samples."""
        if name == "label" and (labels := self.labels()) is not None:
            return labels
        parts = [np.empty(0, np.int64)] if not len(self) else []
        for start in range(0, len(self), _SCAN_ROWS):
            indices = np.arange(start, min(start + _SCAN_ROWS, len(self)))
            chunk = self.read(indices, Context(indices.astype(np.uint64)))
            chunk.check()
            if name not in chunk.columns:
                raise UsageError(
                    f'{purpose} needs the field "{name}", but the samples have '
                    f"{list(chunk.columns)}."
                )
            values = chunk.columns[name]
            parts.append(np.array(values if isinstance(values, np.ndarray) else list(values)))
        return np.concatenate(parts)


class Read(Table):
    def __init__(self, source: Indexed) -> None:
        self.source = source

    def read(self, indices: np.ndarray, context: Context) -> Chunk:
        with context.timing("read"):
            chunk = self.source.read(indices)
        context.counts["bytes"] += sum(map(columns.nbytes, chunk.columns.values()))
        return chunk

    def describe(self) -> str:
        return self.source.describe()

    def __len__(self) -> int:
        return len(self.source)

    def fingerprint(self) -> str:
        return self.source.fingerprint()

    def labels(self) -> np.ndarray | None:
        return self.source.labels()

    def origin(self, index: int) -> str | None:
        return self.source.origin(index)

    @property
    def classes(self) -> Sequence[str] | None:
        return self.source.classes

    @property
    def ragged(self) -> frozenset[str]:
        return self.source.ragged

    @property
    def remote(self) -> bool:
        return self.source.remote


class Subset(Table):
    def __init__(self, table: Table, indices: np.ndarray) -> None:
        self.parts = [table]
        self._indices = indices

    def read(self, indices: np.ndarray, context: Context) -> Chunk:
        return self.parts[0].read(self._indices[indices], context)

    def describe(self) -> str:
        return f"{self.parts[0].describe()}.select({len(self):,} samples)"

    def __len__(self) -> int:
        return len(self._indices)

    def fingerprint(self) -> str:
        return digest("select", self.parts[0].fingerprint(), self._indices)

    def labels(self) -> np.ndarray | None:
        labels = self.parts[0].labels()
        return None if labels is None else labels[self._indices]

    def origin(self, index: int) -> str | None:
        return self.parts[0].origin(int(self._indices[index]))


class Concat(Table):
    def __init__(self, parts: Sequence[Table]) -> None:
        self.parts = parts

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.parts)])

    def read(self, indices: np.ndarray, context: Context) -> Chunk:
        def read_part(part: int, slots: np.ndarray) -> Chunk:
            inner = context.part(randomness.branch(context.draws[slots], -1))
            return self.parts[part].read(indices[slots] - self._starts[part], inner)

        return Chunk.grouped(np.searchsorted(self._starts, indices, side="right") - 1, read_part)

    def describe(self) -> str:
        first, *others = (part.describe() for part in self.parts)
        return f"{first}.concat({', '.join(others)})"

    def __len__(self) -> int:
        return int(self._starts[-1])

    def fingerprint(self) -> str:
        return digest("concat", *(part.fingerprint() for part in self.parts))

    def labels(self) -> np.ndarray | None:
        known = [labels for part in self.parts if (labels := part.labels()) is not None]
        return np.concatenate(known) if len(known) == len(self.parts) else None

    def origin(self, index: int) -> str | None:
        part = int(np.searchsorted(self._starts, index, side="right")) - 1
        return self.parts[part].origin(index - int(self._starts[part]))


class Zip(Table):
    def __init__(self, left: Table, right: Table) -> None:
        self.parts = [left, right]

    def read(self, indices: np.ndarray, context: Context) -> Chunk:
        # Each side gets keys of its own, since the ranks of its random ops start from 0.
        left, right = (
            part.read(indices, context.part(randomness.branch(context.draws, -1 - side)))
            for side, part in enumerate(self.parts)
        )
        if both := (left.columns.keys() & right.columns.keys()) - {"key"}:
            raise UsageError(
                f"Both sides of zip() have {sorted(both)}. Rename them on one side with map()."
            )
        failures = right.failures | left.failures
        if failures:
            good = np.delete(np.arange(len(indices)), list(failures))
            left, right = left.take(good), right.take(good)
        return Chunk(left.columns | right.columns | {"key": left.columns["key"]}, failures)

    def describe(self) -> str:
        return f"{self.parts[0].describe()}.zip({self.parts[1].describe()})"

    def fingerprint(self) -> str:
        return digest("zip", *(part.fingerprint() for part in self.parts))

    def labels(self) -> np.ndarray | None:
        labels = self.parts[0].labels()
        return self.parts[1].labels() if labels is None else labels


class Mapped(Table):
    """A table with transforms of its own, inside a `concat`, a `zip` or a `cache`."""

    def __init__(self, table: Table, steps: Sequence[Transform]) -> None:
        self.parts = [table]
        self._steps = steps
        self._stages = Planner().stages(steps)

    def read(self, indices: np.ndarray, context: Context) -> Chunk:
        return stages.run(self._stages, self.parts[0].read(indices, context), context)

    def describe(self) -> str:
        return ".".join([self.parts[0].describe(), *map(spell, self._steps)])

    @property
    def random(self) -> bool:
        return self.parts[0].random or any(step.random for step in self._steps)


class Cached(Table):
    """Keeps each sample from the first time that it is read. A failure is not kept."""

    def __init__(self, table: Table) -> None:
        self.parts = [table]
        self._samples: dict[int, Sample] = {}

    def __reduce__(self) -> tuple:
        return Cached, (self.parts[0],)

    def read(self, indices: np.ndarray, context: Context) -> Chunk:
        wanted = indices.tolist()
        failures: dict[int, SampleError] = {}
        if missing := [index for index in dict.fromkeys(wanted) if index not in self._samples]:
            inner = context.part(context.draws[: len(missing)])
            chunk = self.parts[0].read(np.array(missing), inner)
            failures = {missing[slot]: error for slot, error in chunk.failures.items()}
            for slot, sample in zip(chunk.good_slots().tolist(), chunk.samples(), strict=True):
                self._samples[missing[slot]] = {k: stages.frozen(v) for k, v in sample.items()}
        return Chunk.of([failures.get(index) or self._samples[index] for index in wanted])

    def describe(self) -> str:
        return f"{self.parts[0].describe()}.cache()"
