"""Requests to fsspec's file systems: many in flight, each with a time limit and retries.

Requests run on fsspec's event loop, so waiting for them takes no thread.
"""

import asyncio
import errno
import functools
import os
import random
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import fsspec
import fsspec.asyn

from feedline.errors import MissingError, StorageError, UsageError

_IN_FLIGHT = 64  # For each protocol, in each process.
_FIRST_PAUSE = 0.25  # Seconds. It doubles with each retry,
_LONGEST_PAUSE = 10.0  # up to this.
_EXTRAS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "http": "http", "https": "http"}
_MISSING = (404, 410)
_PAST_THE_END = 416
_PASSING = (408, 429)  # Every other status from 400 to 499 would only come again.

_jitter = random.SystemRandom()  # The global generator belongs to the user.
_locks: dict[int, threading.Lock] = {}  # By process: a fork may copy a lock while it is held.


def protocol(url: str) -> str:
    return url.partition("://")[0].lower()


def is_http(url: str) -> bool:
    return _EXTRAS.get(protocol(url)) == "http"


def request(method: str, url: str, patience: int = 1, **arguments: Any) -> Future:
    """Starts a file system's `method`, such as `cat_file`, with `patience` times the time limit.

    The result is the method's, or `MissingError`, or `StorageError` for every other fault.
    """
    seconds = _setting("FEEDLINE_TIMEOUT", 60) * patience
    retries = int(_setting("FEEDLINE_RETRIES", 6))
    with _locks.setdefault(os.getpid(), threading.Lock()):
        client = _client(protocol(url), os.getpid())
    call = client.call(method, url, arguments, seconds, retries)
    return asyncio.run_coroutine_threadsafe(call, fsspec.asyn.get_loop())


@contextmanager
def pending(requests: Iterable[Future]) -> Iterator[list[Future]]:
    """The requests as a list. Those that are unfinished when the block ends are cancelled."""
    started: list[Future] = []
    try:
        started.extend(requests)
        yield started
    finally:
        for future in started:
            future.cancel()


class _Client:
    def __init__(self, system: Any) -> None:
        self._system = system
        self._slots = asyncio.Semaphore(_IN_FLIGHT)

    async def call(self, method: str, url: str, arguments: dict, limit: float, retries: int) -> Any:
        attempts = 0
        while True:
            attempts += 1
            try:
                async with self._slots, asyncio.timeout(limit):
                    if self._system.async_impl:
                        return await getattr(self._system, f"_{method}")(url, **arguments)
                    return await asyncio.to_thread(getattr(self._system, method), url, **arguments)
            except Exception as error:
                # Over HTTP, fsspec reports any failure of `info` as a missing file.
                wrapped = isinstance(error, FileNotFoundError) and is_http(url)
                cause = (wrapped and error.__cause__) or error
                status = _status(cause)
                if status in _MISSING or isinstance(cause, FileNotFoundError):
                    raise MissingError(errno.ENOENT, os.strerror(errno.ENOENT), url) from error
                if status == _PAST_THE_END:
                    return b""
                if attempts > retries or (400 <= status < 500 and status not in _PASSING):
                    raise StorageError(f"{url}: {_explain(cause, attempts, limit)}") from error
            pause = min(_FIRST_PAUSE * 2 ** (attempts - 1), _LONGEST_PAUSE)
            await asyncio.sleep(pause * _jitter.uniform(0.5, 1))


@functools.cache
def _client(protocol: str, process: int) -> _Client:
    extra = _EXTRAS.get(protocol)
    settings = dict(fsspec.config.conf.get({"gs": "gcs"}.get(protocol) or extra or protocol, {}))
    settings.update(fsspec.config.conf.get(protocol, {}))
    settings["use_listings_cache"] = False  # A cached listing would hide a rewritten file.
    if extra == "s3":
        settings["max_concurrency"] = 1  # Otherwise s3fs asks for a file's size before each read.
        pool = {"max_pool_connections": _IN_FLIGHT}
        settings["config_kwargs"] = pool | settings.get("config_kwargs", {})
    if extra == "http":  # Ranges must count the stored bytes.
        settings["headers"] = {"Accept-Encoding": "identity"} | settings.get("headers", {})
    try:
        return _Client(fsspec.filesystem(protocol, skip_instance_cache=True, **settings))
    except ImportError as error:
        advice = f"Run: pip install 'feedline[{extra}]'" if extra else str(error)
        raise UsageError(f"Reading {protocol}:// paths needs another package. {advice}") from error
    except Exception as error:
        raise StorageError(f"Cannot read {protocol}:// paths: {error}") from error


def _setting(name: str, default: float) -> float:
    text = os.environ.get(name) or str(default)
    if not text.replace(".", "", 1).isdecimal():
        raise UsageError(f"{name} must be a number that is not negative, but it is {text!r}.")
    return float(text)


def _status(error: BaseException) -> int:
    """The HTTP status behind an error of aiohttp, gcsfs or s3fs, or 0."""
    response = getattr(error.__cause__, "response", None)
    if isinstance(response, dict):
        slow = response.get("Error", {}).get("Code") == "RequestTimeout"  # S3 sends this as 400.
        return 408 if slow else response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    status = getattr(error, "status", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else 0


def _explain(error: BaseException, attempts: int, limit: float) -> str:
    if isinstance(error, TimeoutError):
        fault = f"no full answer within {limit:g} seconds (FEEDLINE_TIMEOUT)"
    else:
        fault = f"{type(error).__name__}: {error}"
    return fault if attempts == 1 else f"{fault}. Gave up after {attempts} attempts."
