"""Run by test_ranks.py, in a network namespace: `python inside_ranks.py NAME PORT`."""

import os
import subprocess
import sys

import numpy as np
import pytest

import feedline as fl

NUMBERS = fl.from_arrays(x=np.arange(24)).shuffle()


def global_batches(epochs):
    loader = NUMBERS.batch(8).loader(seed=0, shard=(0, 1))
    return [batch["x"].tolist() for _ in range(epochs) for batch in loader]


def jax_rank(port, rank):
    import jax
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address, 2, rank, coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
    devices = np.array(jax.devices()).reshape(2, 2)  # A row for each process.
    for grid, axis, size in [
        (devices, ("a", "b"), 4),
        (devices[::-1], "a", 4),
        (devices, None, 8),
        (devices, "b", 8),  # Each process has a replica of both halves.
    ]:
        sharding = NamedSharding(Mesh(grid, ("a", "b")), PartitionSpec(axis))
        loader = NUMBERS.batch(size).loader(seed=0, shard="auto", framework="jax", device=sharding)
        for batch, whole in zip(loader, global_batches(1), strict=True):
            assert batch["x"].shape == (8,)
            for part in batch["x"].addressable_shards:
                assert part.data.tolist() == whole[part.index[0]]
    with pytest.raises(fl.FeedlineError, match="replicas"):
        NUMBERS.batch(4).loader(shard=(rank, 2), framework="jax", device=sharding)
    keras_rank()


def keras_rank():
    os.environ["KERAS_BACKEND"] = "jax"
    import keras

    keras.distribution.set_distribution(keras.distribution.DataParallel())
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.0), "mae")
    y = np.arange(24, dtype=np.float32)[:, None] ** 2

    def fit(shard):
        loader = fl.from_arrays(x=y, y=y).batch(4).loader(shard=shard, fields=("x", "y"))
        return model.fit(fl.for_keras(loader), epochs=2, verbose=0).history["loss"]

    np.testing.assert_allclose(fit("auto"), [y.mean()] * 2, 1e-5)
    with pytest.raises(fl.FeedlineError, match="data_shard_id"):
        fit((0, 1))


def torch_rank(port, rank):
    import lightning
    import torch

    seen = []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(()))

        def training_step(self, batch, index):
            seen.append(batch["x"].tolist())
            return self.weight * batch["x"].sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    # Made before the ranks exist, as in most Lightning programs.
    loader = NUMBERS.batch(4).loader(shard="auto", framework="torch")
    unsharded = NUMBERS.batch(4).loader(framework="torch")
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=port, LOCAL_RANK=str(rank))
    settings = {"accelerator": "cpu", "strategy": "ddp", "devices": 2, "barebones": True}
    lightning.Trainer(max_epochs=2, **settings).fit(Model(), loader)
    assert seen == [whole[4 * rank : 4 * rank + 4] for whole in global_batches(2)]
    with pytest.raises(fl.FeedlineError, match='shard="auto"'):
        lightning.Trainer(max_epochs=1, **settings).fit(Model(), unsharded)

    from torch.distributed.device_mesh import init_device_mesh

    names = "data_parallel", "tensor_parallel"
    mesh = init_device_mesh("cpu", (2, 1), mesh_dim_names=names)
    assert len(list(loader)) == 3
    mesh = init_device_mesh("cpu", (1, 2), mesh_dim_names=names)
    with pytest.raises(fl.FeedlineError, match="data-parallel dimension"):
        iter(loader)
    data = mesh["data_parallel"]
    loader = NUMBERS.batch(8).loader(seed=0, shard=(data.get_local_rank(), data.size()))
    assert [batch["x"].tolist() for batch in loader] == global_batches(1)


if __name__ == "__main__":
    name, port, *rank = sys.argv[1:]
    if rank:
        {"jax": jax_rank, "torch": torch_rank}[name](port, int(*rank))
    else:
        ranks = [subprocess.Popen([sys.executable, *sys.argv, rank]) for rank in "01"]
        sys.exit(max(abs(process.wait()) for process in ranks))
