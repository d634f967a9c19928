"""The stage that calls the user's own function, on each sample or on a batch."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from feedline.data import buffers
from feedline.data.chunk import Chunk, Misuse, Sample, blame
from feedline.data.ownership import owned, size_of, taken
from feedline.errors import SampleError, StorageError, UsageError
from feedline.io import faults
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
        results = self._on_rows(self._results, chunk, draws, context)
        end = chunk.good_slots()[len(results)] if len(results) < chunk.rows else len(chunk)
        rows = iter(results)
        return Chunk.of([chunk.failures.get(slot) or next(rows) for slot in range(end)])

    def judge(self, chunk: Chunk, draws: np.ndarray, context: Context) -> tuple[Chunk, np.ndarray]:
        """The chunk with a filter's failures, and the slots that it keeps, failed ones included."""
        verdicts = self._on_rows(self._verdicts, chunk, draws, context)
        errors = {row: error for row, error in enumerate(verdicts) if not isinstance(error, bool)}
        kept = np.array([verdict is not False for verdict in verdicts])
        return chunk.fail(errors), np.flatnonzero(chunk.by_slot(kept, True))

    def on_batch(self, key: str, batch: Sample, draws: np.ndarray, context: Context) -> Sample:
        return self._run(self._batch, (key, batch, draws), [key], context)

    def _on_rows(self, method: Callable, chunk: Chunk, draws: np.ndarray, context: Context) -> list:
        arguments = Chunk(chunk.columns), chunk.by_row(draws)
        return self._run(method, arguments, chunk.columns["key"], context)

    def _run(self, method: Callable, arguments: tuple, keys: Any, context: Context) -> Any:
        """The methods below run on this thread, or else in a worker process."""
        if context.processes:
            call = context.epoch, method.__name__, arguments
            return context.processes.run(self, "_in_worker", call, keys, context)
        return method(*arguments, context)

    def _in_worker(self, epoch: int, method: str, arguments: tuple, context: Context) -> Any:
        context.epoch = epoch
        return getattr(self, method)(*arguments, context)

    def _results(
        self, rows: Chunk, draws: np.ndarray, context: Context
    ) -> list[Sample | SampleError]:
        results: list[Sample | SampleError] = []
        fields, held = None, 0
        for given, returned in self._calls(rows, draws, context):
            result = self._sample(given, returned)
            if isinstance(result, dict):
                if (fields := fields or result.keys()) != result.keys():
                    break
                held += sum(map(size_of, result.values()))
            results.append(result)
            if held > MOST_BYTES // 2:
                break
        buffers.charge(held)
        return results

    def _verdicts(
        self, rows: Chunk, draws: np.ndarray, context: Context
    ) -> list[bool | SampleError]:
        verdicts: list[bool | SampleError] = []
        for sample, result in self._calls(rows, draws, context):
            try:
                verdicts.append(result if isinstance(result, SampleError) else bool(result))
            except Exception as error:
                reason = f"{self.name} gave no truth value: {error}"
                verdicts.append(SampleError(sample["key"], reason, error))
        return verdicts

    def _batch(self, key: str, batch: Sample, draws: np.ndarray, context: Context) -> Sample:
        result = self._call(key, batch, draws[:1], context)
        if isinstance(result, SampleError):
            reason = f"in the batch that starts here, {result.reason}"
            raise SampleError(key, reason, result.__cause__)
        return dict(self._checked(key, result))

    def _calls(
        self, rows: Chunk, draws: np.ndarray, context: Context
    ) -> Iterator[tuple[Sample, Any]]:
        """Each sample, with what the function returns for it or with its error."""
        for row, sample in enumerate(rows.samples()):
            context.check()
            sample = {name: owned(value) for name, value in sample.items()}
            yield sample, self._call(sample["key"], sample.copy(), draws[row : row + 1], context)

    def _sample(self, given: Sample, result: Any) -> Sample | SampleError:
        if isinstance(result, SampleError):
            return result
        sample = {"key": given["key"]}
        try:
            for name, value in self._checked(given["key"], result).items():
                sample[name] = value if value is given.get(name) else taken(value)
        except (UsageError, OSError) as error:  # A Pillow image is decoded only now.
            self._raise_if_of_storage(given["key"], error)
            return blame(given["key"], error)
        return sample

    def _call(self, key: str, value: Sample, draw: np.ndarray, context: Context) -> Any:
        if context.seed:
            context.seed(int(draw[0]))
        extras: dict[str, Any] = {"epoch": context.epoch} if self._function.takes_epoch else {}
        if self._function.random:
            extras["rng"] = ChunkRandom(draw, self._place).generator(0)
        try:
            return self._function.call(value, **extras)
        except (StorageError, MemoryError) as error:  # The sample may be fine.
            error.add_note(f"Raised by {self.name} at {key}.")
            raise
        except Misuse as error:
            return error
        except Exception as error:
            self._raise_if_of_storage(key, error)
            reason = f"{self.name} raised {blame(key, error).reason}"
            if isinstance(error, TypeError | AttributeError | KeyError) and value.keys() != {"key"}:
                fields = ", ".join(f"{name}: {type(v).__name__}" for name, v in value.items())
                reason = f"{reason.rstrip('.')}. Its argument is a dict of fields, {{{fields}}}."
            return SampleError(key, reason, error)

    def _raise_if_of_storage(self, key: str, error: Exception) -> None:
        if faults.is_of_storage(error):
            raise StorageError(f"{key}: storage failed under {self.name}: {error}") from error

    def _checked(self, key: str, result: Any) -> Mapping[str, Any]:
        if not isinstance(result, Mapping):
            tuples = " For tuples, pass fields= to loader()." if isinstance(result, tuple) else ""
            raise UsageError(
                f"{key}: {self.name} returned {type(result).__name__}, but a function in map() "
                f"takes a dict of fields and must return one. End it with `return sample`.{tuples}"
            )
        return result
