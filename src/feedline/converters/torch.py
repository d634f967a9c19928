"""Batches as PyTorch tensors."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from feedline.converters.arrays import map_arrays
from feedline.converters.base import Converter
from feedline.errors import UsageError

_CAPTURE_MODE_RELAXED = 2


class Tensors(Converter):
    """On the CPU a tensor shares its array's memory, and holds the array while it lives."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def prepare(self, batch: dict[str, Any]) -> Any:
        return map_arrays(lambda array: torch.from_numpy(array).to(self._device), batch)


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


@contextmanager
def _on(stream: torch.cuda.Stream) -> Iterator[None]:
    """For every CUDA call that may come on a worker thread. A new thread's current GPU is 0, where
    any call would make each rank open a context."""
    with torch.cuda.device(stream.device), _beside_captures():
        yield


@contextmanager
def _beside_captures() -> Iterator[None]:
    """While the caller captures a CUDA graph, allocating or waiting on any other thread would ruin
    it, unless that thread is in this mode."""
    if torch.version.hip:  # AMD's GPUs have another driver.
        yield
        return
    mode = ctypes.c_int(_CAPTURE_MODE_RELAXED)
    _driver().cuThreadExchangeStreamCaptureMode(ctypes.byref(mode))
    try:
        yield
    finally:
        _driver().cuThreadExchangeStreamCaptureMode(ctypes.byref(mode))


class _Transfer:
    """One batch on its way to a GPU. It holds the host arrays until they have been read."""

    def __init__(self, batch: dict[str, Any], stream: torch.cuda.Stream) -> None:
        self._stream, self._done = stream, torch.cuda.Event(blocking=True)
        self.tensors: list[torch.Tensor] = []
        self._sources: list[np.ndarray] = []

        def send(array: np.ndarray) -> torch.Tensor:
            self._sources.append(array)
            self.tensors.append(torch.from_numpy(array).to(stream.device, non_blocking=True))
            return self.tensors[-1]

        with _on(stream), torch.cuda.stream(stream):
            try:
                self.batch = map_arrays(send, batch)
            finally:
                self._done.record(stream)

    def wait(self) -> None:
        with _on(self._stream):
            self._done.synchronize()

    def __del__(self) -> None:
        self.wait()  # A batch that is never delivered may still be in flight.


def _pinned(stream: torch.cuda.Stream, size: int) -> np.ndarray:
    with _on(stream):  # The default device may be a GPU, whose memory cannot be pinned.
        return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True).numpy()


class CudaTensors(Converter):
    """Batches are written into pinned memory, and copied on a side stream ahead of the step."""

    def __init__(self, device: torch.device) -> None:
        # Bare "cuda" is this thread's current GPU. The stream remembers it for the workers.
        self._stream = torch.cuda.Stream(device)
        self.batch_memory = functools.partial(_pinned, self._stream)

    def prepare(self, batch: dict[str, Any]) -> _Transfer:
        return _Transfer(batch, self._stream)

    def deliver(self, prepared: _Transfer) -> dict[str, Any]:
        if torch.cuda.is_current_stream_capturing():
            raise UsageError(
                "A CUDA graph cannot take batches from a loader. Take each batch outside the "
                "capture, and copy_() it into the graph's input before replay()."
            )
        prepared.wait()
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
