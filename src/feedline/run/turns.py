"""Streams take turns: the parts of a `mix`, or the partitions of a rank."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from feedline.data.chunk import Chunk, group_slots

_MOST_ROWS = 1024


def in_turns(
    parts: Sequence[Iterator[Chunk]],
    part_at: Callable[[np.ndarray], np.ndarray],
    length: int | None = None,
) -> Iterator[Chunk]:
    """No part may end before `length` positions are filled. One is read only when its turn has
    come, so its errors keep their place."""
    held, position = [Chunk({"key": []})] * len(parts), 0
    while position != length:
        rows = _MOST_ROWS if length is None else min(_MOST_ROWS, length - position)
        turns = part_at(np.arange(position, position + rows))
        while not len(held[turns[0]]):
            held[turns[0]] = next(parts[turns[0]])
        lacking = (slots[len(held[part]) :] for part, slots in group_slots(turns).items())
        count = min((int(slots[0]) for slots in lacking if len(slots)), default=len(turns))
        groups, taken = group_slots(turns[:count]), []
        for part, slots in groups.items():
            taken.append(held[part].take(slice(len(slots))))
            held[part] = held[part].take(slice(len(slots), None))
        position += count
        yield Chunk.merge(taken, [*groups.values()])
