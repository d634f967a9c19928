"""Assertions and `Print`. An assertion runs only if it is fetched or a control dependency."""

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feedline.tf1.errors import InvalidArgumentError
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import row_of
from feedline.tf1.graph.conversion import alike, convert_to_tensor, integers, typed
from feedline.tf1.graph.evaluate import Call
from feedline.tf1.graph.folding import get_static_value
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply
from feedline.tf1.ops.arrays import rank as _rank
from feedline.tf1.ops.arrays import shape

_PLAINLY_KNOWN = ("Const", "Shape", "Rank")


def _shown(columns: Sequence[Any], summarize: int | None) -> list[str]:
    """The first row of each column in brackets, cut to `summarize` values."""
    most, texts = 3 if summarize is None else summarize, []
    for column in columns:
        values = row_of(column, 0).ravel()
        first = values if most < 0 else values[:most]
        words = [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in first]
        texts.append(f"[{' '.join(words)}{'...' * (len(first) < len(values))}]")
    return texts


def _check(
    test: Callable, operands: list[Tensor], data: Any, summarize: int | None, name: str | None
) -> Operation:
    """Fails, showing `data`, unless `test` holds for all elements of the operands."""

    def kernel(*columns: np.ndarray) -> None:
        if not np.all(test(*shapes.aligned(columns[: len(operands)]))):
            shown = _shown(columns[len(operands) :], summarize)
            raise ValueError(f"assertion failed: {' '.join(shown)}")

    inputs = [*operands, *(convert_to_tensor(item) for item in data)]
    return Operation("Assert", kernel, inputs, name=name)


def Assert(
    condition: Any, data: Any, summarize: int | None = None, name: str | None = None
) -> Operation:
    """Fails unless the condition holds: `tf.Assert(height > 0, ["height:", height])`."""
    condition = typed(condition, dtypes.bool)
    if condition.dims:
        raise ValueError(f"Shape must be rank 0 for Assert, but it is {condition.shape}")
    return _check(np.asarray, [condition], data, summarize, name)


def _compare(
    test: Callable, claim: str, values: list, data: Any, summarize: Any, message: Any, name: Any
) -> Operation:
    operands = alike(values)
    shapes.broadcast(operands[0].dims, operands[1].dims)
    if data is None:
        data = [f"Condition {claim} did not hold element-wise:", *operands]
    data = list(data) if message is None else [message, *data]
    known = all(x.op.type in _PLAINLY_KNOWN for x in operands)
    found = [get_static_value(x) if known else None for x in operands]
    if not any(value is None for value in found) and not np.all(test(*found)):
        shown = (get_static_value(item) for item in data)
        raise InvalidArgumentError(" ".join(map(str, shown)))
    return _check(test, operands, data, summarize, name)


