import numpy as np
import pytest

import feedline as fl

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore")]

EPOCHS, STEPS = 3, 3
NUMBERS = fl.from_arrays(x=np.arange(4 * STEPS))
INDEXED = NUMBERS.shuffle().batch(4)
STREAM = NUMBERS.filter(lambda sample: True).shuffle(8).batch(4)


def fit(dataset, folder=None, saves=None, resume=None, adapt=True, **settings):
    """The batch of each step that was trained, and the checkpoints that were saved."""
    import lightning
    import torch
    from lightning.pytorch.callbacks import ModelCheckpoint

    seen = {}

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(()))

        def training_step(self, batch, index):
            seen[self.global_step] = batch["x"].tolist()
            return self.weight * batch["x"].sum()

        def validation_step(self, batch, index):
            assert len(batch["key"]) == 4

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters())

    trainer = lightning.Trainer(
        accelerator="cpu",
        callbacks=[ModelCheckpoint(folder, "{step}", save_top_k=-1, **saves)] if folder else [],
        enable_checkpointing=bool(folder),
        **dict.fromkeys(["logger", "enable_progress_bar", "enable_model_summary"], False),
        **settings,
    )
    loader = dataset.map(dict).loader(framework="torch")  # A new dataset, as in a new run.
    train = fl.for_lightning(loader, trainer) if adapt else loader
    trainer.fit(Model(), train, INDEXED.loader(framework="torch"), ckpt_path=resume)
    return seen


@pytest.mark.parametrize("dataset", [INDEXED, STREAM], ids=["indexed", "stream"])
@pytest.mark.parametrize(
    "saves",
    [
        {"every_n_train_steps": 1},
        {"save_on_train_epoch_end": True},
        {"save_on_train_epoch_end": False},
    ],
    ids=["each step", "epoch end", "validation end"],
)
@pytest.mark.parametrize(
    "limits",
    [
        {"max_epochs": EPOCHS},
        {"max_steps": EPOCHS * STEPS},
        {"max_epochs": EPOCHS, "limit_train_batches": 2},
    ],
    ids=["epochs", "steps", "short epochs"],
)
def test_every_checkpoint_resumes_exactly(tmp_path, dataset, saves, limits):
    loader, steps = dataset.loader(seed=0), limits.get("limit_train_batches", STEPS)
    expected = [batch["x"].tolist() for _ in range(EPOCHS) for batch in list(loader)[:steps]]
    assert fit(dataset, tmp_path, saves, **limits) == dict(enumerate(expected))

    checkpoints = {int(path.stem.removeprefix("step=")): path for path in tmp_path.iterdir()}
    assert len(checkpoints) >= EPOCHS
    for step in sorted(checkpoints)[:-1]:
        rest = fit(dataset, resume=checkpoints[step], **limits)
        assert rest == dict(enumerate(expected[step:], step)), f"from step {step}"


def test_without_the_adapter_a_checkpoint_from_the_middle_of_a_stream_is_refused(tmp_path):
    with pytest.warns(fl.FeedlineWarning, match="for_lightning"):
        fit(STREAM, tmp_path, {"every_n_train_steps": 1}, adapt=False, max_epochs=1)
    with pytest.raises(fl.FeedlineError, match="for_lightning"):
        fit(STREAM, resume=tmp_path / "step=1.ckpt", adapt=False, max_epochs=1)
