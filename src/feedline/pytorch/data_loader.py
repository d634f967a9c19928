"""PyTorch's `DataLoader`, with native threads in place of its workers where that is exact."""

import threading
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.utils import data
from torch.utils.data._utils.pin_memory import pin_memory
from torch.utils.data.dataloader import _BaseDataLoaderIter

from feedline.data import buffers
from feedline.images.codecs import SeekCache
from feedline.order import randomness
from feedline.order.randomness import Purpose
from feedline.plan.context import Context
from feedline.pytorch.folders import Folders
from feedline.pytorch.translation import listed_name, name_of
from feedline.pytorch.values import Declined, require
from feedline.run import machine
from feedline.run.pool import Pool, join

_MOST_THREADS = 4  # Unless `num_workers` asks for more: each thread holds whole batches.

_seek_caches: weakref.WeakKeyDictionary[Any, SeekCache] = weakref.WeakKeyDictionary()
"""By loader. They are kept apart, so that a loader can be copied and pickled as PyTorch's can."""


class DataLoader(data.DataLoader):  # type: ignore[misc]
    """PyTorch's `DataLoader`, with the same arguments.

    An `ImageFolder` whose transform becomes native ops is read on native threads, also under
    `Subset` or `ConcatDataset`. For anything else this is PyTorch's loader. It decides anew for
    each epoch, and `explain()` says how.

    Example:
        >>> loader = fl.DataLoader(ImageFolder("photos", transform), batch_size=64, shuffle=True)
    """

    def explain(self) -> str:
        """Whether batches are made natively or by PyTorch's loader, and why.

        Example:
            >>> print(loader.explain())
        """
        try:
            lines = _folders(self).lines
        except Declined as reason:
            return f"PyTorch's own loader, because {reason}"
        return "\n".join([f"native, on {_thread_count(self)} thread(s)", *lines])

    def _get_iterator(self) -> Any:
        try:
            folders = _folders(self)
        except Declined:
            folders = None
        return _NativeIterator(self, folders) if folders else super()._get_iterator()


def _folders(loader: DataLoader) -> Folders:
    folders, collate, start = Folders(loader.dataset), loader.collate_fn, loader.worker_init_fn
    require(loader.batch_sampler is not None, "batch_size is None")
    require(collate is data.default_collate, f"it has its own collate_fn, {name_of(collate)}")
    require(not loader.timeout, "it has a timeout")
    if loader.num_workers and start is not None:
        seeds_only = name_of(start) == "pl_worker_init_function"  # Lightning adds this one.
        require(seeds_only, f"its worker_init_fn, {name_of(start)}, needs a worker process")
    return folders


def _thread_count(loader: DataLoader) -> int:
    return min(loader.num_workers or _MOST_THREADS, machine.default_threads())


def _read_ahead(loader: DataLoader) -> int:
    """In batches. Without workers, the user's own sampler may depend on the step before."""
    if loader.num_workers:
        return loader.num_workers * loader.prefetch_factor
    samplers = loader.batch_sampler, getattr(loader.batch_sampler, "sampler", None)
    return 2 * _thread_count(loader) * all(listed_name(own, "torch") for own in samplers)


class _NativeIterator(_BaseDataLoaderIter):  # type: ignore[misc]
    """It asks the sampler and the generator when PyTorch's would, and so has the same order."""

    def __init__(self, loader: DataLoader, folders: Folders) -> None:
        super().__init__(loader)
        self._folders, self._ahead, self._threads = (
            folders,
            _read_ahead(loader),
            _thread_count(loader),
        )
        self._seek = _seek_caches.setdefault(loader, SeekCache(machine.default_seek_budget()))
        self._allocate = _pooled
        if self._pin_memory and torch.cuda.is_available():
            self._allocate = partial(_pinned, torch.cuda.current_device())
        self._started = 0
        """Batches, over all the epochs of persistent workers."""
        self._start_threads()
        if loader.num_workers:
            super()._reset(loader, first_iter=True)
            self._fill(self._ahead)

    def _reset(self, loader: DataLoader, first_iter: bool = False) -> None:
        super()._reset(loader, first_iter)
        self._close()
        self._start_threads()
        self._fill(self._ahead)

    def _start_threads(self) -> None:
        self._pending: deque[Future] = deque()
        self._stop = threading.Event()
        self._pool = Pool(
            "worker", self._threads, buffers.BufferPool(self._ahead + 4 * self._threads)
        )
        self._close = weakref.finalize(self, _close, self._pool, self._stop)

    def _fill(self, count: int) -> None:
        while len(self._pending) < count and self._close.alive:
            if (indices := next(self._sampler_iter, None)) is None:
                return
            indices = list(indices)  # A sampler may use its list again.
            key = randomness.key(self._base_seed, Purpose.OPS, self._rank, self._started)
            draws = randomness.combine(key, np.arange(len(indices)))
            context = Context("", self._stop, self._seek)
            work = partial(self._folders.read, indices, draws, context, self._allocate)
            self._pending.append(Future())
            self._pool.submit(partial(_settle, self._pending[-1], work))
            self._started += 1

    def _next_data(self) -> Any:
        self._fill(1)
        if not self._pending:
            self._close()
            raise StopIteration
        self._fill(1 + self._ahead)
        self._pending[0].exception()  # Ctrl-C while it waits loses no batch.
        images, items = self._pending.popleft().result()
        batch = [images, data.default_collate(tuple(item.label for item in items))]
        return pin_memory(batch) if self._pin_memory else batch


def _settle(future: Future, work: Callable[[], Any]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)


def _close(pool: Pool, stop: threading.Event) -> None:
    stop.set()
    pool.shut_down()
    pool.memory.close()
    join([pool])


def _pooled(shape: tuple[int, ...], dtype: np.dtype) -> torch.Tensor:
    return torch.from_numpy(buffers.empty(shape, dtype))


def _pinned(device: int, shape: tuple[int, ...], dtype: np.dtype) -> torch.Tensor:
    """From PyTorch's allocator, which alone knows when a copy to the GPU has finished with it."""
    with torch.cuda.device(device):  # Or every rank would open GPU 0.
        return torch.empty(shape, dtype=getattr(torch, dtype.name), device="cpu", pin_memory=True)
