"""Tables that are cut from others or joined end to end."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk, group_slots
from feedline.data.columns import Blobs
from feedline.data.fingerprint import digest
from feedline.order import randomness
from feedline.plan import stages
from feedline.plan.context import Context
from feedline.plan.tables import Table


class Gather(Table):
    """What any number of `select` and `concat` calls make of other tables, kept flat."""

    def __init__(
        self,
        parts: Sequence[Table],
        depths: Sequence[int],
        indices: np.ndarray | None,
        calls: Sequence[Table | np.ndarray | int],
        hint: str = "",
    ) -> None:
        self.parts, self.own_hint = parts, hint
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

    def names(self) -> Blobs | None:
        known = [names for part in self.parts if (names := part.names()) is not None]
        if len(known) < len(self.parts):
            return None
        names = known[0] if len(known) == 1 else Blobs.of([*chain.from_iterable(known)])
        return names.take(self.places(slice(None)))

    @property
    def hint(self) -> str:
        return f"{super().hint} {self.own_hint}".strip()

    def origin(self, index: int) -> str | None:
        place = self.places(index)
        part = int(np.searchsorted(self.starts, place, side="right")) - 1
        return self.parts[part].origin(int(place - self.starts[part]))


def part_numbers(table: Table) -> np.ndarray:
    """For each sample, a number for the part of a `concat` that it comes from."""
    if not isinstance(table, Gather):
        found = (numbers for part in table.parts if (numbers := part_numbers(part)).any())
        return next(found, np.zeros(len(table), np.int32))
    parts, count = [], 0
    for part in table.parts:
        parts.append(part_numbers(part) + count)
        count = int(parts[-1].max(initial=count)) + 1
    return np.concatenate(parts)[table.places(slice(None))]


def select(table: Table, indices: np.ndarray, hint: str = "") -> Table:
    inner = Gather.of(table)
    calls = [*inner.calls, indices]
    return Gather(inner.parts, inner.depths, inner.places(indices), calls, hint or inner.own_hint)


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
        max(each.own_hint for each in inner),
    )
