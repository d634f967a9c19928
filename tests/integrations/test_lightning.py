import json

import numpy as np
import pytest

import feedline as fl

pytestmark = [pytest.mark.large, pytest.mark.filterwarnings("ignore")]

EPOCHS, STEPS = 3, 3
NUMBERS = fl.from_arrays(x=np.arange(4 * STEPS))
INDEXED = NUMBERS.shuffle().batch(4)
STREAM = NUMBERS.filter(lambda sample: True).shuffle(8).batch(4)


def fit(dataset, folder=None, saves=None, resume=None, adapt=True, early=False, **settings):
    """The batch of each step that was trained, and the checkpoints that were saved. `early` makes
    Lightning start the loader before it reads the checkpoint, as a one-cycle schedule does."""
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
            assert not early or self.trainer.estimated_stepping_batches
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
        for early in (False, True):
            rest = fit(dataset, resume=checkpoints[step], early=early, **limits)
            assert rest == dict(enumerate(expected[step:], step)), f"from step {step}, {early=}"


def test_without_the_adapter_a_checkpoint_from_the_middle_of_a_stream_is_refused(tmp_path):
    with pytest.warns(fl.FeedlineWarning, match="for_lightning"):
        fit(STREAM, tmp_path, {"every_n_train_steps": 1}, adapt=False, max_epochs=1)
    for early in (False, True):
        with pytest.raises(fl.FeedlineError, match="for_lightning"):
            fit(STREAM, resume=tmp_path / "step=1.ckpt", adapt=False, early=early, max_epochs=1)


@pytest.mark.parametrize("early", [False, True])
def test_without_the_adapter_a_stream_resumes_between_epochs(tmp_path, early):
    whole = fit(STREAM, tmp_path, {"save_on_train_epoch_end": True}, adapt=False, max_epochs=3)
    rest = fit(STREAM, resume=tmp_path / "step=3.ckpt", adapt=False, early=early, max_epochs=3)
    assert rest == {step: whole[step] for step in range(3, 9)}


@pytest.mark.parametrize(("dataset", "adapt"), [(INDEXED, False), (STREAM, False), (STREAM, True)])
def test_overfit_batches_are_the_same_in_every_epoch(dataset, adapt):
    first = [batch["x"].tolist() for batch in dataset.loader(seed=0)][:2]
    assert list(fit(dataset, adapt=adapt, overfit_batches=2, max_epochs=3).values()) == first * 3


def test_numpy_batches_pass_through_lightning(photos):
    from lightning.fabric.utilities import move_data_to_device

    for dataset in (fl.image_folder(photos).map(fl.Decode(), fl.Resize(8)), NUMBERS):
        batch = next(iter(dataset.batch(2)))
        assert move_data_to_device(batch, "cpu")["key"] == json.loads(json.dumps(batch["key"]))


def test_fabric_saves_and_loads_a_loader(tmp_path):
    import lightning

    fabric = lightning.Fabric(accelerator="cpu")
    first, second = (
        INDEXED.loader(seed=0, shard="auto", framework="torch", device=fabric.device) for _ in "12"
    )
    next(batches := iter(first))
    fabric.save(tmp_path / "state", {"loader": first})
    fabric.load(tmp_path / "state", {"loader": second})
    assert [batch["key"] for batch in second] == [batch["key"] for batch in batches]


def test_accelerate_saves_and_loads_a_loader(tmp_path):
    from accelerate import Accelerator

    accelerator = Accelerator(cpu=True)
    loader = INDEXED.loader(seed=0, shard="auto", framework="torch", device=accelerator.device)
    assert accelerator.prepare(loader) is loader
    accelerator.register_for_checkpointing(loader)
    next(batches := iter(loader))
    accelerator.save_state(tmp_path)
    rest = [batch["key"] for batch in batches]
    accelerator.load_state(tmp_path)
    assert [batch["key"] for batch in loader] == rest
