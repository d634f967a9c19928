"""Which part of a `mix` fills each position. Saved states rely on it, so it is a stored format."""

import math
from collections.abc import Sequence

import numpy as np

from feedline.order import randomness
from feedline.order.randomness import Purpose


def interleave(weights: Sequence[float], positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each position its part, and how many samples that part has given before it.

    The parts are halved again and again, and each half gets its share of the positions so far,
    rounded. So no part is ever further from its share than half a sample for each halving.
    """
    parts, counts = np.zeros_like(positions), positions.copy()
    pending = [(0, len(weights), np.arange(len(positions)))]
    while pending:
        low, high, slots = pending.pop()
        if high - low == 1 or not len(slots):
            parts[slots] = low
            continue
        middle, own = (low + high) // 2, counts[slots]
        share = math.fsum(weights[low:middle]) / math.fsum(weights[low:high])
        before, after = np.floor(np.stack([own, own + 1]) * share + 0.5).astype(np.int64)
        first = after > before
        counts[slots] = np.where(first, before, own - before)
        pending += [(low, middle, slots[first]), (middle, high, slots[~first])]
    return parts, counts


def seed_of(seed: int, part: int) -> int:
    """Each part shuffles and draws on its own."""
    return int(randomness.key(seed, Purpose.MIX, part)[0])
