"""`tf.summary`: input code often logs what it reads. Here summaries are empty and go nowhere."""

from typing import Any, Self

from feedline.errors import warn
from feedline.tf1.graph.conversion import constant
from feedline.tf1.graph.nests import flatten
from feedline.tf1.graph.nodes import GraphKeys, Tensor, get_default_graph
from feedline.tf1.graph.scopes import add_to_collections, control_dependencies, get_collection
from feedline.tf1.modules.scope import missing


def _empty(*arguments: Any) -> Tensor:
    """Running it runs the tensors among the arguments, and so takes a batch as TensorFlow does."""
    tensors = [x for value in arguments for x in flatten(value) if isinstance(x, Tensor)]
    graph = tensors[0].graph if tensors else get_default_graph()
    with graph.as_default(), control_dependencies(tensors):
        return constant(b"")


def image(*args: Any, collections: Any = None, **options: Any) -> Tensor:
    """An empty summary: `tf.summary.image("images", images)`."""
    summary = _empty(args, list(options.values()))
    add_to_collections([GraphKeys.SUMMARIES] if collections is None else collections, summary)
    return summary


def merge(inputs: Any, collections: Any = None, name: str | None = None) -> Tensor:
    """One summary that runs several: `tf.summary.merge([images, labels])`."""
    return _empty(list(inputs))


def merge_all(key: str = GraphKeys.SUMMARIES, scope: Any = None, name: Any = None) -> Any:
    """One summary that runs all of the graph's, or `None`: `tf.summary.merge_all()`."""
    summaries = get_collection(key, scope)
    return merge(summaries) if summaries else None


class FileWriter:
    """Writes nothing, and says so: `tf.summary.FileWriter("logs", sess.graph)`."""

    def __init__(self, logdir: Any, *args: Any, **options: Any) -> None:
        warn(f"feedline.tf1 ignores summaries, so nothing is written to {logdir}.")

    def _ignore(self, *args: Any, **options: Any) -> None:
        pass

    add_summary = add_graph = add_run_metadata = flush = close = __exit__ = _ignore

    def __enter__(self) -> Self:
        return self


scalar = histogram = audio = text = image
__getattr__ = missing("tf.summary")
