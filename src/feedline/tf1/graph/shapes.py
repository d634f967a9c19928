"""Static shapes. Inside the package they are plain tuples; users see `TensorShape`."""

import math
import operator
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

Dims = tuple[int | None, ...] | None
"""A size of `None` is unknown. `None` in place of the tuple is an unknown rank."""


def _arithmetic(function: Any, reflected: bool = False) -> Any:
    def method(self: "Dimension", other: Any) -> Any:
        if not isinstance(other, int | Dimension):
            return NotImplemented
        a, b = self.value, Dimension(other).value
        result = None if a is None or b is None else function(*(b, a) if reflected else (a, b))
        return result if isinstance(result, bool) else Dimension(result)

    return method


class Dimension:
    """One size of a shape, perhaps unknown: `image.shape[0].value`."""

    def __init__(self, value: Any) -> None:
        value = value.value if isinstance(value, Dimension) else value
        self.value: int | None = None if value is None else operator.index(value)

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("This size is not known until the run. `tf.shape` gives it then.")
        return self.value

    def is_compatible_with(self, other: Any) -> bool:
        return compatible((self.value,), to_dims([other]))

    def merge_with(self, other: Any) -> "Dimension":
        return TensorShape([self]).merge_with([other])[0]

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def __eq__(self, other: object) -> bool:
        return self.value is not None and self.value == getattr(other, "value", other)

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __floordiv__ = _arithmetic(operator.sub), _arithmetic(operator.floordiv)
    __rsub__, __rfloordiv__ = _arithmetic(operator.sub, True), _arithmetic(operator.floordiv, True)
    __mod__, __rmod__ = _arithmetic(operator.mod), _arithmetic(operator.mod, True)
    __lt__, __le__ = _arithmetic(operator.lt), _arithmetic(operator.le)
    __gt__, __ge__ = _arithmetic(operator.gt), _arithmetic(operator.ge)


class TensorShape:
    """What is known of a shape before any run: `images.get_shape().as_list()`."""

    def __init__(self, dims: Any) -> None:
        self._dims = to_dims(dims)
        self.ndims = self.rank = None if self._dims is None else len(self._dims)
        self.dims = None if self._dims is None else [Dimension(size) for size in self._dims]

    def as_list(self) -> list[int | None]:
        if self._dims is None:
            raise ValueError("as_list() is not defined on an unknown TensorShape.")
        return list(self._dims)

    def is_fully_defined(self) -> bool:
        return is_known(self._dims)

    def num_elements(self) -> int | None:
        return count(self._dims)

    def is_compatible_with(self, other: Any) -> bool:
        return compatible(self._dims, to_dims(other))

    def merge_with(self, other: Any) -> "TensorShape":
        return TensorShape(merge(self._dims, to_dims(other)))

    def most_specific_compatible_shape(self, other: Any) -> "TensorShape":
        return TensorShape(common(self._dims, to_dims(other)))

    def concatenate(self, other: Any) -> "TensorShape":
        return TensorShape(join(self._dims, to_dims(other)))

    def with_rank(self, rank: int | None) -> "TensorShape":
        if None not in (rank, self.rank) and rank != self.rank:
            raise ValueError(f"Shape {self} must have rank {rank}")
        return self if rank is None else self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> "TensorShape":
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}")
        return self

    def with_rank_at_most(self, rank: int) -> "TensorShape":
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}")
        return self

    def assert_has_rank(self, rank: int) -> None:
        self.with_rank(rank)

    def assert_same_rank(self, other: Any) -> None:
        self.with_rank(TensorShape(other).rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined")

    __add__ = concatenate

    def __radd__(self, other: Any) -> "TensorShape":
        return TensorShape(other).concatenate(self)

    def __len__(self) -> int:
        return len(self.as_list())

    def __bool__(self) -> bool:
        return self._dims is not None

    def __iter__(self) -> Iterator[Dimension]:
        return map(Dimension, self.as_list())

    def __getitem__(self, key: int | slice) -> Any:
        found = None if self._dims is None else self._dims[key]
        return TensorShape(found) if isinstance(key, slice) else Dimension(found)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorShape | list | tuple) and self._dims == to_dims(other)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        return show(self._dims)


def dimension_value(dimension: Any) -> int | None:
    """A size as a number or `None`: `tf.dimension_value(image.shape[0])`."""
    return Dimension(dimension).value


def to_dims(shape: Any) -> Dims:
    if shape is None or isinstance(shape, TensorShape):
        return None if shape is None else shape._dims
    dims = tuple(
        Dimension(size).value for size in (shape if hasattr(shape, "__len__") else [shape])
    )
    if any(size is not None and size < 0 for size in dims):
        raise ValueError(f"The sizes in shape {list(dims)} must be >= 0")
    return dims


def show(dims: Dims) -> str:
    return "<unknown>" if dims is None else str(dims).replace("None", "?")


def is_known(dims: Dims) -> bool:
    return dims is not None and None not in dims


def count(dims: Any) -> int | None:
    return math.prod(dims) if is_known(dims) else None


def compatible(a: Dims, b: Dims) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(x == y or None in (x, y) for x, y in zip(a, b, strict=True))


def merge(*descriptions: Dims) -> Dims:
    """All that they say of one shape."""
    a = None
    for b in descriptions:
        if not compatible(a, b):
            raise ValueError(f"Shapes {show(a)} and {show(b)} are not compatible")
        if b is not None:
            a = tuple(y if x is None else x for x, y in zip(a or b, b, strict=True))
    return a


def common(a: Dims, b: Dims) -> Dims:
    """What holds for a value that has either shape."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def broadcast(a: Dims, b: Dims) -> Dims:
    if a is None or b is None:
        return None
    pairs = list(zip_longest(a[::-1], b[::-1], fillvalue=1))[::-1]
    if any(len({x, y} - {1, None}) > 1 for x, y in pairs):
        raise ValueError(f"Dimensions must be equal, but shapes are {show(a)} and {show(b)}")
    return tuple(y if x == 1 or (x is None and y != 1) else x for x, y in pairs)


def aligned(columns: Sequence[Any]) -> list[Any]:
    """Columns of one rank, so that NumPy broadcasts them behind their axis of runs."""
    rank = max(column.ndim for column in columns)
    return [column[:, *[None] * (rank - column.ndim)] for column in columns]


def join(*parts: Dims) -> Dims:
    """The sizes of all parts, end to end."""
    return None if None in parts else tuple(size for part in parts for size in part or ())


def position(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise ValueError(f"Axis {axis} is out of range for rank {rank}")
    return axis % rank


def splice(dims: Dims, axis: int, remove: int, *sizes: int | None) -> Dims:
    """Puts `sizes` at `axis`, in place of one size if `remove` is 1 or of none if it is 0."""
    if dims is None:
        return None
    axis = position(axis, len(dims) + 1 - remove)
    return (*dims[:axis], *sizes, *dims[axis + remove :])
