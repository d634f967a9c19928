"""A Lightning run. Its checkpoints carry the loader's state, so it resumes in mid-epoch.

Usage: python train_lightning.py PHOTOS OUT_FOLDER [EPOCHS]
"""

import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from train_torch import batches, network


class Classifier(lightning.LightningModule):
    def __init__(self, folder):
        super().__init__()
        self.dataset = batches(folder)
        self.network = network(len(self.dataset.classes))

    def train_dataloader(self):  # Called on each rank, once the ranks are known.
        return self.dataset.loader(shard="auto", fields=("image", "label"), framework="torch")

    def training_step(self, batch, index):
        images, labels = batch
        loss = torch.nn.functional.cross_entropy(self.network(images), labels)
        if self.global_step % 5 == 4:
            self.print(f"step {self.global_step + 1}: loss {loss.item():.3f}")
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), 3e-3)


def main(folder, out, epochs=10):
    trainer = lightning.Trainer(
        max_epochs=int(epochs),
        callbacks=[
            ModelCheckpoint(out, "latest", every_n_train_steps=5, enable_version_counter=False)
        ],
        logger=False,
        enable_progress_bar=False,
    )
    latest = Path(out, "latest.ckpt")
    trainer.fit(Classifier(folder), ckpt_path=latest if latest.exists() else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
