"""Casts, arithmetic and comparisons, with TensorFlow's dtypes."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.data import buffers
from feedline.tf1.graph import dtypes, shapes
from feedline.tf1.graph.columns import as_column
from feedline.tf1.graph.conversion import alike, convert_to_tensor, typed
from feedline.tf1.graph.dtypes import DType
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, apply
from feedline.tf1.ops import strings
from feedline.tf1.ops.arrays import identity
from feedline.tf1.ops.painting import rescaled
from feedline.tf1.ops.sparse import SparseTensor


def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """Converts, truncating and wrapping as C does: `tf.cast(image, tf.float32)`."""
    if isinstance(x, SparseTensor):
        return x.with_values(cast(x.values, dtype, name))
    tensor, kind = convert_to_tensor(x), dtypes.as_dtype(dtype)
    if tensor.dtype is kind:
        return tensor if name is None else identity(tensor, name)
    if tensor.dtype is dtypes.string:
        return strings.string_to_number(tensor, kind, name)
    if kind is dtypes.string:
        return strings.as_string(tensor, name=name)

    def kernel(column: np.ndarray) -> np.ndarray:
        np.copyto(out := buffers.empty(column.shape, kind.numpy), column, "unsafe")
        return out

    return apply("Cast", kernel, [tensor], kind, tensor.dims, name)


def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Converts after clipping to the dtype's range: `tf.saturate_cast(image, tf.uint8)`."""
    x, kind = convert_to_tensor(value), dtypes.as_dtype(dtype)
    low, high = (
        x.dtype.numpy.type(f(float(a), float(b)) if x.dtype.is_floating else f(a, b))
        for f, a, b in ((max, x.dtype.min, kind.min), (min, x.dtype.max, kind.max))
    )
    if float(high) > kind.max:  # The nearest float lies outside the range.
        high = np.nextafter(high, low)
    return cast(clip_by_value(x, low, high), kind, name)


def _caster(dtype: DType) -> Callable[..., Tensor]:
    def op(x: Any, name: str | None = None) -> Tensor:
        return cast(x, dtype, name)

    op.__doc__ = f"Short for `tf.cast(x, {dtype!r})`."
    return op


to_int32, to_int64 = _caster(dtypes.int32), _caster(dtypes.int64)
to_float, to_double = _caster(dtypes.float32), _caster(dtypes.float64)


def _elementwise(
    type: str, function: Callable, inputs: list[Tensor], dtype: DType, name: str | None = None
) -> Tensor:
    """An op that broadcasts its inputs, each behind its axis of runs."""

    def kernel(*columns: np.ndarray) -> np.ndarray:
        operands = shapes.aligned(columns)
        return function(*operands, out=buffers.empty(np.broadcast(*operands).shape, dtype.numpy))

    dims = functools.reduce(shapes.broadcast, (tensor.dims for tensor in inputs))
    result = apply(type, kernel, inputs, dtype, dims, name)
    if dtype is dtypes.float32 and type in ("multiply", "add", "subtract"):
        _offer_one_pass(result.op)
    return result


def _offer_one_pass(op: Operation) -> None:
    """`cast(bytes) * scale + offset`, or a part of it, in one pass over the memory."""
    (x, last), sign = op.inputs, -1 if op.type == "subtract" else 1
    if x.op.type == "Cast" and x.op.inputs[0].dtype is dtypes.uint8:
        skipped, numbers = [x], [last]
    elif x.op.type == "multiply" and x.op.fused and op.type != "multiply":
        skipped, numbers = [*x.op.skipped, x], [x.op.inputs[1], last]
    else:
        return

    def kernel(column: np.ndarray, *values: float) -> np.ndarray:
        if op.type == "multiply":
            return rescaled(column, values[0], -0.0)
        return rescaled(column, math.prod(values[:-1]), sign * values[-1])

    if last.op.type == "Const" and last.dims == ():
        op.offer(kernel, skipped, numbers, Trait.PURE)


def _checked(type: str, tensor: Tensor, kinds: str) -> Tensor:
    if tensor.dtype.numpy.kind not in kinds:
        raise TypeError(f"tf.{type} does not take {tensor.dtype.name}. Use `tf.cast` first.")
    return tensor


def _unary(
    type: str, function: Callable, kinds: str = "iuf", result: DType | None = None
) -> Callable[..., Tensor]:
    def op(x: Any, name: str | None = None) -> Tensor:
        tensor = _checked(type, convert_to_tensor(x), kinds)
        return apply(type, function, [tensor], result or tensor.dtype, tensor.dims, name)

    op.__doc__ = f"Element by element: `tf.{type}(x)`."
    return op


def _binary(
    type: str, function: Callable, kinds: str = "iuf", result: DType | None = None
) -> Callable[..., Tensor]:
    def op(x: Any, y: Any, name: str | None = None) -> Tensor:
        inputs = alike([x, y])
        return _elementwise(
            type, function, inputs, result or _checked(type, inputs[0], kinds).dtype, name
        )

    op.__doc__ = f"Element by element, with broadcasting: `tf.{type}(x, y)`."
    return op


def _dividing(function: Callable) -> Callable:
    def checked(x: np.ndarray, y: np.ndarray, out: np.ndarray) -> np.ndarray:
        if y.dtype.kind != "f" and not y.all():
            raise ValueError("Integer division by zero")
        return function(x, y, out=out)

    return checked


