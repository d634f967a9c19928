"""TensorFlow's other modules, which offer the same names again under other paths."""

import sys
from types import ModuleType
from typing import Any

from feedline.tf1.modules.scope import missing

# Each module's path after `tf.`, and those of our modules in which its names are looked up.
# A parent that is not listed is empty.
_SOURCES: dict[str, tuple[str, ...]] = {
    "debugging": ("control.checks",),
    "dtypes": ("graph.dtypes", ""),
    "math": ("ops.maths", "ops.reductions"),
    "queue": ("",),
    "random": ("ops.random",),
    "sparse": ("ops.sparse",),
    "strings": ("ops.strings",),
    "train.queue_runner": ("queues.runners",),
    "contrib.framework": ("", "train"),
    "contrib.image": (),
    "contrib.layers": (),
    "contrib.slim.nets": (),
    "core.example.example_pb2": ("train",),
    "core.example.feature_pb2": ("train",),
    "python.client.session": ("",),
    "python.framework.constant_op": ("",),
    "python.framework.dtypes": ("graph.dtypes",),
    "python.framework.errors": ("errors",),
    "python.framework.errors_impl": ("errors",),
    "python.framework.ops": ("",),
    "python.framework.random_seed": ("",),
    "python.framework.sparse_tensor": ("",),
    "python.framework.tensor_shape": ("",),
    "python.framework.tensor_util": ("", "graph.folding"),
    "python.lib.io.tf_record": ("python_io",),
    "python.ops.control_flow_ops": ("control.flow", ""),
    "python.ops.gen_image_ops": ("image",),
    "python.ops.gen_nn_ops": ("nn",),
    "python.ops.image_ops": ("image",),
    "python.ops.image_ops_impl": ("image",),
    "python.ops.nn": ("nn",),
    "python.ops.nn_ops": ("nn",),
    "python.ops.variable_scope": ("",),
    "python.ops.variables": ("",),
    **{
        f"python.ops.{prefix}{kind}_ops": ("",)
        for prefix in ("", "gen_")
        for kind in (
            *("array", "check", "clip", "data_flow", "functional", "init", "io", "logging"),
            *("math", "parsing", "random", "script", "sparse", "state", "string"),
        )
    },
    "python.summary.summary": ("summary",),
    "python.training.coordinator": ("train",),
    "python.training.input": ("train",),
    "python.training.queue_runner": ("train",),
    "python.util.compat": ("compat",),
}
# Our own modules at TensorFlow's paths.
_OWN = (
    *("app", "compat", "errors", "flags", "gfile", "image", "io", "logging", "nn", "python_io"),
    *("summary", "train"),
)
_ALIASES = {
    "app.flags": "flags",
    "compat.v1": "",
    "io.gfile": "gfile",
    "python.platform.app": "app",
    "python.platform.flags": "flags",
    "python.platform.gfile": "gfile",
    "python.platform.tf_logging": "logging",
}


class _View(ModuleType):
    """A module whose names are those of other modules."""

    def __init__(self, root: str, path: str, sources: list[ModuleType]) -> None:
        super().__init__(f"{root}.{path}", f"`tf.{path}`.")
        self.__path__: list[str] = []
        self._sources, self._refuse = sources, missing(f"tf.{path}")

    def __getattr__(self, name: str) -> Any:
        for source in [] if name.startswith("_") else self._sources:
            if hasattr(source, name):
                return getattr(source, name)
        return self._refuse(name)


tree: dict[str, ModuleType] = {}
"""Every public module, by its path after `tf.`."""


def build(root: str) -> None:
    """Fills `tree`, and makes each module importable below the package `root`."""

    def own(path: str) -> ModuleType:
        return sys.modules[f"{root}.{path}".rstrip(".")]

    tree.update({path: own(path) for path in ("", *_OWN)})

    def attach(path: str, module: ModuleType) -> None:
        parent, _, name = path.rpartition(".")
        if parent not in tree:
            attach(parent, _View(root, parent, []))
        setattr(tree[parent], name, module)
        tree[path] = sys.modules[f"{root}.{path}"] = module

    for path, sources in _SOURCES.items():
        attach(path, _View(root, path, [own(source) for source in sources]))
    for path, target in _ALIASES.items():
        attach(path, tree[target])
