"""`tf.summary`: input code often logs what it reads. Here that is ignored."""

from typing import Any

from feedline.tf1.graph.nodes import Tensor, constant
from feedline.tf1.scope import missing


def image(name: str, *args: Any, **options: Any) -> Tensor:
    """An empty summary: `tf.summary.image("images", images)`."""
    return constant(b"")


scalar = histogram = image
__getattr__ = missing("tf.summary")
