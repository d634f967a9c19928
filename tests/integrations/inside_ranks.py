"""Run by test_ranks.py, in a network namespace: `python inside_ranks.py NAME PORT`."""

import os
import subprocess
import sys

import numpy as np

import feedline as fl

NUMBERS = fl.from_arrays(x=np.arange(24)).shuffle()


def global_batches(epochs):
    loader = NUMBERS.batch(8).loader(shard=(0, 1))
    return [batch["x"].tolist() for _ in range(epochs) for batch in loader]


def jax_rank(port, rank):
    import jax
    from jax.sharding import Mesh, NamedSharding, PartitionSpec

    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address, 2, rank, coordinator_bind_address=address, cluster_detection_method="deactivate"
    )
    sharding = NamedSharding(Mesh(np.array(jax.devices()), "batch"), PartitionSpec("batch"))
    loader = NUMBERS.batch(4).loader(shard="auto", framework="jax", device=sharding)
    for batch, whole in zip(loader, global_batches(1), strict=True):
        assert batch["x"].shape == (8,)
        for part in batch["x"].addressable_shards:
            assert part.data.tolist() == whole[part.index[0]]


def lightning_rank(port, rank):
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
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=port, LOCAL_RANK=str(rank))
    settings = {"accelerator": "cpu", "strategy": "ddp", "devices": 2, "barebones": True}
    lightning.Trainer(max_epochs=2, **settings).fit(Model(), loader)
    assert seen == [whole[4 * rank : 4 * rank + 4] for whole in global_batches(2)]


if __name__ == "__main__":
    name, port, *rank = sys.argv[1:]
    if rank:
        {"jax": jax_rank, "lightning": lightning_rank}[name](port, int(*rank))
    else:
        ranks = [subprocess.Popen([sys.executable, *sys.argv, rank]) for rank in "01"]
        sys.exit(max(abs(process.wait()) for process in ranks))
