"""What a loader has to know of the trainer around it, and is not told."""

import gc
import re
import sys
from typing import Any

from feedline.errors import UsageError

# The usual names of a device mesh's dimensions along which ranks work on the same samples.
_SAME_SAMPLES = re.compile(r"([tmpcs]p|tensor|model|pipe(line)?|context|sequence)([_-]?parallel)?")


def lightning_loop() -> Any:
    """The innermost of Lightning's loops that is calling, if any."""
    frame: Any = sys._getframe()
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith(("lightning.pytorch.loops.", "pytorch_lightning.loops.")):
            return frame.f_locals.get("self")
        frame = frame.f_back
    return None


def overfits(loop: Any) -> bool:
    """`overfit_batches` wants the same batches in every epoch."""
    return bool(loop and loop.trainer.overfit_batches)


def load_late(loop: Any) -> None:
    """Reading `estimated_stepping_batches` makes Lightning start its loaders before it has read
    the checkpoint, and it then never gives them their states."""
    if getattr(loop, "_combined_loader_states_to_load", None) and loop.restarting:
        loop._load_combined_loader_states()
        fetch_again(loop)


def fetch_again(loop: Any) -> None:
    """Has Lightning drop the batch that it has read ahead, and call `iter` again."""
    if loop and loop is loop.trainer.fit_loop:
        iter(loop._data_fetcher)


def refuse_model_parallel() -> None:
    """For `shard="auto"`, which gives every rank other samples."""
    module = sys.modules.get("torch.distributed.device_mesh")
    kind = getattr(module, "DeviceMesh", None)
    # PyTorch keeps no list of its meshes, but each refers to its class.
    for mesh in gc.get_referrers(kind) if kind else ():
        names = getattr(mesh, "mesh_dim_names", None) if type(mesh) is kind else None
        for dimension, name in enumerate(names or ()):
            if _SAME_SAMPLES.fullmatch(name.lower()) and mesh.size(dimension) > 1:
                raise UsageError(
                    f'The ranks along "{name}" of the device mesh need the same batches, but '
                    'shard="auto" would give each its own. Pass shard=(data.get_local_rank(), '
                    "data.size()), where data is the mesh's data-parallel dimension, or "
                    "shard=(0, 1) if it has none."
                )


def is_data_loader_worker() -> bool:
    data = sys.modules.get("torch.utils.data")
    return data is not None and data.get_worker_info() is not None


def refuse_data_loader() -> None:
    """Raises if PyTorch's `DataLoader` is calling, however indirectly. It asks by index, or in a
    new process each epoch, so it would get the same random draws for ever."""
    frame = sys._getframe() if "torch" in sys.modules else None
    while frame:
        if frame.f_globals.get("__name__", "").startswith("torch.utils.data._utils."):
            raise UsageError(
                "Inside PyTorch's DataLoader, this dataset would give the same order and the same "
                'random draws in every epoch. Use dataset.batch(n).loader(framework="torch") in '
                "place of the DataLoader."
            )
        frame = frame.f_back
