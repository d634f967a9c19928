"""Producers and batching: each is a queue, with a runner that fills it."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.tf1 import errors, gfile
from feedline.tf1.graph import dtypes
from feedline.tf1.graph import shapes as static
from feedline.tf1.graph.conversion import convert_to_tensor, typed
from feedline.tf1.graph.evaluate import Call
from feedline.tf1.graph.nodes import Tensor, Trait, apply
from feedline.tf1.graph.scopes import name_scope
from feedline.tf1.ops import arrays, indexing, making, sparse
from feedline.tf1.ops.random import random_shuffle
from feedline.tf1.queues.queues import FIFOQueue, PaddingFIFOQueue, RandomShuffleQueue
from feedline.tf1.queues.runners import QueueRunner, add_queue_runner

_ALONE = Trait.STATEFUL | Trait.SINGLE


def _matching(call: Call, patterns: np.ndarray) -> np.ndarray:
    return dtypes.to_strings([sorted(gfile.Glob(patterns.ravel().tolist()))])


def matching_files(pattern: Any, name: str | None = None) -> Tensor:
    """The sorted files that match, found anew in each run: `tf.matching_files("train/*.jpg")`."""
    inputs = [typed(pattern, dtypes.string)]
    return apply("MatchingFiles", _matching, inputs, dtypes.string, (None,), name, traits=_ALONE)


def match_filenames_once(pattern: Any, name: str | None = None) -> Tensor:
    """The sorted files that match, found once a session: `match_filenames_once("train/*.jpg")`."""

    def kernel(call: Call, patterns: np.ndarray) -> np.ndarray:
        def match() -> np.ndarray:
            if not (paths := _matching(call, patterns)).size:
                raise errors.NotFoundError(f"No file matches {patterns[0]!r}.")
            return paths

        return call.run.resources.state(kernel, match).copy()

    inputs = [typed(pattern, dtypes.string)]
    return apply("matching_filenames", kernel, inputs, dtypes.string, (None,), name, traits=_ALONE)


def limit_epochs(tensor: Any, num_epochs: int | None = None, name: str | None = None) -> Tensor:
    """The tensor for `num_epochs` runs, and then the end: `tf.train.limit_epochs(names, 2)`."""
    tensor = convert_to_tensor(tensor)
    if num_epochs is None:
        return tensor
    if num_epochs <= 0:
        raise ValueError(f"num_epochs must be > 0 not {num_epochs}.")

    def kernel(call: Call, column: np.ndarray) -> np.ndarray:
        if next(call.run.resources.state(kernel, itertools.count)) >= num_epochs:
            raise errors.OutOfRangeError(f"Reached limit of {num_epochs}")
        return column

    return apply("limit_epochs", kernel, [tensor], tensor.dtype, tensor.dims, name, traits=_ALONE)


def input_producer(
    input_tensor: Any,
    element_shape: Any = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    summary_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue of a tensor's rows, epoch after epoch: `tf.train.input_producer(rows).dequeue()`."""

    def check(column: np.ndarray) -> np.ndarray:
        if not column.shape[1] and (num_epochs is None or column.dtype == object):
            raise ValueError("the input is empty. Does the list of files or rows hold anything?")
        return column

    with name_scope(name, "input_producer"):
        rows = convert_to_tensor(input_tensor)
        if rows.dims == ():
            raise ValueError(f"A producer needs a list, but got the single value {input_tensor!r}.")
        dims = static.merge(static.splice(rows.dims, 0, 1), static.to_dims(element_shape))
        rows = apply("NotEmpty", check, [rows], rows.dtype, rows.dims)
        rows = limit_epochs(random_shuffle(rows, seed) if shuffle else rows, num_epochs)
        known = [dims] if static.is_known(dims) else None
        queue = FIFOQueue(capacity, [rows.dtype], known, shared_name=shared_name)
        add_queue_runner(QueueRunner(queue, [queue.enqueue_many([rows])]))
        return queue


def string_input_producer(
    string_tensor: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
    cancel_op: Any = None,
) -> FIFOQueue:
    """A queue of file names for a reader: `tf.train.string_input_producer(paths, num_epochs=1)`."""
    if isinstance(string_tensor, np.ndarray) and string_tensor.size > 1:
        raise ValueError("string_input_producer takes a list or a tensor. Use `names.tolist()`.")
    if not isinstance(string_tensor, Tensor) and not string_tensor:
        raise ValueError("string_input_producer requires a non-null input tensor")
    names = convert_to_tensor(string_tensor, dtypes.string)
    return input_producer(names, [], num_epochs, shuffle, seed, capacity, shared_name, name=name)


