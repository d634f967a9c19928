"""The stage that calls the user's own function, on each sample or on a batch."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Chunk, Sample, blame
from feedline.data.ownership import owned, size_of, taken
from feedline.errors import SampleError, StorageError, UsageError
from feedline.order.randomness import ChunkRandom
from feedline.plan.context import Context
from feedline.plan.stages import MOST_BYTES, Stage
from feedline.plan.steps import Function


class FunctionStage(Stage):
    def __init__(self, function: Function, place: int) -> None:
        self.name = str(function)
        self._function, self._place = function, place

    def explain(self) -> str:
        return f"Python function: {self.name}"

    def needs_pixels(self, chunk: Chunk) -> bool:
        return True

    def apply(self, chunk: Chunk, draws: np.ndarray, context: Context) -> Chunk:
        """It stops once the results are large, and before one that has other fields."""
        calls, failures = self._calls(chunk, draws, context), chunk.failures
        results: list[Sample | SampleError] = []
        fields, held = None, 0
        while len(results) < len(chunk) and held <= MOST_BYTES // 2:
            result = failures.get(len(results)) or self._sample(*next(calls))
            if isinstance(result, dict):
                if (fields := fields or result.keys()) != result.keys():
                    break
                held += sum(map(size_of, result.values()))
            results.append(result)
        buffers.charge(held)
        return Chunk.of(results)

    def judge(self, chunk: Chunk, draws: np.ndarray, context: Context) -> tuple[Chunk, np.ndarray]:
        """The chunk with a filter's failures, and the slots that it keeps, failed ones included."""
        kept, errors = np.ones(chunk.rows, bool), {}
        for row, (sample, result) in enumerate(self._calls(chunk, draws, context)):
            try:
                kept[row] = bool(result)
            except Exception as error:
                result = SampleError(
                    sample["key"], f"{self.name} gave no truth value: {error}", error
                )
            if isinstance(result, SampleError):
                errors[row] = result
        return chunk.fail(errors), np.flatnonzero(chunk.by_slot(kept, True))

    def on_batch(self, key: str, batch: Sample, draws: np.ndarray) -> Sample:
        result = self._call(key, batch, ChunkRandom(draws, self._place), 0)
        if isinstance(result, SampleError):
            reason = f"in the batch that starts here, {result.reason}"
            raise SampleError(key, reason, result.__cause__)
        return dict(self._checked(key, result))

    def _calls(
        self, chunk: Chunk, draws: np.ndarray, context: Context
    ) -> Iterator[tuple[Sample, Any]]:
        """Each good sample, with what the function returns for it or with its error."""
        rng = ChunkRandom(chunk.by_row(draws), self._place)
        for row, sample in enumerate(chunk.samples()):
            context.check()
            sample = {name: owned(value) for name, value in sample.items()}
            yield sample, self._call(sample["key"], sample.copy(), rng, row)

    def _sample(self, given: Sample, result: Any) -> Sample | SampleError:
        if isinstance(result, SampleError):
            return result
        sample = {"key": given["key"]}
        try:
            for name, value in self._checked(given["key"], result).items():
                sample[name] = value if value is given.get(name) else taken(value)
        except UsageError as error:
            return blame(given["key"], error)
        return sample

    def _call(self, key: str, value: Sample, rng: ChunkRandom, row: int) -> Any:
        try:
            if self._function.random:
                return self._function.call(value, rng=rng.generator(row))
            return self._function.call(value)
        except (StorageError, MemoryError) as error:  # The sample may be fine.
            error.add_note(f"Raised by {self.name} at {key}.")
            raise
        except Exception as error:
            reason = f"{self.name} raised {blame(key, error).reason}"
            if isinstance(error, TypeError | AttributeError | KeyError):
                fields = ", ".join(f"{name}: {type(v).__name__}" for name, v in value.items())
                reason = f"{reason.rstrip('.')}. Its argument is a dict of fields, {{{fields}}}."
            return SampleError(key, reason, error)

    def _checked(self, key: str, result: Any) -> Mapping[str, Any]:
        if not isinstance(result, Mapping):
            tuples = " For tuples, pass fields= to loader()." if isinstance(result, tuple) else ""
            raise UsageError(
                f"{key}: {self.name} returned {type(result).__name__}, but a function in map() "
                f"takes a dict of fields and must return one. End it with `return sample`.{tuples}"
            )
        return result
