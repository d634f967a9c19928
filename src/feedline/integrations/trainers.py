"""The public adapters for trainers that own the loop. Importing this imports no trainer."""

import math
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from feedline import optional
from feedline.errors import NotIndexedError, UsageError
from feedline.loader import Loader
from feedline.run import trainers


def for_keras(loader: Loader) -> Any:
    """The loader as a `keras.utils.PyDataset`, for `fit`, `evaluate` and `predict`.

    The loader's `fields` are the inputs, then the targets, then any sample weights. A loader with
    no length never ends here, so tell Keras `steps_per_epoch`.

    Example:
        >>> loader = dataset.loader(fields=("image", "label"))
        >>> model.fit(fl.for_keras(loader), epochs=10)
    """
    _require_loader("for_keras", loader)
    if loader._options.fields is None or loader._options.names:
        raise UsageError('Keras takes tuples. Pass fields=("image", "label") to loader().')
    return optional.load("integrations.keras", "keras").Batches(loader)


def for_lightning(loader: Loader, trainer: Any) -> Any:
    """Makes Lightning's checkpoints exact for a training loader that has no length.

    Lightning reads such a loader one batch ahead, so a plain state would skip that batch. A loader
    with a length needs no adapter, and is returned as it is.

    Example:
        >>> trainer.fit(model, fl.for_lightning(stream.loader(framework="torch"), trainer))
    """
    _require_loader("for_lightning", loader)
    try:
        len(loader)
    except NotIndexedError:
        return _LightningStream(loader, trainer)
    return loader


def _require_loader(name: str, loader: Any) -> None:
    if not isinstance(loader, Loader):
        raise UsageError(f"{name} takes dataset.loader(...), not a {type(loader).__name__}.")


class _LightningStream:
    def __init__(self, loader: Loader, trainer: Any) -> None:
        self._loader, self._trainer = loader, trainer
        self._placed = self._started = self._announced = False
        self._before_latest: dict[str, Any] | None = None

    @property
    def batch_sampler(self) -> Any:
        return SimpleNamespace(sampler=SimpleNamespace(set_epoch=self._announce))

    def _announce(self, epoch: int) -> None:
        """Lightning may have called `iter` before it had read the checkpoint."""
        loader, loop = self._loader, self._trainer.fit_loop
        first, self._announced = not self._announced, True
        trainers.load_late(loop)
        if first and self._started and not loader._loaded and loader.epoch != epoch:
            self._placed = False
            trainers.fetch_again(loop)

    @property
    def _reads_ahead(self) -> bool:
        """Not under `limit_train_batches`, which gives the epoch a length."""
        return self._trainer.num_training_batches == math.inf

    def __iter__(self) -> Iterator[Any]:
        if self._trainer.overfit_batches:
            self._loader.set_epoch(0)
        elif not self._placed:
            # Lightning loads no state from a checkpoint between epochs, and `current_epoch` lags.
            self._loader.set_epoch(self._trainer.fit_loop.epoch_progress.current.processed)
        elif self._started or not self._reads_ahead:
            self._loader.set_epoch(self._trainer.current_epoch)
        self._placed = self._started = True
        before = self._loader.state_dict()
        for batch in self._loader:
            self._before_latest, before = before, self._loader.state_dict()
            yield batch
        self._before_latest = None

    def state_dict(self) -> dict[str, Any]:
        if self._before_latest and self._reads_ahead:
            return self._before_latest
        return self._loader.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self._loader.load_state_dict(state_dict)
        self._placed, self._started, self._before_latest = True, False, None
