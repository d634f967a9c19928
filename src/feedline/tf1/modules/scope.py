"""The error for the parts of TensorFlow that are not here."""

import re
from collections.abc import Callable
from typing import NoReturn

_GUIDE = "The porting guide, docs/porting.md, lists what is here"
_KINDS = {
    "optimisers are": r"Optimizer|_decay$|MovingAverage",
    "gradients are": r"[gG]radient|hessians|clip_by_(global_)?norm",
    "checkpoints and managed sessions are": r"Saver|[cC]heckpoint|Supervisor|Monitored|Hook$",
    "`tf.data` is": r"^tf\.data\b",
    "layers and models are": r"\.(layers|nn|keras|losses|metrics|estimator|slim|rnn|learn)\b",
}


def refusal(name: str) -> str:
    """Why there is no such name, as in `tf.train.AdamOptimizer`."""
    kinds = (kind for kind, pattern in _KINDS.items() if re.search(pattern, name))
    kind = next(kinds, "layers, optimisers and gradients are")
    return (
        f"feedline.tf1 has no `{name}`. It covers TensorFlow 1's input pipeline: {kind} out of "
        f"scope. {_GUIDE}, and shows how to feed a model in another framework."
    )


def missing(namespace: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(refusal(f"{namespace}.{name}"))

    return refuse
