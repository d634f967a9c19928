"""`tf.random`. A seed repeats the draws in a new session; they are not TensorFlow's numbers."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import as_column, row_of
from feedline.tf1.graph.conversion import convert_to_tensor, integers, typed
from feedline.tf1.graph.evaluate import Call
from feedline.tf1.graph.folding import static_dims, static_value
from feedline.tf1.graph.nodes import Tensor, Trait, apply, get_default_graph


class Seed:
    """The seed of one operation: its own and the graph's, if either is set."""

    def __init__(self, seed: int | None) -> None:
        graph = get_default_graph()
        own = len(graph._operations) if seed is None else seed
        unseeded = seed is None and graph.seed is None
        self.entropy = None if unseeded else (int(graph.seed or 0) % 2**64, int(own) % 2**64)

    def generator(self, lane: int = 0) -> np.random.Generator:
        """Lane 0 is the only one, unless runs on several threads must keep seeds in step."""
        key = (lane,) if lane else ()
        return np.random.default_rng(np.random.SeedSequence(self.entropy, spawn_key=key))

    def of(self, call: Call) -> np.random.Generator:
        lane = call.run.lane or 0
        return call.run.resources.state((self, lane), lambda: self.generator(lane))

    def used_by(self, result: Tensor) -> Tensor:
        """Tells the planner that the kernel behind `result` draws from this seed."""
        result.op.seeds = (self,)
        return result


def set_random_seed(seed: int | None) -> None:
    """Seeds the random operations that are built from now on: `tf.set_random_seed(0)`."""
    get_default_graph().seed = seed


def _drawn(
    type: str, draw: Callable, shape: Any, values: Sequence, dtype: Any, seed: Any, name: Any
) -> Tensor:
    state, dtype, shape = Seed(seed), dtypes.as_dtype(dtype), integers(shape)

    def kernel(call: Call, a: np.ndarray, b: np.ndarray, sizes: list[int]) -> np.ndarray:
        a, b = (
            x.reshape(call.rows, *[1] * (len(sizes) + 1 - x.ndim), *x.shape[1:]) for x in (a, b)
        )
        return draw(state.of(call), (call.rows, *sizes), a, b).astype(dtype.numpy)

    inputs = [typed(value, dtype) for value in values]
    dims = static_dims(shape)
    return state.used_by(apply(type, kernel, inputs, dtype, dims, name, [shape], Trait.STATEFUL))


def random_uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """New numbers in `[minval, maxval)` each run: `tf.random_uniform([], 0.5, 1.5)`."""
    dtype = dtypes.as_dtype(dtype)
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Must specify maxval for integer dtype {dtype!r}")

    def draw(
        rng: np.random.Generator, size: tuple, low: np.ndarray, high: np.ndarray
    ) -> np.ndarray:
        if not dtype.is_integer:
            # Kept below 1 after rounding to the dtype.
            fractions = rng.random(size) * (1 - float(np.finfo(dtype.numpy).eps))
            return fractions.astype(dtype.numpy) * (high - low) + low
        if (low >= high).any():
            raise ValueError(f"Need minval < maxval, got {low.flat[0]} >= {high.flat[0]}")
        return rng.integers(low, high, size)

    bounds = [minval, 1 if maxval is None else maxval]
    return _drawn("random_uniform", draw, shape, bounds, dtype, seed, name)


def random_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """New normal numbers each run: `image + tf.random_normal(tf.shape(image), stddev=0.1)`."""

    def draw(
        rng: np.random.Generator, size: tuple, centre: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        return rng.standard_normal(size) * spread + centre

    return _drawn("random_normal", draw, shape, [mean, stddev], dtype, seed, name)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Normal numbers within two deviations of the mean: `tf.truncated_normal([], 1.0, 0.1)`."""

    def draw(
        rng: np.random.Generator, size: tuple, centre: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        # Only as many as are still missing, so that the numbers do not depend on the chunks.
        numbers = np.empty(0)
        while missing := math.prod(size) - len(numbers):
            more = rng.standard_normal(missing)
            numbers = np.append(numbers, more[abs(more) < 2])
        return numbers.reshape(size) * spread + centre

    return _drawn("truncated_normal", draw, shape, [mean, stddev], dtype, seed, name)


def multinomial(
    logits: Any,
    num_samples: Any,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: Any = None,
) -> Tensor:
    """Class numbers drawn for each row of log-odds: `tf.multinomial(tf.log([[1.0, 3.0]]), 5)`."""
    x, count, state = convert_to_tensor(logits), integers(num_samples), Seed(seed)
    kind = dtypes.as_dtype(output_dtype or dtypes.int64)

    def kernel(call: Call, column: np.ndarray, count: int) -> np.ndarray:
        totals = np.exp(column - column.max(-1, keepdims=True), dtype=np.float64).cumsum(-1)
        draws = state.of(call).random((*column.shape[:2], count)) * totals[..., -1:]
        rows = zip(totals.reshape(-1, totals.shape[-1]), draws.reshape(-1, count), strict=True)
        found = [row.searchsorted(drawn, "right") for row, drawn in rows]
        return np.array(found, kind.numpy).reshape(draws.shape)

    dims = shapes.splice(shapes.merge(x.dims, (None, None)), 1, 1, static_value(count))
    return state.used_by(
        apply("Multinomial", kernel, [x], kind, dims, name, [count], Trait.STATEFUL)
    )


def random_shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """The rows in a new order each run: `tf.random_shuffle(tf.range(10))`."""
    value, state = convert_to_tensor(value), Seed(seed)

    def kernel(call: Call, column: np.ndarray) -> Any:
        return as_column([rows[state.of(call).permutation(len(rows))] for rows in column])

    return state.used_by(
        apply("RandomShuffle", kernel, [value], value.dtype, value.dims, name, (), Trait.STATEFUL)
    )


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """A window of `size` at a random place: `tf.random_crop(image, [24, 24, 3])`."""
    value, size, state = convert_to_tensor(value), integers(size), Seed(seed)
    dims = static_dims(size)
    if dims is not None:
        shapes.merge(value.dims, (None,) * len(dims))

    def kernel(call: Call, column: Any, sizes: list[int]) -> Any:
        arrays = [row_of(column, row) for row in range(call.rows)]
        spare = np.array([array.shape for array in arrays]) - sizes
        if (spare < 0).any():
            raise ValueError(f"Need value.shape >= size, got {list(arrays[0].shape)} and {sizes}")
        starts = (state.of(call).random(spare.shape) * (spare + 1)).astype(np.int64)
        windows = zip(arrays, starts.tolist(), (starts + sizes).tolist(), strict=True)
        return as_column([array[*map(slice, start, end)] for array, start, end in windows])

    traits = Trait.STATEFUL | Trait.RAGGED
    return state.used_by(
        apply("random_crop", kernel, [value], value.dtype, dims, name, [size], traits)
    )


uniform, normal, shuffle = random_uniform, random_normal, random_shuffle
