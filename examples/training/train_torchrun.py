"""The job of train_torch.py on several processes. Every rank resumes from rank 0's checkpoint.

Usage: torchrun --nproc-per-node 2 train_torchrun.py PHOTOS CHECKPOINT [EPOCHS]
"""

import os
import sys

import torch
import torch.distributed as dist
from train_torch import batches, network, train


def main(folder, checkpoint, epochs=10):
    device = f"cuda:{os.environ['LOCAL_RANK']}" if torch.cuda.is_available() else "cpu"
    if device != "cpu":
        torch.cuda.set_device(device)
    dist.init_process_group("gloo" if device == "cpu" else "nccl")

    dataset = batches(folder)
    model = torch.nn.parallel.DistributedDataParallel(network(len(dataset.classes)).to(device))
    with dataset.loader(
        shard="auto", fields=("image", "label"), framework="torch", device=device
    ) as loader:
        train(model, loader, checkpoint, int(epochs), saves=dist.get_rank() == 0)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
