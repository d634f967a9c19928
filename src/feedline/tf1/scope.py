"""The error for the parts of TensorFlow that are not here."""

from collections.abc import Callable
from typing import NoReturn


def missing(namespace: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(
            f"feedline.tf1 has no `{namespace}.{name}`. It covers TensorFlow 1's input pipeline: "
            "variables, gradients, layers and training are out of scope. The porting guide, "
            "docs/porting.md, lists what is here and how to feed a model in another framework."
        )

    return refuse
