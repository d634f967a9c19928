"""One rank that shares a seek folder, as a program. It prints a line of JSON for each epoch.

    python seek_rank.py PHOTOS FOLDER EPOCHS MODE

In the mode "paced" it waits for a line before each epoch, and in "torchrun" the ranks meet after
each batch, as in training. "writing" and "renaming" kill it in the middle of that.
"""

import hashlib
import json
import os
import signal
import sys

import feedline as fl
from feedline.images import seek_folder


def crops(photos):
    steps = fl.Decode(), fl.RandomResizedCrop(16, scale=(0.05, 0.5))
    return fl.image_folder(photos).shuffle().map(*steps).batch(4)


def run_epoch(loader, after_batch=None):
    before, digest = loader.stats(), hashlib.sha256()
    for batch in loader:
        digest.update(batch["image"].tobytes())
        if after_batch:
            after_batch()
    after = loader.stats()
    hits, misses = after.seek_hits - before.seek_hits, after.seek_misses - before.seek_misses
    return {"digest": digest.hexdigest(), "hits": hits, "misses": misses}


def expected(photos, rank, world, epochs):
    """The digests without any index."""
    with crops(photos).loader(seed=0, threads=1, shard=(rank, world), seek_cache=0) as loader:
        return [run_epoch(loader)["digest"] for _ in range(epochs)]


def die_at_the_second_file(mode):
    rename, count = os.rename, 0

    def fatal(source, target):
        nonlocal count
        if (count := count + 1) == 2:
            if mode == "writing":
                os.truncate(source, os.path.getsize(source) // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        rename(source, target)

    os.rename = fatal


def main(photos, folder, epochs, mode):
    meet = None
    if mode == "torchrun":
        import torch.distributed as dist

        dist.init_process_group("gloo")
        meet = dist.barrier
    elif mode != "paced":
        seek_folder._FILE_BYTES = 0  # A file after every batch.
        die_at_the_second_file(mode)
    options = {"seed": 0, "threads": 1, "prefetch": 0, "shard": "auto"}
    with crops(photos).loader(seek_folder=folder, **options) as loader:
        for _ in range(int(epochs)):
            if mode == "paced":
                input()
            report = run_epoch(loader, meet) | {"rank": int(os.environ["RANK"])}
            os.write(1, f"{json.dumps(report)}\n".encode())
    if mode == "torchrun":
        dist.destroy_process_group()


if __name__ == "__main__":
    main(*sys.argv[1:])
