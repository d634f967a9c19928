"""The order of operations, and choices between them."""

import builtins
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.tf1.control.bodies import Body, enclosing
from feedline.tf1.control.checks import Assert
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import row_of
from feedline.tf1.graph.conversion import alike, convert_to_tensor, typed
from feedline.tf1.graph.evaluate import DEAD, Call
from feedline.tf1.graph.nests import flatten, pack_like
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, operations
from feedline.tf1.graph.scopes import control_dependencies
from feedline.tf1.ops.arrays import identity
from feedline.tf1.ops.maths import equal, less_equal, to_int32
from feedline.tf1.ops.reductions import reduce_sum

_ALONE = Trait.STATEFUL | Trait.SINGLE | Trait.RAGGED


def group(*inputs: Any, name: str | None = None) -> Operation:
    """One operation that runs all of `inputs`: `tf.group(enqueue_images, enqueue_labels)`."""
    controls = operations(flatten(inputs))
    return Operation("NoOp", lambda call: None, traits=_ALONE, name=name, controls=controls)


def no_op(name: str | None = None) -> Operation:
    """An operation that does nothing: `sess.run(tf.no_op())`."""
    return group(name=name)


def with_dependencies(dependencies: Any, output_tensor: Any, name: str | None = None) -> Tensor:
    """A value, once other operations have run: `with_dependencies([check], image)`."""
    with control_dependencies(dependencies):
        return identity(output_tensor, name)


def tuple(tensors: Any, name: str | None = None, control_inputs: Any = None) -> list[Tensor]:
    """The values, each only once all are there: `image, label = tf.tuple([image, label])`."""
    tensors = [convert_to_tensor(tensor) for tensor in tensors]
    return [with_dependencies([*tensors, *(control_inputs or ())], x) for x in tensors]


def _predicate(pred: Any) -> Tensor:
    tensor = typed(pred, dtypes.bool)
    if tensor.dims:
        raise ValueError(f"Shape must be rank 0 for a predicate, but it is {tensor.shape}")
    return tensor


def _holds(column: Any) -> bool:
    if (value := row_of(column, 0)).ndim:
        raise ValueError(f"A predicate must be a scalar, but it has shape {list(value.shape)}")
    return bool(value)


def switch(data: Any, pred: Any, dtype: Any = None, name: str | None = None) -> Any:
    """`data` on the false or the true side: `unchanged, chosen = switch(image, pred)`.

    What is built on the other side does not run, up to a `merge`.
    """
    x = convert_to_tensor(data, dtype)

    def kernel(call: Call, column: Any, chosen: Any) -> Any:
        return (DEAD, column) if _holds(chosen) else (column, DEAD)

    op = Operation(
        "Switch", kernel, [x, _predicate(pred)], [(x.dtype, x.dims)] * 2, (), _ALONE, name
    )
    return op.values()


def merge(inputs: Any, name: str | None = None) -> Any:
    """The input that has a value in this run, and its index: `image, _ = merge([a, b])`."""
    tensors = alike(inputs)

    def kernel(call: Call, *columns: Any) -> Any:
        index = next(index for index, column in enumerate(columns) if column is not DEAD)
        return columns[index], np.array([index], np.int32)

    dims = functools.reduce(shapes.common, (tensor.dims for tensor in tensors))
    outputs = [(tensors[0].dtype, dims), (dtypes.int32, ())]
    return Operation("Merge", kernel, tensors, outputs, (), _ALONE, name).values()


def cond(
    pred: Any,
    true_fn: Any = None,
    false_fn: Any = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Any = None,
    fn2: Any = None,
) -> Any:
    """Runs one of two branches: `tf.cond(training, lambda: flipped, lambda: image)`.

    Only what a branch builds itself is skipped with it.
    """
    functions = [false_fn or fn2, true_fn or fn1]
    if not all(map(callable, functions)):
        raise TypeError("cond takes two functions, `true_fn` and `false_fn`.")
    no, yes = bodies = [Body(function) for function in functions]
    if len(no.leaves) != len(yes.leaves) or len(no.results) != len(yes.results):
        raise ValueError(
            f"The branches must return the same structure: {yes.structure!r}, {no.structure!r}"
        )
    outputs = []
    for a, b in zip(no.results, yes.results, strict=True):
        if a.dtype is not b.dtype:
            raise ValueError(f"The branches must return the same types: {b.dtype!r}, {a.dtype!r}")
        outputs.append((a.dtype, shapes.common(a.dims, b.dims)))

    def kernel(call: Call, chosen: Any) -> Any:
        return *bodies[_holds(chosen)].run(call.run)[0], chosen

    # As in TensorFlow, the predicate stands in for a result that is an operation.
    op = enclosing("cond", kernel, bodies, [_predicate(pred)], [*outputs, (dtypes.bool, ())], name)
    values = iter(op.outputs)
    leaves = [
        next(values) if isinstance(leaf, Tensor) else leaf and op.outputs[-1] for leaf in yes.leaves
    ]
    result = pack_like(yes.structure, leaves)
    single = isinstance(result, list | builtins.tuple) and len(result) == 1
    return result[0] if single and not strict else result


def case(
    pred_fn_pairs: Any,
    default: Any = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str | None = None,
) -> Any:
    """Runs the first branch whose predicate holds: `tf.case([(x < 0, zero)], default=same)`."""
    pairs = list(pred_fn_pairs.items() if isinstance(pred_fn_pairs, dict) else pred_fn_pairs)
    if type(pred_fn_pairs) is dict:  # TensorFlow 1 did not count on the order of a dict.
        pairs.sort(key=lambda pair: pair[0].name)
    checks = []
    if exclusive or default is None:
        count = reduce_sum(to_int32([pred for pred, _ in pairs]))
    if exclusive:
        checks.append(Assert(less_equal(count, 1), ["More than one condition of `case` holds."]))
    if default is None:
        checks.append(Assert(~equal(count, 0), ["No condition of `case` holds."]))  # type: ignore[operator]
        default = pairs.pop()[1]
    chain: Callable[[], Any] = default
    for pred, function in pairs[::-1]:
        chain = functools.partial(cond, pred, function, chain, strict, name)
    with control_dependencies(checks):
        return chain()
