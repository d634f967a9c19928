"""One field of several samples: an array with a row per sample, a list, or a compact column."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Self, TypeVar

import numpy as np

from feedline.data import buffers
from feedline.data.ownership import size_of

T = TypeVar("T")
Rows = slice | np.ndarray


class Compact(Sequence[T]):
    """A sequence that makes its Python objects only when someone looks at them."""

    __slots__ = ()

    @abstractmethod
    def item(self, row: int) -> T: ...

    @abstractmethod
    def take(self, rows: Rows) -> Self: ...

    def followed_by(self, others: Sequence[Self]) -> Self | None:
        """The rows of all, end to end, if they can stay in this form."""
        return None

    def row_bytes(self) -> np.ndarray | int:
        """The memory that each row takes as a Python object, if that can be much."""
        return 0

    def __getitem__(self, index: Any) -> Any:
        return self.take(index) if isinstance(index, Rows) else self.item(index)

    def __iter__(self) -> Iterator[T]:
        return map(self.item, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | tuple | Compact) and list(self) == list(other)

    def __add__(self, other: Iterable[T]) -> list[T]:
        return [*self, *other]

    def __radd__(self, other: Iterable[T]) -> list[T]:
        return [*other, *self]

    def __reduce__(self) -> tuple:
        return list, (list(self),)

    def __repr__(self) -> str:
        return repr(list(self))


class Blobs(Compact[bytes]):
    """Byte strings in one uint8 array: row `i` is `data[starts[i] : starts[i] + sizes[i]]`.

    `starts` and `sizes` are contiguous int64 arrays. Kernels read this form without the GIL.
    """

    __slots__ = ("data", "sizes", "starts")

    def __init__(self, data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> None:
        self.data = data
        self.starts = starts
        self.sizes = sizes

    @classmethod
    def of(cls, values: Sequence[bytes]) -> "Blobs":
        if isinstance(values, Blobs):
            return values
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        return cls(np.frombuffer(b"".join(values), np.uint8), np.cumsum(sizes) - sizes, sizes)

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[bytes]:
        data, starts = self.data.data, self.starts
        spans = map(slice, starts.tolist(), (starts + self.sizes).tolist())
        return map(memoryview.tobytes, map(data.__getitem__, spans))

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.data, self.starts, self.sizes

    def row_bytes(self) -> np.ndarray:
        return self.sizes

    def view(self, row: int) -> np.ndarray:
        start = self.starts[row]
        return self.data[start : start + self.sizes[row]]

    def item(self, row: int) -> bytes:
        return self.view(row).tobytes()

    def take(self, rows: Rows) -> "Blobs":
        return Blobs(self.data, self.starts[rows].copy(), self.sizes[rows].copy())


class Keys(Compact[str]):
    """The keys of records or lines: row `i` is `prefixes[files[i]]` followed by `numbers[i]`.

    A prefix is a path and a colon, or empty for plain row numbers. Keys of one source share one
    `prefixes` object, which keeps them compact when chunks are joined.
    """

    __slots__ = ("files", "numbers", "prefixes")

    def __init__(self, prefixes: Sequence[str], files: np.ndarray, numbers: np.ndarray) -> None:
        self.prefixes = prefixes
        self.files = files
        self.numbers = numbers

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[str]:
        pairs = zip(self.files.tolist(), self.numbers.tolist(), strict=True)
        return iter([f"{self.prefixes[file]}{number}" for file, number in pairs])

    def item(self, row: int) -> str:
        return f"{self.prefixes[self.files[row]]}{self.numbers[row]}"

    def take(self, rows: Rows) -> "Keys":
        return Keys(self.prefixes, self.files[rows], self.numbers[rows])

    def followed_by(self, others: Sequence["Keys"]) -> "Keys | None":
        if any(other.prefixes is not self.prefixes for other in others):
            return None
        files = np.concatenate([part.files for part in (self, *others)])
        return Keys(self.prefixes, files, np.concatenate([p.numbers for p in (self, *others)]))


class PathColumn(Compact[str]):
    """Paths under one folder: row `i` is `prefix` followed by name number `rows[i]`.

    Name `n` is the UTF-8 between the separators at `bounds[n]` and `bounds[n + 1]` in `names`.
    Files are read from this form, so that a photo costs no Python string.
    """

    __slots__ = ("bounds", "names", "prefix", "rows")

    def __init__(self, prefix: str, names: bytes, bounds: np.ndarray, rows: np.ndarray) -> None:
        self.prefix = prefix
        self.names = names
        self.bounds = bounds
        self.rows = rows

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[str]:
        spans = zip(
            self.bounds[self.rows].tolist(), self.bounds[self.rows + 1].tolist(), strict=True
        )
        return (self._path(start, end) for start, end in spans)

    def item(self, row: int) -> str:
        return self._path(self.bounds[self.rows[row]], self.bounds[self.rows[row] + 1])

    def take(self, rows: Rows) -> "PathColumn":
        return PathColumn(self.prefix, self.names, self.bounds, self.rows[rows])

    def followed_by(self, others: Sequence["PathColumn"]) -> "PathColumn | None":
        if any(other.names is not self.names or other.prefix != self.prefix for other in others):
            return None
        rows = np.concatenate([part.rows for part in (self, *others)])
        return PathColumn(self.prefix, self.names, self.bounds, rows)

    def _path(self, start: int, end: int) -> str:
        return self.prefix + self.names[start + 1 : end].decode("utf-8", "surrogateescape")


Column = np.ndarray | list | Compact


def exact_array(values: Any) -> np.ndarray:
    """`np.asarray`, which would round whole numbers on both sides of 2**63 to float64."""
    array = np.asarray(values)
    if array.dtype != np.float64 or not isinstance(values, list | tuple) or not array.size:
        return array
    first = values
    while np.ndim(first):
        first = first[0]
    if not isinstance(first, int | np.integer):
        return array
    numbers = np.array(values, object)
    if not all(isinstance(number, int | np.integer) for number in numbers.flat):
        return array
    whole = np.frompyfunc(int, 1, 1)(numbers)
    fitting = (t for t in "qQ" if np.iinfo(t).min <= whole.min() and whole.max() <= np.iinfo(t).max)
    return whole.astype(np.dtype(next(fitting, "O")).str)


def take(column: Column, rows: Rows) -> Column:
    """The given rows, in the given order."""
    if isinstance(rows, slice):
        return column[rows]
    if isinstance(column, list):
        return [column[row] for row in rows.tolist()]
    if isinstance(column, np.ndarray) and column.flags.c_contiguous:
        # NumPy writes straight to `out` only in a mode that cannot fail halfway.
        out = buffers.empty((len(rows), *column.shape[1:]), column.dtype)
        return column.take(rows, axis=0, out=out, mode="wrap")
    return column[rows]


def concat(parts: Sequence[Any]) -> Column:
    """Joins columns end to end. Parts that differ in form, shape or dtype give a list."""
    first = parts[0]
    if len(parts) == 1:
        return first
    if all(
        isinstance(part, np.ndarray)
        and (part.dtype, part.shape[1:]) == (first.dtype, first.shape[1:])
        for part in parts
    ):
        shape = (sum(map(len, parts)), *first.shape[1:])
        return np.concatenate(parts, out=buffers.empty(shape, first.dtype))
    alike = isinstance(first, Compact) and all(type(part) is type(first) for part in parts)
    joined = first.followed_by(parts[1:]) if alike else None
    return list(chain.from_iterable(parts)) if joined is None else joined


def row_bytes(column: Column) -> np.ndarray | int:
    """Roughly the memory that each row holds."""
    if isinstance(column, np.ndarray):
        return column.nbytes // max(1, len(column))
    if isinstance(column, Compact):
        return column.row_bytes()
    return np.fromiter(map(size_of, column), np.int64, len(column))
