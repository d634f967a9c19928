"""Batches as JAX arrays."""

from functools import partial
from typing import Any

import jax
import jax.experimental
import numpy as np

from feedline.converters.arrays import map_arrays
from feedline.converters.base import Converter
from feedline.errors import UsageError

_enable_x64 = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64  # It has moved.


class JaxConverter(Converter):
    """JAX holds each NumPy array for as long as it shares or copies that memory."""

    def __init__(self, place: Any) -> None:
        self._place = place
        # As contexts, these hold for the caller's thread alone.
        self._default, self._wide = jax.config.jax_default_device, jax.config.jax_enable_x64
        if isinstance(place, jax.sharding.Sharding) and not place.is_fully_addressable:
            self.shard = _shard(place)

    def prepare(self, batch: dict[str, Any]) -> Any:
        with jax.default_device(self._default), _enable_x64(self._wide):
            return {name: map_arrays(partial(self._put, name), v) for name, v in batch.items()}

    def _put(self, name: str, array: np.ndarray) -> Any:
        if not self._wide and array.dtype.kind in "iu" and array.itemsize == 8:
            narrow = array.astype(f"{array.dtype.kind}4")
            if (changed := narrow != array).any():
                raise UsageError(
                    f'"{name}" holds {array[changed][0]}, which JAX would cut to 32 bits. Set '
                    "jax_enable_x64 before you make the loader, or leave it out with fields=."
                )
            array = narrow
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


def _shard(sharding: Any) -> tuple[int, int]:
    """Processes whose devices hold the same rows are replicas, and need the same samples."""
    shape = (len(sharding.device_set),) * max(1, len(getattr(sharding, "spec", ())))
    starts: dict[int, set[int]] = {}
    for device, index in sharding.devices_indices_map(shape).items():
        starts.setdefault(device.process_index, set()).add(index[0].start or 0)
    firsts = sorted({min(own) for own in starts.values()})
    return firsts.index(min(starts[jax.process_index()])), len(firsts)


def converter(device: Any) -> Converter:
    if isinstance(device, str):
        try:
            device = jax.local_devices(backend=device)[0]
        except RuntimeError as error:
            raise UsageError(f"device={device!r} is not a JAX platform here: {error}") from error
    if device is not None and not isinstance(device, jax.Device | jax.sharding.Sharding):
        raise UsageError(f'device={device!r} is not a JAX device, sharding or platform ("gpu").')
    return JaxConverter(device)
