"""Batches as PyTorch tensors."""

from typing import Any

import numpy as np
import torch

from feedline.converters.arrays import map_arrays
from feedline.converters.base import Converter
from feedline.errors import UsageError


class Tensors(Converter):
    """On the CPU a tensor shares its array's memory, and holds the array while it lives."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def prepare(self, batch: dict[str, Any]) -> Any:
        return map_arrays(lambda array: torch.from_numpy(array).to(self._device), batch)


class _Transfer:
    """One batch on its way to a GPU. It holds the host arrays until they have been read."""

    def __init__(self, batch: dict[str, Any], stream: torch.cuda.Stream) -> None:
        self.done = torch.cuda.Event(blocking=True)
        self.tensors: list[torch.Tensor] = []
        self._sources: list[np.ndarray] = []

        def send(array: np.ndarray) -> torch.Tensor:
            self._sources.append(array)
            self.tensors.append(torch.from_numpy(array).to(stream.device, non_blocking=True))
            return self.tensors[-1]

        with torch.cuda.stream(stream):
            try:
                self.batch = map_arrays(send, batch)
            finally:
                self.done.record(stream)

    def __del__(self) -> None:
        self.done.synchronize()  # A batch that is never delivered may still be in flight.


class CudaTensors(Converter):
    """Batches are written into pinned memory, and copied on a side stream ahead of the step."""

    def __init__(self, device: torch.device) -> None:
        # Bare "cuda" is this thread's current GPU. The stream remembers it for the workers.
        self._stream = torch.cuda.Stream(device)

    def allocate(self, size: int) -> np.ndarray:
        with torch.cuda.device(self._stream.device):  # Or every rank would open GPU 0.
            return torch.empty(size, dtype=torch.uint8, pin_memory=True).numpy()

    def prepare(self, batch: dict[str, Any]) -> _Transfer:
        return _Transfer(batch, self._stream)

    def deliver(self, prepared: _Transfer) -> dict[str, Any]:
        prepared.done.synchronize()
        # The side stream must not get this memory back while the caller's kernels still read it.
        stream = torch.cuda.current_stream(self._stream.device)
        for tensor in prepared.tensors:
            tensor.record_stream(stream)
        return prepared.batch


def converter(device: Any) -> Converter:
    try:
        device = torch.device("cpu" if device is None else device)
    except (RuntimeError, TypeError) as error:
        raise UsageError(f"device={device!r} is not a PyTorch device: {error}") from error
    if device.type != "cuda":
        return Tensors(device)
    if not torch.cuda.is_available():
        raise UsageError(f'device="{device}" needs a GPU, but PyTorch finds none.')
    return CudaTensors(device)
