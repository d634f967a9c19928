"""Indexed datasets before they have an order: a source, or other tables cut, joined or cached."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk, Sample
from feedline.data.columns import Blobs, PathColumn
from feedline.data.fingerprint import digest
from feedline.data.ownership import frozen
from feedline.data.source import Indexed
from feedline.errors import SampleError, UsageError
from feedline.images.files import under
from feedline.ops.facts import Facts
from feedline.order import randomness
from feedline.plan import stages
from feedline.plan.context import Context
from feedline.plan.planner import Planner
from feedline.plan.steps import Function, Transform, is_random, spell


class Table(ABC):
    """By default a table has the properties of its parts."""

    parts: Sequence["Table"] = ()

    @abstractmethod
    def read(self, indices: np.ndarray, draws: np.ndarray, context: Context) -> Chunk:
        """The samples at these indices. Images may still be lazy."""

    @abstractmethod
    def describe(self) -> str: ...

    def __len__(self) -> int:
        return len(self.parts[0])

    def fingerprint(self) -> str:
        return self.parts[0].fingerprint()

    def content(self) -> str:
        return digest(*(part.content() for part in self.parts))

    def labels(self) -> np.ndarray | None:
        return self.parts[0].labels()

    def names(self) -> Blobs | None:
        return next((names for part in self.parts if (names := part.names()) is not None), None)

    def origin(self, index: int) -> str | None:
        return self.parts[0].origin(index)

    @property
    def classes(self) -> Sequence[str] | None:
        return next((part.classes for part in self.parts if part.classes is not None), None)

    @property
    def category_ids(self) -> Sequence[int | str] | None:
        return next((ids for part in self.parts if (ids := part.category_ids) is not None), None)

    @property
    def ragged(self) -> frozenset[str]:
        return frozenset().union(*(part.ragged for part in self.parts))

    @property
    def facts(self) -> Facts:
        return Facts.common([part.facts for part in self.parts])

    @property
    def remote(self) -> bool:
        return any(part.remote for part in self.parts)

    @property
    def folder(self) -> str:
        return self.parts[0].folder

    @property
    def random(self) -> bool:
        return any(part.random for part in self.parts)

    @property
    def path_fields(self) -> frozenset[str]:
        return frozenset().union(*(part.path_fields for part in self.parts))

    @property
    def lists_files(self) -> bool:
        return any(part.lists_files for part in self.parts)

    @property
    def has_functions(self) -> bool:
        return any(part.has_functions for part in self.parts)

    @property
    def hint(self) -> str:
        return " ".join(dict.fromkeys(filter(None, (part.hint for part in self.parts))))


class Read(Table):
    def __init__(self, source: Indexed) -> None:
        self.source = source

    def read(self, indices: np.ndarray, draws: np.ndarray, context: Context) -> Chunk:
        with context.timing("read"):
            chunk = self.source.read(indices)
        if self.folder != context.folder:  # It is joined to data that was listed elsewhere.
            paths = {"image", "mask"} | self.path_fields | context.decoded
            for name in paths & chunk.columns.keys():
                if isinstance(column := chunk.columns[name], list | PathColumn):
                    chunk.columns[name] = list(map(self._rooted, column))
        return chunk

    def _rooted(self, value: Any) -> Any:
        return under(self.folder, [value])[0] if isinstance(value, str) else value

    def describe(self) -> str:
        return self.source.describe()

    def __len__(self) -> int:
        return len(self.source)

    def fingerprint(self) -> str:
        return self.source.fingerprint()

    def content(self) -> str:
        return self.source.content()

    def labels(self) -> np.ndarray | None:
        return self.source.labels()

    def names(self) -> Blobs | None:
        return self.source.names()

    def origin(self, index: int) -> str | None:
        return self.source.origin(index)

    @property
    def classes(self) -> Sequence[str] | None:
        return self.source.classes

    @property
    def category_ids(self) -> Sequence[int | str] | None:
        return self.source.category_ids

    @property
    def ragged(self) -> frozenset[str]:
        return self.source.ragged

    @property
    def facts(self) -> Facts:
        return Facts.of(self.source)

    @property
    def remote(self) -> bool:
        return self.source.remote

    @property
    def folder(self) -> str:
        return self.source.folder

    @property
    def hint(self) -> str:
        return self.source.hint

    @property
    def path_fields(self) -> frozenset[str]:
        return self.source.path_fields

    @property
    def lists_files(self) -> bool:
        return self.source.lists_files


class Zip(Table):
    def __init__(self, left: Table, right: Table) -> None:
        self.parts = [left, right]

    def read(self, indices: np.ndarray, draws: np.ndarray, context: Context) -> Chunk:
        # Each side gets keys of its own, since its random ops are numbered from 0.
        left, right = (
            part.read(indices, randomness.branch(draws, -1 - side), context)
            for side, part in enumerate(self.parts)
        )
        if both := (left.columns.keys() & right.columns.keys()) - {"key"}:
            raise UsageError(
                f"Both sides of zip() or join() have {sorted(both)}. Rename them on one side with "
                "map(), or give a folder labels=None."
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


class Narrowed(Table):
    """A table less all but some of its fields."""

    def __init__(self, table: Table, fields: Set[str]) -> None:
        self.parts, self._fields = [table], {"key", *fields}

    def read(self, indices: np.ndarray, draws: np.ndarray, context: Context) -> Chunk:
        chunk = self.parts[0].read(indices, draws, context)
        return Chunk({n: c for n, c in chunk.columns.items() if n in self._fields}, chunk.failures)

    def describe(self) -> str:
        return self.parts[0].describe()


class Mapped(Table):
    """A table with transforms of its own, inside a `concat`, a `zip` or a `cache`."""

    def __init__(self, table: Table, steps: Sequence[Transform]) -> None:
        self.parts = [table]
        self.steps = steps
        planner = Planner(table.facts)
        self.stages, self._facts = planner.stages(steps), planner.facts

    @property
    def facts(self) -> Facts:
        return replace(self._facts, layouts={})

    def read(self, indices: np.ndarray, draws: np.ndarray, context: Context) -> Chunk:
        chunk = self.parts[0].read(indices, draws, context)
        return stages.lazily(self.stages, chunk, draws, context)

    def describe(self) -> str:
        return ".".join([self.parts[0].describe(), *map(spell, self.steps)])

    @property
    def random(self) -> bool:
        return self.parts[0].random or any(map(is_random, self.steps))

    @property
    def has_functions(self) -> bool:
        return super().has_functions or any(isinstance(step, Function) for step in self.steps)


def mapped(table: Table, steps: Sequence[Transform]) -> Table:
    return Mapped(table, steps) if steps else table


class Cached(Table):
    """Keeps each sample from the first time that it is read. A failure is not kept."""

    def __init__(self, table: Table) -> None:
        self.parts = [table]
        self._samples: dict[int, Sample] = {}

    def __reduce__(self) -> tuple:
        return Cached, (self.parts[0],)

    def read(self, indices: np.ndarray, draws: np.ndarray, context: Context) -> Chunk:
        wanted = indices.tolist()
        failures: dict[int, SampleError] = {}
        if missing := [index for index in dict.fromkeys(wanted) if index not in self._samples]:
            # A worker process seeds from these, and which position comes first depends on timing.
            own = randomness.combine(randomness.key(0, randomness.Purpose.OPS), np.array(missing))
            chunk = self.parts[0].read(np.array(missing), own, context)
            chunk = stages.render(chunk, context)
            failures = {missing[slot]: error for slot, error in chunk.failures.items()}
            for slot, sample in zip(chunk.good_slots().tolist(), chunk.samples(), strict=True):
                self._samples[missing[slot]] = {k: frozen(v) for k, v in sample.items()}
        return Chunk.of([failures.get(index) or self._samples[index] for index in wanted])

    def describe(self) -> str:
        return f"{self.parts[0].describe()}.cache()"
