"""`tf.nn`: enough to try an input loop against a loss. Forward only."""

from typing import Any

import numpy as np

from feedline.tf1.graph import shapes
from feedline.tf1.graph.nodes import Tensor, apply, convert_to_tensor
from feedline.tf1.ops.arrays import axis_of
from feedline.tf1.ops.maths import cast
from feedline.tf1.scope import missing


def softmax_cross_entropy_with_logits(
    *positional: Any,
    labels: Any = None,
    logits: Any = None,
    dim: int = -1,
    name: str | None = None,
    axis: int | None = None,
) -> Tensor:
    """The loss of each row: `tf.nn.softmax_cross_entropy_with_logits(labels=y, logits=scores)`."""
    if positional or labels is None or logits is None:
        raise ValueError(
            "Only call `softmax_cross_entropy_with_logits` with named arguments "
            "(labels=..., logits=...): their order changed in TensorFlow 1.0."
        )
    scores, at = convert_to_tensor(logits), dim if axis is None else axis
    targets = cast(labels, scores.dtype)

    def kernel(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = shapes.aligned([x, y])
        along = axis_of(x, at)
        x = x - x.max(along, keepdims=True)
        return (y * (np.log(np.exp(x).sum(along, keepdims=True)) - x)).sum(along)

    dims = shapes.splice(shapes.broadcast(scores.dims, targets.dims), at, 1)
    return apply("SoftmaxCrossEntropy", kernel, [scores, targets], scores.dtype, dims, name)


softmax_cross_entropy_with_logits_v2 = softmax_cross_entropy_with_logits
__getattr__ = missing("tf.nn")
