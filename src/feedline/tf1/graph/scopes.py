"""The `with` blocks and collections of the default graph."""

from contextlib import AbstractContextManager
from typing import Any

from feedline.tf1.graph.nodes import get_default_graph


def name_scope(name: str | None, default_name: Any = None, values: Any = None) -> Any:
    """Prefixes the names of new operations: `with tf.name_scope("input"): ...`."""
    return get_default_graph().name_scope(default_name if name is None else name)


def op_scope(values: Any, name: str | None, default_name: str | None = None) -> Any:
    """`name_scope` as it was before 1.0: `with tf.op_scope([image], scope, "distort"): ...`."""
    return name_scope(name, default_name, values)


def control_dependencies(control_inputs: Any) -> AbstractContextManager[Any]:
    """New operations run only after these: `with tf.control_dependencies([check]): ...`."""
    return get_default_graph().control_dependencies(control_inputs)


def device(device_name_or_function: Any) -> AbstractContextManager[None]:
    """Does nothing, since all runs on the CPU: `with tf.device("/cpu:0"): ...`."""
    return get_default_graph().device(device_name_or_function)


def add_to_collection(name: str, value: Any) -> None:
    """Keeps a value in the default graph: `tf.add_to_collection("inputs", images)`."""
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: Any, value: Any) -> None:
    """Keeps a value under several names: `tf.add_to_collections(["inputs", "all"], images)`."""
    for name in [names] if isinstance(names, str) else set(names):
        add_to_collection(name, value)


def get_collection(key: str, scope: str | None = None) -> list:
    """The values kept under a name: `tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS)`."""
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: str) -> list:
    """The collection itself, and no copy: `tf.get_collection_ref("inputs").clear()`."""
    return get_default_graph().get_collection_ref(key)
