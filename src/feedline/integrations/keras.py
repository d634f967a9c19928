"""A loader as Keras 3's `PyDataset`."""

from collections.abc import Iterator
from typing import Any

import keras

from feedline.errors import NotIndexedError, UsageError
from feedline.loader import Loader


class Batches(keras.utils.PyDataset):  # type: ignore[misc]
    """Keras asks by index, but the loader has its own order, and gives its next batch."""

    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self._loader = loader
        self._batches = self._endless()

    @property
    def num_batches(self) -> int | None:
        try:
            return len(self._loader)
        except NotIndexedError:
            return None

    def on_epoch_begin(self) -> None:
        # Keras looks at a few batches before it starts, and may have left an epoch early.
        if self.num_batches is not None:
            self._batches = self._endless()

    def __getitem__(self, index: int) -> Any:
        batch, fields = next(self._batches), list(self._loader._options.fields or ())
        if not (self._loader._plan.batch and self._loader._plan.batch.last == "pad"):
            return batch
        # As a sample weight, `valid` would dilute the loss, and unweighted metrics ignore it.
        valid = batch[fields.index("valid")]
        return tuple(
            value[valid] for name, value in zip(fields, batch, strict=True) if name != "valid"
        )

    def _endless(self) -> Iterator[Any]:
        while True:
            batch = None
            for batch in self._loader:
                yield batch
            if batch is None:
                raise UsageError("Keras asked for a batch, but the loader's epoch has none.")
