"""Queues as the graph sees them. Their contents belong to a session, in `runtime/store.py`."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline.data import buffers
from feedline.tf1.errors import InvalidArgumentError
from feedline.tf1.graph import dtypes as types
from feedline.tf1.graph import shapes as static
from feedline.tf1.graph.columns import LARGE, as_array, as_column, row_of
from feedline.tf1.graph.conversion import convert_to_tensor, integers
from feedline.tf1.graph.evaluate import Call, Resources
from feedline.tf1.graph.folding import static_value
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, get_default_graph
from feedline.tf1.ops.random import Seed
from feedline.tf1.runtime.store import Chunk, Fifo, Shuffled

_ALONE = Trait.STATEFUL | Trait.SINGLE


def _listed(value: Any) -> list:
    return list(value) if isinstance(value, list | tuple) else [value]


class FIFOQueue:
    """A first-in, first-out queue of tuples, or of dicts if it has `names`.

    Example:
        >>> queue = tf.FIFOQueue(10, [tf.int32], shapes=[[]])
        >>> sess.run(queue.enqueue_many([[1, 2, 3]]))
        >>> sess.run(queue.dequeue_many(2))
        array([1, 2], dtype=int32)
    """

    _pads = False

    def __init__(
        self,
        capacity: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        self.graph = get_default_graph()
        self.name = self.graph.unique_name(name or "fifo_queue")
        self.dtypes = [types.as_dtype(dtype) for dtype in _listed(dtypes)]
        self.names = None if names is None else _listed(names)
        self.has_runner = False
        self._capacity = sys.maxsize if capacity < 0 else int(capacity)
        self._key = ("queue", shared_name or self)
        self._dims: list[static.Dims] = [None] * len(self.dtypes)
        if shapes is not None:
            one = isinstance(shapes, static.TensorShape) or all(
                size is None or isinstance(size, int | np.integer) for size in shapes
            )
            self._dims = [static.to_dims(shape) for shape in ([shapes] if one else shapes)]
            if len(self._dims) != len(self.dtypes):
                raise ValueError("Queue shapes must have the same length as dtypes")
            if None in self._dims or not (self._pads or all(map(static.is_known, self._dims))):
                raise ValueError(
                    f"All shapes must be fully defined: {', '.join(map(static.show, self._dims))}. "
                    "Resize, crop or `set_shape` first, or pad unknown sizes with `dynamic_pad`."
                )
        self.shapes = [static.TensorShape(dims) for dims in self._dims]

    def _make(self) -> Fifo:
        return Fifo(f"{type(self).__name__} '{self.name}'", self._capacity)

    def contents(self, resources: Resources) -> Fifo:
        contents = resources.state(self._key, self._make)
        if contents.capacity != self._capacity:
            raise InvalidArgumentError(
                f"Shared queue '{self._key[1]}' has capacity {contents.capacity} "
                f"but requested capacity was {self._capacity}"
            )
        return contents

    def chosen(self, call: Call) -> "FIFOQueue":
        """The queue that this one stands for in a run: itself, unless it is `from_list`."""
        return self

    @staticmethod
    def from_list(index: Any, queues: Sequence["FIFOQueue"]) -> "FIFOQueue":
        """Stands for the queue that `index` picks in each run, as to switch to validation data."""
        return _Choice(integers(index), list(queues))

    def take(self, call: Call, least: int, most: int, partial: bool = False) -> tuple:
        """From `least` to `most` elements, as a list of columns for each component."""
        contents, has_runner = self._contents(call), self.chosen(call).has_runner
        chunks = contents.take(least, most, call.run.deadline, has_runner, partial)
        return tuple(zip(*chunks, strict=True))

    def _contents(self, call: Call) -> Fifo:
        return self.chosen(call).contents(call.run.resources)

    def operation(
        self, type: str, kernel: Any, name: str | None, traits: Trait, **parts: Any
    ) -> Operation:
        """An operation whose kernel uses this queue."""
        return Operation(type, kernel, traits=traits, name=name, graph=self.graph, **parts)

    def _components(self, vals: Any, leading: tuple) -> list[Tensor]:
        if isinstance(vals, dict) != (self.names is not None):
            raise ValueError("A queue takes dictionaries if it has names, and only then")
        vals = [vals[name] for name in self.names] if self.names else _listed(vals)
        if len(vals) < len(self.dtypes):
            raise ValueError(f"The queue has {len(self.dtypes)} components, but got {len(vals)}")
        tensors = list(map(convert_to_tensor, vals, self.dtypes))
        for tensor, dims in zip(tensors, self._dims, strict=True):
            static.merge(tensor.dims, static.join(leading, dims))
        return tensors

    def _put(self, call: Call, *columns: Any) -> None:
        chunk = []
        for index, (column, dims) in enumerate(zip(columns, self._dims, strict=True)):
            if isinstance(column, list):
                found = {row.shape for row in column}
                column = [row if row.flags.writeable else row.copy() for row in column]
            else:
                column = np.require(as_array(column), requirements="W")
                found = {column.shape[1:]}
            for shape in found:
                if not static.compatible(dims, shape):
                    raise ValueError(
                        f"Shape mismatch in tuple component {index}. "
                        f"Expected {static.show(dims)}, got {shape}"
                    )
            chunk.append(column)
        if len({len(column) for column in chunk}) > 1:
            raise ValueError(f"The components differ in length: {[len(c) for c in chunk]}")
        call.run.enqueued += len(chunk[0])
        self._contents(call).put(chunk, call.run.deadline)

    def enqueue(self, vals: Any, name: str | None = None) -> Operation:
        """Adds one element, waiting for room."""
        traits = Trait.STATEFUL | Trait.RAGGED
        return self.operation(
            "QueueEnqueue", self._put, name, traits, inputs=self._components(vals, ())
        )

    def enqueue_many(self, vals: Any, name: str | None = None) -> Operation:
        """Adds an element for each row of the components."""

        def kernel(call: Call, *columns: np.ndarray) -> None:
            if min(column.ndim for column in columns) < 2:
                raise ValueError("enqueue_many needs an axis that lists the elements")
            self._put(call, *(c.reshape(len(c) * c.shape[1], *c.shape[2:]) for c in columns))

        inputs = self._components(vals, (None,))
        return self.operation("QueueEnqueueMany", kernel, name, Trait.STATEFUL, inputs=inputs)

    def _dequeued(self, op: Operation) -> Any:
        if self.names:
            return dict(zip(self.names, op.outputs, strict=True))
        return op.outputs[0] if len(op.outputs) == 1 else list(op.outputs)

    def dequeue(self, name: str | None = None) -> Any:
        """Removes one element, waiting for it."""

        def kernel(call: Call) -> tuple:
            return tuple(map(_joined, self.take(call, 1, call.rows)))

        outputs = list(zip(self.dtypes, self._dims, strict=True))
        traits = Trait.STATEFUL | Trait.SOURCE
        return self._dequeued(self.operation("QueueDequeue", kernel, name, traits, outputs=outputs))

    def dequeue_many(self, n: Any, name: str | None = None) -> Any:
        """Removes `n` elements as a batch. Fewer than `n` at the end are left."""
        return self._batch(integers(n), False, name)

    def dequeue_up_to(self, n: Any, name: str | None = None) -> Any:
        """Removes `n` elements as a batch, or all that are left at the end."""
        return self._batch(integers(n), True, name)

    def _batch(self, n: Tensor, partial: bool, name: str | None) -> Any:
        def kernel(call: Call, count: int) -> tuple:
            if None in self._dims:
                raise ValueError("a batch needs a queue whose components have specified shapes")
            if count < 1:
                raise ValueError(f"a batch needs at least one element, but got a size of {count}")
            components = zip(self.take(call, count, count, partial), self._dims, strict=True)
            return tuple(_stacked(*component)[None] for component in components)

        size = None if partial else static_value(n)
        outputs = [
            (t, static.join((size,), d)) for t, d in zip(self.dtypes, self._dims, strict=True)
        ]
        return self._dequeued(
            self.operation("QueueDequeueMany", kernel, name, _ALONE, outputs=outputs, params=[n])
        )

    def close(self, cancel_pending_enqueues: bool = False, name: str | None = None) -> Operation:
        """Ends the input. What is queued can still be taken."""

        def kernel(call: Call) -> None:
            self._contents(call).close(cancel_pending_enqueues)

        return self.operation("QueueClose", kernel, name, _ALONE)

    def size(self, name: str | None = None) -> Tensor:
        """The number of queued elements."""

        def kernel(call: Call) -> np.ndarray:
            return np.array([min(self._contents(call).size, self.chosen(call)._capacity)], np.int32)

        return self.operation(
            "QueueSize", kernel, name, _ALONE, outputs=[(types.int32, ())]
        ).outputs[0]

    def is_closed(self, name: str | None = None) -> Tensor:
        """Whether the input has been ended."""

        def kernel(call: Call) -> np.ndarray:
            return np.array([self._contents(call).closed])

        return self.operation(
            "QueueIsClosed", kernel, name, _ALONE, outputs=[(types.bool, ())]
        ).outputs[0]


class _Choice(FIFOQueue):
    def __init__(self, index: Tensor, queues: list[FIFOQueue]) -> None:
        if not queues or any(
            (q.dtypes, q.names) != (queues[0].dtypes, queues[0].names) for q in queues
        ):
            raise TypeError(
                "from_list takes queues whose components have the same dtypes and names."
            )
        super().__init__(-1, queues[0].dtypes, names=queues[0].names)
        columns = zip(*(queue._dims for queue in queues), strict=True)
        self._dims = [functools.reduce(static.common, column) for column in columns]
        self.shapes = [static.TensorShape(dims) for dims in self._dims]
        self._index, self._queues = index, queues

    def chosen(self, call: Call) -> FIFOQueue:
        if not 0 <= (index := int(call.run.values[self._index][0])) < len(self._queues):
            raise ValueError(f"index {index} is not in [0, {len(self._queues)})")
        return self._queues[index].chosen(call)

    def operation(
        self, type: str, kernel: Any, name: str | None, traits: Trait, **parts: Any
    ) -> Operation:
        controls = [self._index.op]
        return super().operation(type, kernel, name, traits | _ALONE, controls=controls, **parts)


def _rows(parts: Chunk) -> list[np.ndarray]:
    return [row_of(part, row) for part in parts for row in range(len(part))]


def _joined(parts: Sequence[Any]) -> Any:
    return parts[0] if len(parts) == 1 else as_column(_rows(parts))


def _stacked(parts: Sequence[Any], dims: Any) -> np.ndarray:
    """One component of a batch, padded if its shape varies."""
    count = sum(map(len, parts))
    if static.is_known(dims):
        arrays = []
        for part in parts:
            arrays += [row[None] for row in part] if isinstance(part, list) else [part]
        if len(arrays) == 1:
            return arrays[0]
        return np.concatenate(arrays, out=buffers.empty((count, *dims), arrays[0].dtype))
    rows = _rows(parts)
    batch = buffers.empty((count, *np.max([row.shape for row in rows], 0).tolist()), rows[0].dtype)
    batch.fill(b"" if batch.dtype == object else 0)
    for index, row in enumerate(rows):
        batch[index][tuple(map(slice, row.shape))] = row
    return batch


class PaddingFIFOQueue(FIFOQueue):
    """A queue whose batches pad unknown sizes: `tf.PaddingFIFOQueue(32, [tf.int32], [[None]])`."""

    _pads = True


class RandomShuffleQueue(FIFOQueue):
    """A queue that hands out elements at random, while more than `min_after_dequeue` are in it.

    Example:
        >>> queue = tf.RandomShuffleQueue(1000, 100, [tf.float32, tf.int32], [[28, 28], []])
    """

    def __init__(
        self,
        capacity: int,
        min_after_dequeue: int,
        dtypes: Any,
        shapes: Any = None,
        names: Any = None,
        seed: int | None = None,
        shared_name: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            capacity, dtypes, shapes, names, shared_name, name or "random_shuffle_queue"
        )
        if not 0 <= min_after_dequeue < self._capacity:
            raise ValueError(
                f"capacity {capacity} must be bigger than min_after_dequeue {min_after_dequeue}."
            )
        self._reserve = int(min_after_dequeue)
        self._seed = Seed(seed)

    def _make(self) -> Fifo:
        layout: list[Any] = []
        for dtype, dims in zip(self.dtypes, self._dims, strict=True):
            size = static.count(dims)
            small = size is not None and size * dtype.size < LARGE
            layout.append(np.empty((0, *(dims or ())), dtype.numpy) if small else None)
        name = f"RandomShuffleQueue '{self.name}'"
        return Shuffled(name, self._capacity, self._reserve, layout, self._seed.generator())
