"""Samples that Python code supplies."""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from itertools import count
from typing import Any

import numpy as np

from feedline.data.chunk import Chunk, Sample, blame, other_fields
from feedline.data.ownership import copied, size_of
from feedline.data.source import Stream
from feedline.errors import UsageError

# Samples are passed on at whichever comes first, so that a slow generator still flows.
_MOST_SAMPLES = 256
_MOST_BYTES = 8 << 20
_MOST_SECONDS = 0.02


class Generated(Stream):
    reason = "from_iterable reads from start to end"

    def __init__(
        self, factory: Callable[[], Iterable[Mapping[str, Any]]], repeatable: bool
    ) -> None:
        if not callable(factory):
            raise UsageError(
                "from_iterable takes a function that returns the samples, so that it can be "
                "called once an epoch: from_iterable(generate), or from_iterable(lambda: samples)."
            )
        self._factory, self.repeatable = factory, bool(repeatable)
        self._name = getattr(factory, "__name__", type(factory).__name__)
        self._used: Iterator | None = None

    def __reduce__(self) -> tuple:
        return Generated, (self._factory, self.repeatable), {"folder": self.folder}

    def describe(self) -> str:
        return f"from_iterable({self._name})"

    def fingerprint(self) -> str:
        return "from_iterable"

    def count(self, most: int) -> int:
        return 0  # The factory is called once an epoch, and no more.

    def read(self, shuffle: Callable[[int], np.ndarray] | None) -> Generator[Chunk, None, None]:
        held: list[Sample] = []
        size, since, first = 0, time.monotonic(), None
        try:
            for sample in self._samples():
                first = first or (sample["key"], set(sample))
                if sample.keys() != first[1]:
                    raise other_fields(*first, sample["key"], sample)
                held.append(sample)
                size += size_of(sample)
                late = time.monotonic() - since > _MOST_SECONDS
                if late or len(held) == _MOST_SAMPLES or size > _MOST_BYTES:
                    yield Chunk.of(held)
                    held, size, since = [], 0, time.monotonic()
        except Exception:
            yield Chunk.of(held)
            raise
        yield Chunk.of(held)

    def _samples(self) -> Iterator[Sample]:
        iterator = None
        for number in count():
            try:
                if iterator is None:
                    iterator = self._start()
                sample = next(iterator)
            except StopIteration:
                return
            except UsageError:
                raise
            except Exception as error:  # A generator cannot go on, so no policy can skip this.
                raise blame(f"{self.describe()}:{number}", error) from error
            if not isinstance(sample, Mapping):
                raise UsageError(
                    f"{self.describe()} yielded {type(sample).__name__}, but a sample is a dict "
                    'of fields, such as {"image": x, "label": y}.'
                )
            # The code that yields them may fill the same array or list again for the next sample.
            copies = {name: copied(value) for name, value in sample.items()}
            yield {"key": ""} | copies | {"key": str(sample.get("key", number))}

    def _start(self) -> Iterator:
        samples = self._factory()
        if samples is None:
            raise UsageError(f"{self._name} returned None. It has to yield or return the samples.")
        if samples is self._used:
            raise UsageError(
                f"{self._name} returned the iterator of an earlier epoch, which is used up. "
                "It has to make a new one each time that it is called."
            )
        self._used = samples if isinstance(samples, Iterator) else None
        return iter(samples)
