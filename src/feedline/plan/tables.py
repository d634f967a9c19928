"""Indexed datasets before they have an order: a source, or other tables cut, joined or cached."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk, Sample, group_slots
from feedline.data.fingerprint import digest
from feedline.data.ownership import frozen
from feedline.data.source import Indexed
from feedline.errors import SampleError, UsageError
from feedline.images.column import Images
from feedline.images.files import under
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
    def folder(self) -> str:
        return self.parts[0].folder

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
            chunk = self.read(indices, indices.astype(np.uint64), context := Context(self.folder))
            if isinstance(chunk.columns.get(name), Images):
                chunk = stages.render(chunk, context)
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

    def read(self, indices: np.ndarray, draws: np.ndarray, context: Context) -> Chunk:
        with context.timing("read"):
            chunk = self.source.read(indices)
        if self.folder != context.folder:  # It is joined to data that was listed elsewhere.
            for name in {"image", "mask"} & chunk.columns.keys() if chunk.rows else ():
                if all(isinstance(value, str) for value in chunk.columns[name]):
                    chunk.columns[name] = list(under(self.folder, list(chunk.columns[name])))
        return chunk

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

    @property
    def folder(self) -> str:
        return self.source.folder


class Gather(Table):
    """What any number of `select` and `concat` calls make of other tables, kept flat."""

    def __init__(
        self,
        parts: Sequence[Table],
        depths: Sequence[int],
        indices: np.ndarray | None,
        calls: Sequence[Table | np.ndarray | int],
    ) -> None:
        self.parts = parts
        self.depths = depths
        """How many `concat` calls each part has been through. Each branches its random keys."""
        self.indices = indices
        """Into the parts, end to end. `None` is all of them."""
        self.calls = calls
        """In postfix order: a part, the indices of a `select`, or the count of a `concat`."""

    @classmethod
    def of(cls, table: Table) -> "Gather":
        return table if isinstance(table, Gather) else cls([table], [0], None, [table])

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.parts)])

    def places(self, indices: Any) -> Any:
        return indices if self.indices is None else self.indices[indices]

    def read(self, indices: np.ndarray, draws: np.ndarray, context: Context) -> Chunk:
        places = self.places(indices)
        if len(self.parts) == 1:
            return self._read_part(0, places, draws, context)
        groups = group_slots(np.searchsorted(self.starts, places, side="right") - 1)
        chunks = (self._read_part(p, places[s], draws[s], context) for p, s in groups.items())
        return Chunk.merge([stages.render(chunk, context) for chunk in chunks], [*groups.values()])

    def _read_part(
        self, part: int, places: np.ndarray, draws: np.ndarray, context: Context
    ) -> Chunk:
        table = self.parts[part]
        for _ in range(self.depths[part] if table.random else 0):
            draws = randomness.branch(draws, -1)
        return table.read(places - self.starts[part], draws, context)

    def _replay(
        self,
        of_part: Callable[[Table], str],
        of_select: Callable[[str, np.ndarray], str],
        of_concat: Callable[[list[str]], str],
    ) -> str:
        stack: list[str] = []
        for call in self.calls:
            if isinstance(call, int):
                stack[-call:] = [of_concat(stack[-call:])]
            else:
                stack.append(
                    of_part(call) if isinstance(call, Table) else of_select(stack.pop(), call)
                )
        return stack[0]

    def describe(self) -> str:
        return self._replay(
            lambda part: part.describe(),
            lambda text, indices: f"{text}.select({len(indices):,} samples)",
            lambda texts: f"{texts[0]}.concat({', '.join(texts[1:])})",
        )

    def fingerprint(self) -> str:
        return self._replay(
            lambda part: part.fingerprint(),
            lambda inner, indices: digest("select", inner, indices),
            lambda inner: digest("concat", *inner),
        )

    def __len__(self) -> int:
        return int(self.starts[-1]) if self.indices is None else len(self.indices)

    def labels(self) -> np.ndarray | None:
        known = [labels for part in self.parts if (labels := part.labels()) is not None]
        if len(known) < len(self.parts):
            return None
        return np.concatenate(known)[self.places(slice(None))]

    def origin(self, index: int) -> str | None:
        place = self.places(index)
        part = int(np.searchsorted(self.starts, place, side="right")) - 1
        return self.parts[part].origin(int(place - self.starts[part]))


def select(table: Table, indices: np.ndarray) -> Table:
    inner = Gather.of(table)
    return Gather(inner.parts, inner.depths, inner.places(indices), [*inner.calls, indices])


def concat(tables: Sequence[Table]) -> Table:
    inner = [Gather.of(table) for table in tables]
    indices = None
    if any(each.indices is not None for each in inner):
        offsets = np.cumsum([0, *(each.starts[-1] for each in inner[:-1])])
        pairs = zip(inner, offsets, strict=True)
        indices = np.concatenate([each.places(np.arange(len(each))) + at for each, at in pairs])
    return Gather(
        [part for each in inner for part in each.parts],
        [depth + 1 for each in inner for depth in each.depths],
        indices,
        [*(call for each in inner for call in each.calls), len(inner)],
    )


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

    def read(self, indices: np.ndarray, draws: np.ndarray, context: Context) -> Chunk:
        chunk = self.parts[0].read(indices, draws, context)
        chunk, rest = stages.plan(self._stages, chunk, draws, context)
        return stages.complete(rest, chunk, draws, context) if rest else chunk

    def describe(self) -> str:
        return ".".join([self.parts[0].describe(), *map(spell, self._steps)])

    @property
    def random(self) -> bool:
        return self.parts[0].random or any(step.random for step in self._steps)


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
            chunk = self.parts[0].read(np.array(missing), draws[: len(missing)], context)
            chunk = stages.render(chunk, context)
            failures = {missing[slot]: error for slot, error in chunk.failures.items()}
            for slot, sample in zip(chunk.good_slots().tolist(), chunk.samples(), strict=True):
                self._samples[missing[slot]] = {k: frozen(v) for k, v in sample.items()}
        return Chunk.of([failures.get(index) or self._samples[index] for index in wanted])

    def describe(self) -> str:
        return f"{self.parts[0].describe()}.cache()"