def _binary(test: Callable, sign: str) -> Callable[..., Operation]:
    def op(
        x: Any,
        y: Any,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        return _compare(test, f"x {sign} y", [x, y], data, summarize, message, name)

    op.__doc__ = f"Fails unless `x {sign} y` holds for all elements."
    return op


def _unary(test: Callable, sign: str) -> Callable[..., Operation]:
    def op(
        x: Any,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        return _compare(test, f"x {sign} 0", [x, 0], data, summarize, message, name)

    op.__doc__ = f"Fails unless `x {sign} 0` holds for all elements."
    return op


assert_equal = _binary(np.equal, "==")
assert_none_equal = _binary(np.not_equal, "!=")
assert_less = _binary(np.less, "<")
assert_less_equal = _binary(np.less_equal, "<=")
assert_greater = _binary(np.greater, ">")
assert_greater_equal = _binary(np.greater_equal, ">=")
assert_positive = _unary(np.greater, ">")
assert_negative = _unary(np.less, "<")
assert_non_negative = _unary(np.greater_equal, ">=")
assert_non_positive = _unary(np.less_equal, "<=")


def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """Fails unless `|x - y| <= atol + rtol * |y|`: `tf.assert_near(total, 1.0, atol=1e-3)`."""
    x, y = alike([x, y])
    least = 10 * np.finfo(x.dtype.numpy).eps
    operands = alike([x, y, *(least if given is None else given for given in (rtol, atol))])
    if data is None:
        data = [message or "", "x and y not equal to tolerance:", x, y]
    return _check(lambda a, b, r, t: abs(a - b) <= t + r * abs(b), operands, data, summarize, name)


def _ranker(test: Callable, wanted: str) -> Callable[..., Operation]:
    def op(
        x: Any,
        rank: Any = None,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
        ranks: Any = None,
    ) -> Operation:
        x, allowed = convert_to_tensor(x), integers(ranks if rank is None else rank)
        claim, known = f"{message or ''} {x.name} must have rank{wanted}", get_static_value(allowed)
        if x.dims is not None and known is not None and not np.any(test(len(x.dims), known)):
            raise ValueError(
                f"{claim} {known}. Received rank {len(x.dims)}, shape {x.shape}".strip()
            )

        def holds(found: np.ndarray, numbers: np.ndarray) -> np.ndarray:
            return test(found, numbers).reshape(len(found), -1).any(1)

        data = [claim.strip(), allowed, "Received shape:", shape(x)] if data is None else data
        return _check(holds, [_rank(x), allowed], data, summarize, name)

    op.__doc__ = f"Fails unless `x` has rank{wanted} `rank`, at once if that is already known."
    return op


assert_rank = _ranker(np.equal, "")
assert_rank_at_least = _ranker(np.greater_equal, " at least")
assert_rank_in = _ranker(np.equal, " in")


def assert_type(tensor: Any, tf_type: Any, message: Any = None, name: Any = None) -> Operation:
    """Raises at once if the dtype is another: `tf.assert_type(image, tf.uint8)`."""
    if (x := convert_to_tensor(tensor)).dtype != tf_type:
        raise TypeError(f"{message or ''} {x} must be of type {tf_type!r}".strip())
    return Assert(True, [], name=name)


def assert_integer(x: Any, message: Any = None, name: str | None = None) -> Operation:
    """Raises at once unless the dtype is an integer: `tf.assert_integer(label)`."""
    if not (x := convert_to_tensor(x)).dtype.is_integer:
        raise TypeError(f"{message or ''} Expected {x} to be of an integer type".strip())
    return Assert(True, [], name=name)


def assert_scalar(tensor: Any, name: str | None = None, message: Any = None) -> Tensor:
    """The tensor, if it is known to be a scalar: `tf.assert_scalar(label)`."""
    if (x := convert_to_tensor(tensor)).dims != ():
        raise ValueError(f"{message or ''} Expected a scalar, but got {x}".strip())
    return x


def assert_same_float_dtype(tensors: Any = None, dtype: Any = None) -> dtypes.DType:
    """The one float dtype of all the tensors: `tf.assert_same_float_dtype([image, mean])`."""
    kinds = {x.dtype for x in tensors or () if x is not None} | ({dtype} if dtype else set())
    if len(kinds) > 1 or not all(kind.is_floating for kind in kinds):
        raise ValueError(f"Expected one floating point type, but got {sorted(map(repr, kinds))}.")
    return kinds.pop() if kinds else dtypes.float32


def assert_proper_iterable(values: Any) -> None:
    """Raises unless this is a list or its like: `tf.assert_proper_iterable([image, label])`."""
    if isinstance(values, Tensor | np.ndarray | str | bytes) or not hasattr(values, "__iter__"):
        raise TypeError(f"Expected a list or its like, but got {type(values).__name__}.")


def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """The tensor, unless it holds NaN or infinity: `tf.check_numerics(image, "image")`."""
    x = convert_to_tensor(tensor)

    def kernel(column: np.ndarray) -> np.ndarray:
        if not np.isfinite(column).all():
            raise ValueError(f"{message} : Tensor had NaN or Inf values")
        return column

    return apply("CheckNumerics", kernel, [x], x.dtype, x.dims, name)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """Like `set_shape`, but checked in each run: `tf.ensure_shape(image, [None, None, 3])`."""
    x = convert_to_tensor(x)
    dims = shapes.merge(x.dims, shapes.to_dims(shape))

    def kernel(column: np.ndarray) -> np.ndarray:
        shapes.merge(column.shape[1:], dims)
        return column

    return apply("EnsureShape", kernel, [x], x.dtype, dims, name)


def Print(
    input_: Any,
    data: Any,
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """`input_`, showing `data` on stderr in each run: `tf.Print(image, [key], "read ")`."""
    x = convert_to_tensor(input_)

    def kernel(call: Call, column: Any, *columns: Any) -> Any:
        number = next(call.run.resources.state(kernel, itertools.count))
        if first_n is None or first_n < 0 or number < first_n:
            print(message or "", *_shown(columns, summarize), sep="", file=sys.stderr)
        return column

    inputs = [x, *(convert_to_tensor(item) for item in data)]
    traits = Trait.STATEFUL | Trait.SINGLE | Trait.RAGGED
    return apply("Print", kernel, inputs, x.dtype, x.dims, name, (), traits)
