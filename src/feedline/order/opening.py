"""Tells whether a generator gives the same samples again, as resuming in mid-epoch assumes."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from feedline.data.chunk import Chunk
from feedline.data.fingerprint import column_digest, digest
from feedline.errors import UsageError

_SAMPLES = 16


class Opening:
    """The first samples of one run of an epoch."""

    def __init__(self, digests: list[str]) -> None:
        self._digests = digests
        """Those that are there already come from a saved state, and the rest are added."""
        self._seen = 0

    def see(self, chunk: Chunk, source: str) -> None:
        if self._seen >= _SAMPLES:
            return
        for sample in chunk.take(slice(_SAMPLES - self._seen)).samples():
            if self._seen == len(self._digests):
                self._digests.append(_digest(sample))
            elif self._digests[self._seen] != _digest(sample):
                raise UsageError(
                    f"Cannot resume from this state: {source} gives other samples than before it "
                    "was saved, so some would be repeated and others dropped. Shuffle with "
                    "shuffle(window=), not in the generator. If it has the same samples in the "
                    "same order, pass repeatable=True to from_iterable."
                )
            self._seen += 1


def _digest(sample: Mapping[str, Any]) -> str:
    """States store it, so the method must not change."""
    parts = []
    for name in sorted(sample, key=str):
        with suppress(TypeError):  # A tensor of a type that NumPy lacks.
            parts.append(column_digest([sample[name]]))
    return digest(*parts)[:8]
