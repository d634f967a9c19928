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
        return next(self._batches)

    def _endless(self) -> Iterator[Any]:
        while True:
            batch = None
            for batch in self._loader:
                yield batch
            if batch is None:
                raise UsageError("Keras asked for a batch, but the loader's epoch has none.")
