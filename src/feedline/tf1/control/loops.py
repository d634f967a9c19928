"""Ops that run a part of the graph many times within one run."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.tf1.control.bodies import Body, enclosing
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import as_array, row_of
from feedline.tf1.graph.conversion import convert_to_tensor, integers
from feedline.tf1.graph.evaluate import Call
from feedline.tf1.graph.nests import flatten, pack_like


def map_fn(
    fn: Callable,
    elems: Any,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    back_prop: bool = True,
    swap_memory: bool = False,
    infer_shape: bool = True,
    name: str | None = None,
    fn_output_signature: Any = None,
) -> Any:
    """Stacks `fn` of each row: `tf.map_fn(tf.image.random_flip_left_right, images)`."""
    inputs = [convert_to_tensor(leaf) for leaf in flatten(elems)]
    if any(x.dims == () for x in inputs):
        raise ValueError("elems must have an axis to map over, but it holds a scalar.")
    (length,) = shapes.merge(*(x.dims and x.dims[:1] for x in inputs)) or [None]
    rows = [(x.dtype, shapes.splice(x.dims, 0, 1)) for x in inputs]
    body = Body(lambda *row: fn(pack_like(elems, row)), rows)
    declared = dtype if fn_output_signature is None else fn_output_signature
    kinds = [x.dtype for x in inputs] if declared is None else flatten(declared)
    if (found := [x.dtype for x in body.results]) != kinds:
        raise ValueError(f"The function of map_fn returns {found}, but `dtype` is {kinds}.")

    def kernel(call: Call, *columns: Any) -> tuple:
        arrays = [row_of(column, 0) for column in columns]
        if len({len(array) for array in arrays}) > 1:
            raise ValueError(f"the elems differ in length: {[len(array) for array in arrays]}")
        parts: list[list] = [[] for _ in body.results]
        start, total = 0, len(arrays[0])
        while start < total:
            results, count = body.run(call.run, [a[start:] for a in arrays], total - start)
            for part, column in zip(parts, results, strict=True):
                array = as_array(column[:count])
                part.append(np.broadcast_to(array, (count, *array.shape[1:])))
            start += count
        return tuple(
            np.concatenate(part)[None]
            if part
            else np.empty((1, 0, *(size or 0 for size in x.dims or ())), x.dtype.numpy)
            for part, x in zip(parts, body.results, strict=True)
        )

    outputs = [(x.dtype, shapes.join((length,), x.dims)) for x in body.results]
    op = enclosing("map", kernel, [body], inputs, outputs, name)
    return pack_like(elems if declared is None else declared, op.outputs)


def while_loop(
    cond: Callable,
    body: Callable,
    loop_vars: Any,
    shape_invariants: Any = None,
    parallel_iterations: int = 10,
    back_prop: bool = True,
    swap_memory: bool = False,
    name: str | None = None,
    maximum_iterations: Any = None,
    return_same_structure: bool = False,
) -> Any:
    """Repeats `body` while `cond` holds: `tf.while_loop(lambda i: i < 9, lambda i: i + 1, [0])`."""
    inputs = [convert_to_tensor(leaf) for leaf in flatten(loop_vars)]
    invariants = [x.shape for x in inputs] if shape_invariants is None else shape_invariants
    pairs = zip(inputs, flatten(invariants), strict=True)
    state = [(x.dtype, shapes.to_dims(shape)) for x, shape in pairs]
    test, step = (
        Body(lambda *values, f=function: f(*pack_like(loop_vars, values)), state)
        for function in (cond, body)
    )
    if [x.dtype for x in test.results] != [dtypes.bool]:
        raise TypeError(f"The condition of a loop must be one bool, but it is {test.structure!r}.")
    if len(step.results) != len(state):
        raise ValueError(f"The body must return {len(state)} values, not {len(step.results)}.")
    for x, (dtype, dims) in zip(step.results, state, strict=True):
        if x.dtype is not dtype or shapes.common(x.dims, dims) != dims:
            raise ValueError(
                f"A value enters the loop as {dtype.name} of shape {shapes.show(dims)}, but the "
                f"body returns {x}. `shape_invariants` lets a shape vary."
            )
    limit = [] if maximum_iterations is None else [integers(maximum_iterations)]

    def kernel(call: Call, *columns: Any) -> tuple:
        values, left = list(columns[: len(state)]), int(columns[-1][0]) if limit else np.inf
        while left > 0 and test.run(call.run, values)[0][0][0]:
            values, left = step.run(call.run, values)[0], left - 1
        return tuple(values)

    op = enclosing("while", kernel, [test, step], [*inputs, *limit], state, name)
    several = isinstance(step.structure, list | tuple)
    result = pack_like(step.structure if several else loop_vars, op.outputs)
    return result[0] if len(result) == 1 and not return_same_structure else result
