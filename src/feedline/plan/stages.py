"""The stages that run Python or NumPy on a chunk. The native one is in `fused`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from feedline.data.chunk import Chunk, Misuse, Sample, blame
from feedline.data.columns import Column
from feedline.errors import DataError, SampleError, StorageError, UsageError
from feedline.ops.labels import OneHot
from feedline.order.randomness import ChunkRandom
from feedline.plan.context import Context
from feedline.plan.steps import Function

T = TypeVar("T")
_CONTAINERS = (list, dict, tuple)


class Stage(ABC):
    name: str
    """In `stats()`."""
    target: str
    """The field that an op works on."""

    @abstractmethod
    def __call__(self, chunk: Chunk, context: Context) -> Chunk:
        """Transforms a chunk that has at least one row. Every sample keeps its slot."""

    @abstractmethod
    def explain(self) -> str: ...


def run(stages: Iterable[Stage], chunk: Chunk, context: Context) -> Chunk:
    for stage in stages:
        if not chunk.rows:
            break
        context.check()
        with context.timing(stage.name):
            try:
                chunk = stage(chunk, context)
            except UsageError as error:
                chunk = chunk.refuse(error)
    return chunk


def column(chunk: Chunk, name: str, step: object) -> Column:
    if name not in chunk.columns:
        raise UsageError(
            f'{chunk.columns["key"][0]}: {step} needs the field "{name}", but the sample has '
            f"{list(chunk.columns)}. Pass field= to name another."
        )
    return chunk.columns[name]


def frozen(value: Any) -> Any:
    """A copy to keep. An array is made read-only, which tells `owned` that it is shared."""
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return value


def frozen_chunk(chunk: Chunk) -> Chunk:
    columns: dict[str, Column] = {
        name: frozen(c) if isinstance(c, np.ndarray) else [*map(frozen, c)]
        for name, c in chunk.columns.items()
    }
    return Chunk(columns, chunk.failures)


def owned(value: Any) -> Any:
    """A value that its receiver may change without touching a source or a cache."""
    if isinstance(value, np.ndarray):
        return value if value.flags.carray else value.copy()  # Writable and contiguous.
    return copy.deepcopy(value) if isinstance(value, _CONTAINERS) else value


def _borrowed(value: Any, given: Any) -> Any:
    """An array that a function brings in may be part of one of the user's, so it is shared."""
    if value is not given and isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


class FunctionStage(Stage):
    def __init__(self, function: Function, rank: int) -> None:
        self.name = str(function)
        self._function = function
        self._rank = rank

    def explain(self) -> str:
        return f"Python function: {self.name}"

    def __call__(self, chunk: Chunk, context: Context) -> Chunk:
        results = self.results(chunk, context, self._sample)
        for slot in sorted(chunk.failures):
            results.insert(slot, chunk.failures[slot])
        return Chunk.of(results)

    def results(
        self, chunk: Chunk, context: Context, read: Callable[[Sample, Any], T]
    ) -> list[T | SampleError]:
        """For each row, `read(the sample, what the function returned)`, or the error."""
        rng = ChunkRandom(context.row_draws(chunk), self._rank)
        results: list[T | SampleError] = []
        for row, sample in enumerate(chunk.samples()):
            context.check()
            sample = {name: owned(value) for name, value in sample.items()}
            result = self._call(sample["key"], sample.copy(), rng, row)
            results.append(result if isinstance(result, SampleError) else read(sample, result))
        return results

    def verdict(self, sample: Sample, result: Any) -> bool | SampleError:
        try:
            return bool(result)
        except Exception as error:
            return SampleError(sample["key"], f"{self.name} gave no truth value: {error}", error)

    def _sample(self, given: Sample, result: Any) -> Sample | SampleError:
        sample = {"key": given["key"]}
        try:
            for name, value in self._checked(given["key"], result).items():
                sample[name] = _borrowed(value, given.get(name))
        except UsageError as error:
            return Misuse(given["key"], str(error), error)
        return sample

    def on_batch(self, key: str, batch: Sample, context: Context) -> Sample:
        result = self._call(key, batch, ChunkRandom(context.draws, self._rank), 0)
        if isinstance(result, SampleError):
            raise SampleError(
                key, f"in the batch that starts here, {result.reason}", result.__cause__
            )
        return dict(self._checked(key, result))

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


class OneHotStage(Stage):
    def __init__(self, op: OneHot) -> None:
        self.name = "OneHot"
        self.target = op.field
        self._op = op

    def explain(self) -> str:
        return f"NumPy: {self._op}"

    def __call__(self, chunk: Chunk, context: Context) -> Chunk:
        labels = column(chunk, self._op.field, self._op)
        if isinstance(labels, np.ndarray) and labels.dtype.kind in "biuf":
            hot, errors = self._op.encode(labels)
            return Chunk(chunk.columns | {self._op.field: hot}, chunk.failures).fail(errors)
        # Labels that came one by one may differ in shape and in type.
        vectors, errors = [], {}
        for row, label in enumerate(labels):
            array = np.asarray(label)[None]
            if array.dtype.kind in "biuf":
                hot, failed = self._op.encode(array)
            else:
                hot, failed = array, {0: DataError(f"{self._op} needs a number, not {label!r}.")}
            vectors.append(hot[0])
            if failed:
                errors[row] = failed[0]
        return Chunk(chunk.columns | {self._op.field: vectors}, chunk.failures).fail(errors)