add = _binary("add", np.add, "iufO")
subtract = _binary("subtract", np.subtract)
multiply = _binary("multiply", np.multiply)
floordiv = _binary("floordiv", _dividing(np.floor_divide))
mod = _binary("mod", _dividing(np.mod))
pow = _binary("pow", np.power)
maximum = _binary("maximum", np.maximum)
minimum = _binary("minimum", np.minimum)
logical_and = _binary("logical_and", np.logical_and, "b")
logical_or = _binary("logical_or", np.logical_or, "b")
logical_xor = _binary("logical_xor", np.logical_xor, "b")
realdiv = _binary("realdiv", np.divide, "f")
atan2 = _binary("atan2", np.arctan2, "f")
squared_difference = _binary("squared_difference", lambda x, y, out: np.square(x - y, out=out))
equal = _binary("equal", np.equal, result=dtypes.bool)
not_equal = _binary("not_equal", np.not_equal, result=dtypes.bool)
less = _binary("less", np.less, result=dtypes.bool)
less_equal = _binary("less_equal", np.less_equal, result=dtypes.bool)
greater = _binary("greater", np.greater, result=dtypes.bool)
greater_equal = _binary("greater_equal", np.greater_equal, result=dtypes.bool)
negative = _unary("negative", np.negative)
abs = _unary("abs", np.abs)
square = _unary("square", np.square)
round = _unary("round", np.round)
floor = _unary("floor", np.floor, "f")
ceil = _unary("ceil", np.ceil, "f")
sqrt = _unary("sqrt", np.sqrt, "f")
exp = _unary("exp", np.exp, "f")
log = _unary("log", np.log, "f")
log1p = _unary("log1p", np.log1p, "f")
rint = _unary("rint", np.rint, "f")
sign = _unary("sign", np.sign)
sin = _unary("sin", np.sin, "f")
cos = _unary("cos", np.cos, "f")
tan = _unary("tan", np.tan, "f")
atan = _unary("atan", np.arctan, "f")
tanh = _unary("tanh", np.tanh, "f")
sigmoid = _unary("sigmoid", lambda x: 1 / (1 + np.exp(-x)), "f")
reciprocal = _unary("reciprocal", np.reciprocal, "f")
rsqrt = _unary("rsqrt", lambda x: 1 / np.sqrt(x), "f")
is_nan = _unary("is_nan", np.isnan, "f", dtypes.bool)
is_inf = _unary("is_inf", np.isinf, "f", dtypes.bool)
is_finite = _unary("is_finite", np.isfinite, "f", dtypes.bool)
logical_not = _unary("logical_not", np.logical_not, "b")


def divide(x: Any, y: Any, name: str | None = None) -> Tensor:
    """`x / y`. Integers of up to 16 bits give float32, and wider ones float64."""
    inputs = alike([x, y])
    kind = _checked("divide", inputs[0], "iuf").dtype
    if kind.is_integer:
        kind = dtypes.float32 if kind.size <= 2 else dtypes.float64
    return _elementwise("divide", np.divide, [cast(tensor, kind) for tensor in inputs], kind, name)


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Python 2's division, which floors integers: `tf.div(7, 2)` is 3."""
    x, y = alike([x, y])
    return (floordiv if x.dtype.is_integer else divide)(x, y, name)


truediv, floor_div, floormod = divide, floordiv, mod


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Tensor:
    """A tensor times one number: `tf.scalar_mul(2.0, image)`."""
    if (factor := convert_to_tensor(scalar, convert_to_tensor(x).dtype)).dims != ():
        raise ValueError(f"scalar_mul takes a scalar first, but got shape {factor.shape}.")
    return multiply(x, factor, name)


def add_n(inputs: Any, name: str | None = None) -> Tensor:
    """The sum of tensors of one shape: `tf.add_n([red, green, blue])`."""
    tensors = alike(inputs)
    shapes.merge(*(tensor.dims for tensor in tensors))
    return identity(functools.reduce(add, tensors), name)


def clip_by_value(
    t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None
) -> Tensor:
    """Limits each element: `tf.clip_by_value(image, 0.0, 1.0)`."""
    return maximum(minimum(t, clip_value_max), clip_value_min, name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`x` where true and `y` elsewhere; a vector picks rows: `tf.where(mask > 20, zeros, mask)`.

    Without `x` and `y`, a row with the coordinates of each true element.
    """
    if (x is None) != (y is None):
        raise ValueError("x and y must both be non-None or both be None.")
    if x is None:
        truth = convert_to_tensor(condition)
        dims = (None, None if truth.dims is None else len(truth.dims))
        return apply(
            "Where", lambda c: as_column([*map(np.argwhere, c)]), [truth], dtypes.int64, dims, name
        )
    x, y = alike([x, y])

    def kernel(mask: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.where(mask[..., *[None] * (a.ndim - mask.ndim)], a, b)

    inputs = [typed(condition, dtypes.bool), x, y]
    return apply("Select", kernel, inputs, x.dtype, shapes.merge(x.dims, y.dims), name)


def _attach_operators() -> None:
    pairs = {"add": add, "sub": subtract, "mul": multiply, "truediv": divide, "floordiv": floordiv}
    pairs |= {"mod": mod, "pow": pow, "and": logical_and, "or": logical_or, "xor": logical_xor}
    for name, op in pairs.items():
        setattr(Tensor, f"__{name}__", op)
        setattr(Tensor, f"__r{name}__", lambda y, x, op=op: op(x, y))
    others = {"lt": less, "le": less_equal, "gt": greater, "ge": greater_equal}
    for name, op in (others | {"neg": negative, "abs": abs, "invert": logical_not}).items():
        setattr(Tensor, f"__{name}__", op)


_attach_operators()
