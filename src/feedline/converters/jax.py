"""Batches as JAX arrays."""

from typing import Any

import jax
import numpy as np

from feedline.converters.arrays import map_arrays
from feedline.converters.base import Converter
from feedline.errors import UsageError


class Arrays(Converter):
    """JAX holds each NumPy array for as long as it shares or copies that memory."""

    def __init__(self, place: Any) -> None:
        self._place = place

    def prepare(self, batch: dict[str, Any]) -> Any:
        return map_arrays(self._put, batch)

    def _put(self, array: np.ndarray) -> Any:
        if not isinstance(self._place, jax.sharding.Sharding):
            return jax.device_put(array, self._place)
        try:
            # With several processes, each gives its own slice of the global batch.
            return jax.make_array_from_process_local_data(self._place, array)
        except ValueError as error:
            raise UsageError(
                f"An array of shape {array.shape} does not fit {self._place}. Use a batch size "
                'that the devices divide, with last="drop" or last="pad".'
            ) from error


def converter(device: Any) -> Converter:
    if isinstance(device, str):
        try:
            device = jax.local_devices(backend=device)[0]
        except RuntimeError as error:
            raise UsageError(f"device={device!r} is not a JAX platform here: {error}") from error
    if device is not None and not isinstance(device, jax.Device | jax.sharding.Sharding):
        raise UsageError(f'device={device!r} is not a JAX device, sharding or platform ("gpu").')
    return Arrays(device)
