"""A loader as Keras 3's `PyDataset`."""

import sys
from typing import Any

import keras

from feedline.errors import NotIndexedError, UsageError
from feedline.loader import Loader
from feedline.run.epoch import Epoch


class Batches(keras.utils.PyDataset):  # type: ignore[misc]
    """Keras asks by index, but the loader has its own order, and gives its next batch.

    Keras goes through the batches in passes. Under `steps_per_epoch` one spans several of its
    epochs, and before the first it may make a short one, only to see shapes. No hook marks a
    pass, but before each, Keras asks for `num_batches`.
    """

    def __init__(self, loader: Loader) -> None:
        super().__init__()
        self._loader = loader
        self._epoch: Epoch | None = None
        self._length: int | None = None
        self._start: dict[str, Any] = {}
        """The loader's state before this pass's first batch."""
        self._count = 0
        """The batches of this pass."""
        self._used = False
        """Whether one of Keras's epochs has used any of them."""
        self._begun = False
        """Whether Keras's epoch began in this pass. TensorFlow reads ahead into the next."""

    @property
    def num_batches(self) -> int | None:
        try:
            self._length = len(self._loader)
        except NotIndexedError:
            self._length = None
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("keras."):
            return self._length
        self._end_pass()
        shards = self._keras_shards()
        return self._length and self._length * shards  # Keras takes every nth of them.

    def on_epoch_begin(self) -> None:
        self._begun = True

    def on_epoch_end(self) -> None:
        self._used |= self._begun and self._count > 0

    def __getitem__(self, index: int) -> Any:
        batch, fields = self._next(), list(self._loader._options.fields or ())
        if not (self._loader._plan.batch and self._loader._plan.batch.last == "pad"):
            return batch
        # As a sample weight, `valid` would dilute the loss, and unweighted metrics ignore it.
        valid = batch[fields.index("valid")]
        return tuple(
            value[valid] for name, value in zip(fields, batch, strict=True) if name != "valid"
        )

    def _next(self) -> Any:
        for _ in range(3):  # The epoch that is running and a loaded one may both be at their end.
            if not (self._epoch and self._epoch.running):
                self._epoch = iter(self._loader)
            if not self._count:
                self._start = self._loader.state_dict()
            if (batch := next(self._epoch, None)) is not None:
                self._count += 1
                self._begun &= self._count != self._length
                return batch
        raise UsageError("Keras asked for a batch, but the loader's epoch has none.")

    def _end_pass(self) -> None:
        count, used, self._count, self._used = self._count, self._used, 0, False
        if not (count and self._epoch and self._epoch.running):
            return
        resumed = self._start["step"] > 0
        if used or count == self._length:
            # A whole pass after a resume has gone on into the next epoch, and nothing is left out.
            if self._length and not (resumed and count == self._length):
                self._epoch = None
        elif "opening" not in self._start or self._loader._loaded:  # A generator may not repeat.
            self._loader.load_state_dict(self._start)

    def _keras_shards(self) -> int:
        """Among how many processes Keras divides the batches."""
        distribution = keras.distribution.distribution()
        if not hasattr(distribution, "num_data_shards") or distribution.num_processes == 1:
            return 1
        wanted = distribution.data_shard_id, distribution.num_data_shards
        schedule, divides = self._loader._schedule(), distribution.auto_shard_dataset
        if (schedule.rank, schedule.world) != wanted and (divides or schedule.world > wanted[1]):
            raise UsageError(
                f"Keras's distribution gives this process part {wanted[0]} of {wanted[1]} of each "
                f"batch, but the loader has shard={schedule.rank, schedule.world}. Pass "
                "shard=(distribution.data_shard_id, distribution.num_data_shards) to loader()."
            )
        return wanted[1] if divides else 1