def range_input_producer(
    limit: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> FIFOQueue:
    """A queue of the numbers below `limit`: `tf.train.range_input_producer(10).dequeue()`."""
    numbers = making.range(limit)
    return input_producer(numbers, [], num_epochs, shuffle, seed, capacity, shared_name, name=name)


def slice_input_producer(
    tensor_list: Any,
    num_epochs: int | None = None,
    shuffle: bool = True,
    seed: int | None = None,
    capacity: int = 32,
    shared_name: str | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """The same row of each tensor: `path, label = slice_input_producer([paths, labels])`."""
    tensors = [convert_to_tensor(tensor) for tensor in tensor_list]
    if not tensors:
        raise ValueError("Expected at least one tensor in slice_input_producer().")
    length = indexing.getitem(arrays.shape(tensors[0]), 0)
    queue = range_input_producer(length, num_epochs, shuffle, seed, capacity, shared_name, name)
    index = queue.dequeue()
    return [indexing.gather(tensor, index) for tensor in tensors]


def _batch(
    examples: list,
    batch_size: Any,
    enqueue_many: bool,
    shapes: Any,
    partial: bool,
    make_queue: Callable[[list, list], FIFOQueue],
) -> Any:
    """Batches of `examples`, each of which is enqueued by a thread of its own."""
    first = examples[0] if examples else None
    if not isinstance(first, list | tuple | dict):
        raise TypeError(f"Expected a list or a dict of tensors to batch, but got {first!r}.")
    if not first:
        raise ValueError("Expected at least one tensor in batch().")
    keys = sorted(first, key=str) if isinstance(first, dict) else range(len(first))
    if any(len(example) != len(first) for example in examples):
        raise ValueError("All the examples of a join must have the same fields.")
    is_sparse = [isinstance(first[key], sparse.SparseTensor) for key in keys]
    tensors = [[_queued(example[key], enqueue_many) for key in keys] for example in examples]

    if shapes is None:
        shapes = [None] * len(keys)
        for example in tensors:
            found = [static.splice(t.dims, 0, 1) if enqueue_many else t.dims for t in example]
            shapes = list(map(static.merge, shapes, found))
    queue = make_queue([t.dtype for t in tensors[0]], [static.TensorShape(s) for s in shapes])
    enqueue = queue.enqueue_many if enqueue_many else queue.enqueue
    add_queue_runner(QueueRunner(queue, [enqueue(example) for example in tensors]))

    outputs = (queue.dequeue_up_to if partial else queue.dequeue_many)(batch_size)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    for index, key in enumerate(keys):
        if is_sparse[index]:
            outputs[index] = sparse.unbox(outputs[index], first[key], enqueue_many)
    if isinstance(first, dict):
        return dict(zip(keys, outputs, strict=True))
    return outputs[0] if len(outputs) == 1 else outputs


def _queued(value: Any, many: bool) -> Tensor:
    return (
        sparse.box(value, many)
        if isinstance(value, sparse.SparseTensor)
        else convert_to_tensor(value)
    )


def batch_join(
    tensors_list: Any,
    batch_size: Any,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `batch`, with a thread for each example: `batch_join([read(q), read(q)], 64)`."""

    def make(kinds: list, known: list) -> FIFOQueue:
        kind = PaddingFIFOQueue if dynamic_pad else FIFOQueue
        return kind(capacity, kinds, known, shared_name=shared_name)

    with name_scope(name, "batch"):
        return _batch(
            list(tensors_list), batch_size, enqueue_many, shapes, allow_smaller_final_batch, make
        )


def batch(
    tensors: Any,
    batch_size: Any,
    num_threads: int = 1,
    capacity: int = 32,
    enqueue_many: bool = False,
    shapes: Any = None,
    dynamic_pad: bool = False,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Batches, in order with one thread: `images, labels = tf.train.batch([image, label], 64)`."""
    options = enqueue_many, shapes, dynamic_pad, allow_smaller_final_batch, shared_name, name
    return batch_join([tensors] * num_threads, batch_size, capacity, *options)


def shuffle_batch_join(
    tensors_list: Any,
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Like `shuffle_batch`, with a thread an example: `shuffle_batch_join([a, b], 8, 99, 50)`."""

    def make(kinds: list, known: list) -> FIFOQueue:
        return RandomShuffleQueue(
            capacity, min_after_dequeue, kinds, known, None, seed, shared_name
        )

    with name_scope(name, "shuffle_batch"):
        return _batch(
            list(tensors_list), batch_size, enqueue_many, shapes, allow_smaller_final_batch, make
        )


def shuffle_batch(
    tensors: Any,
    batch_size: Any,
    capacity: int,
    min_after_dequeue: int,
    num_threads: int = 1,
    seed: int | None = None,
    enqueue_many: bool = False,
    shapes: Any = None,
    allow_smaller_final_batch: bool = False,
    shared_name: str | None = None,
    name: str | None = None,
) -> Any:
    """Batches drawn at random from a queue: `shuffle_batch([image, label], 64, 2000, 1000)`."""
    options = seed, enqueue_many, shapes, allow_smaller_final_batch, shared_name, name
    return shuffle_batch_join(
        [tensors] * num_threads, batch_size, capacity, min_after_dequeue, *options
    )
