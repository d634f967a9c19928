"""`tf.nn`: enough to try an input loop against a loss. Forward only."""

from typing import Any

import numpy as np

from feedline.tf1.graph import shapes
from feedline.tf1.graph.conversion import convert_to_tensor, integers
from feedline.tf1.graph.nodes import Tensor, apply
from feedline.tf1.modules.scope import missing
from feedline.tf1.ops.arrays import axis_of
from feedline.tf1.ops.maths import cast, maximum, squared_difference
from feedline.tf1.ops.reductions import reduce_mean


def _named_only(name: str, positional: tuple, labels: Any, logits: Any) -> None:
    if positional or labels is None or logits is None:
        raise ValueError(
            f"Only call `{name}` with named arguments "
            "(labels=..., logits=...): their order changed in TensorFlow 1.0."
        )


def _surprise(scores: np.ndarray, along: int) -> np.ndarray:
    """Minus the logarithm of the softmax."""
    scores = scores - scores.max(along, keepdims=True)
    return np.log(np.exp(scores).sum(along, keepdims=True)) - scores


def softmax_cross_entropy_with_logits(
    *positional: Any,
    labels: Any = None,
    logits: Any = None,
    dim: int = -1,
    name: str | None = None,
    axis: int | None = None,
) -> Tensor:
    """The loss of each row: `tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=scores)`."""
    _named_only("softmax_cross_entropy_with_logits", positional, labels, logits)
    scores, at = convert_to_tensor(logits), dim if axis is None else axis
    targets = cast(labels, scores.dtype)

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = shapes.aligned([x, y])
        along = axis_of(x, at)
        return (y * _surprise(x, along)).sum(along)

    dims = shapes.splice(shapes.broadcast(scores.dims, targets.dims), at, 1)
    return apply("SoftmaxCrossEntropy", kernel, [scores, targets], scores.dtype, dims, name)


def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: int | None = None, name: str | None = None, dim: int = -1
) -> Tensor:
    """The same loss, under a name that was only ever called in this order."""
    return softmax_cross_entropy_with_logits(
        labels=labels, logits=logits, dim=dim, name=name, axis=axis
    )


def sparse_softmax_cross_entropy_with_logits(
    *positional: Any, labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """From class numbers: `sparse_softmax_cross_entropy_with_logits(labels=y, logits=x)`."""
    _named_only("sparse_softmax_cross_entropy_with_logits", positional, labels, logits)
    scores, classes = convert_to_tensor(logits), integers(labels)

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        shapes.merge(x.shape[1:-1], y.shape[1:])
        if (bad := y[(y < 0) | (y >= x.shape[-1])]).size:
            raise ValueError(
                f"Received a label value of {bad[0]} which is outside the valid range of "
                f"[0, {x.shape[-1]})."
            )
        return np.take_along_axis(_surprise(x, -1), y[..., None], -1)[..., 0]

    dims = shapes.merge(shapes.splice(scores.dims, -1, 1), classes.dims)
    return apply("SparseSoftmaxCrossEntropy", kernel, [scores, classes], scores.dtype, dims, name)


def softmax(logits: Any, axis: int | None = None, name: str | None = None, dim: int = -1) -> Tensor:
    """Scores as probabilities: `tf.nn.softmax(scores)`."""
    x, at = convert_to_tensor(logits), dim if axis is None else axis
    return apply(
        "Softmax", lambda c: np.exp(-_surprise(c, axis_of(c, at))), [x], x.dtype, x.dims, name
    )


def relu(features: Any, name: str | None = None) -> Tensor:
    """Negative values as 0: `tf.nn.relu(variance)`."""
    return maximum(features, 0, name)


def moments(
    x: Any,
    axes: Any,
    shift: Any = None,
    name: str | None = None,
    keep_dims: bool = False,
    keepdims: bool = False,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance: `mean, variance = tf.nn.moments(image, [0, 1])`."""
    squares = squared_difference(x, reduce_mean(x, axes, True))
    return reduce_mean(x, axes, keep_dims or keepdims), reduce_mean(
        squares, axes, keep_dims or keepdims
    )


__getattr__ = missing("tf.nn")
