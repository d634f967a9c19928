"""Makes `import tensorflow` give `feedline.tf1`, in this process."""

import sys
from importlib.machinery import PathFinder
from typing import Any

from feedline.tf1.modules.scope import refusal
from feedline.tf1.modules.tree import tree


class _Refuser:
    """An import hook. All of TensorFlow's modules that we have are loaded, so it sees the rest."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name.startswith("tensorflow."):
            raise ModuleNotFoundError(refusal(f"tf{name.removeprefix('tensorflow')}"), name=name)
        # `from tensorflow import layers` asks by our own name, and hides a ModuleNotFoundError.
        if name.startswith("feedline.tf1.") and not PathFinder.find_spec(name, path):
            raise ImportError(refusal(f"tf{name.removeprefix('feedline.tf1')}"))


def install() -> None:
    for path, module in tree.items():
        for root in ("tensorflow", "tensorflow.compat.v1"):
            sys.modules[f"{root}.{path}".rstrip(".")] = module
    sys.meta_path.insert(0, _Refuser())
