"""The parts of a `mix` of streams take turns."""

from collections.abc import Iterator, Sequence

import numpy as np

from feedline.data.chunk import Chunk, group_slots
from feedline.order.interleaving import interleave

_MOST_ROWS = 1024


def in_turns(parts: Sequence[Iterator[Chunk]], weights: Sequence[float]) -> Iterator[Chunk]:
    """No part may end. One is read only when its turn has come, so its errors keep their place."""
    held, position = [Chunk({"key": []})] * len(parts), 0
    while True:
        turns = interleave(weights, np.arange(position, position + _MOST_ROWS))[0]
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
