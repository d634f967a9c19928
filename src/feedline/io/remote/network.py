"""Requests to fsspec's file systems: many in flight, each with a time limit and retries.

Requests run on fsspec's event loop, so waiting for them takes no thread.
"""

import asyncio
import email.utils
import errno
import functools
import os
import random
import threading
import time
import urllib.request
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

import fsspec
import fsspec.asyn
import tenacity

from feedline.errors import FeedlineError, MissingError, RefusedError, StorageError, UsageError
from feedline.io import faults
from feedline.io.remote.backend import Backend
from feedline.io.remote.http import HttpBackend
from feedline.names import name_of

T = TypeVar("T")
Operation = Callable[[Backend], Awaitable[T]]

_IN_FLIGHT = 64  # For each protocol, in each process.
_LONGEST_RETRY_AFTER = 60.0
_KINDS = {"s3": "s3", "s3a": "s3", "gs": "gcs", "gcs": "gcs", "http": "http", "https": "http"}
_PACKAGES = {"s3": "s3fs", "gcs": "gcsfs", "http": "aiohttp"}
_FORBIDDEN = 403
_MISSING = (404, 410)
_PASSING = (408, 429)  # Every other status from 400 to 499 would only come again.

_jitter = (
    random.SystemRandom()
)  # The global generator, which tenacity's jitter uses, is the user's.
_locks: dict[int, threading.Lock] = {}  # By process: a fork may copy a lock while it is held.


def request(url: str, operation: Operation[T], patience: int = 1) -> Future[T]:
    """Starts an operation on the backend of `url`, with `patience` times the time limit.

    The result is the operation's, or `MissingError`, or `StorageError` for a fault of the network.
    """
    # One client serves all buckets and web servers. With other protocols it may be a host's own.
    scheme, _, rest = url.partition("://")
    host = "" if scheme.lower() in _KINDS else rest.partition("/")[0]
    with _locks.setdefault(os.getpid(), threading.Lock()):
        client = _client(scheme.lower(), host, os.getpid())
    call = client.call(url, operation, _timeout() * patience, faults.retries())
    return asyncio.run_coroutine_threadsafe(call, fsspec.asyn.get_loop())


@contextmanager
def pending(requests: Iterable[Future[T]]) -> Iterator[list[Future[T]]]:
    """The requests as a list. Those that are unfinished when the block ends are cancelled."""
    started: list[Future[T]] = []
    try:
        started.extend(requests)
        yield started
    finally:
        for future in started:
            future.cancel()


def status_of(error: BaseException) -> int:
    """The HTTP status behind an error of aiohttp, gcsfs or s3fs, or 0."""
    if response := _s3_response(error):
        slow = response.get("Error", {}).get("Code") == "RequestTimeout"  # S3 sends this as 400.
        return 408 if slow else response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if type(error) is OSError and str(error).startswith("Forbidden"):  # All that gcsfs says.
        return _FORBIDDEN
    status = getattr(error, "status", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else 0


class _Client:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._slots = asyncio.Semaphore(_IN_FLIGHT)

    async def call(self, url: str, operation: Operation[T], limit: float, retries: int) -> T:
        try:
            return await self._attempt(operation, limit)
        except Exception as error:
            first = [error]

        # tenacity costs a good part of a small request's CPU time, so it starts after a failure.
        async def attempt() -> T:
            if first:
                raise first.pop()
            return await self._attempt(operation, limit)

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=tenacity.stop_after_attempt(retries + 1),
            wait=_pause,
            reraise=True,
        )
        try:
            return await retrying(attempt)
        except FeedlineError:
            raise
        except Exception as error:
            fault = _translate(error, url, retrying.statistics["attempt_number"], limit)
        raise fault  # Not chained to the library's error, whose text holds the URL's secrets.

    async def _attempt(self, operation: Operation[T], limit: float) -> T:
        async with self._slots, asyncio.timeout(limit):
            return await operation(self._backend)


@functools.cache
def _client(protocol: str, host: str, process: int) -> _Client:
    kind = _KINDS.get(protocol, protocol)
    try:
        system = fsspec.get_filesystem_class(protocol)
        settings = _settings(kind, protocol)
        if host:  # As `fsspec.open` does.
            settings |= system._get_kwargs_from_urls(f"{protocol}://{host}/")
        backend = HttpBackend if kind == "http" else Backend
        return _Client(backend(system(skip_instance_cache=True, **settings)))
    except ImportError as error:
        advice = f"Run: pip install {_PACKAGES[kind]}" if kind in _PACKAGES else str(error)
        raise UsageError(f"Reading {protocol}:// paths needs another package. {advice}") from error
    except FeedlineError:
        raise
    except Exception as error:
        raise StorageError(f"Cannot read {protocol}://{host} paths: {error}") from error


def _settings(kind: str, protocol: str) -> dict[str, Any]:
    """The user's settings for fsspec, over ours."""
    settings = fsspec.config.conf.get(kind, {}) | fsspec.config.conf.get(protocol, {})
    settings["use_listings_cache"] = False  # A cached listing would hide a rewritten file.

    def by_default(group: str, **values: Any) -> None:
        settings[group] = values | (settings.get(group) or {})

    if kind == "s3":
        settings["max_concurrency"] = 1  # Otherwise s3fs asks for a file's size before each read.
        by_default("config_kwargs", max_pool_connections=_IN_FLIGHT, read_timeout=_timeout())
    elif kind in ("gcs", "http"):
        import aiohttp

        session: dict[str, Any] = {
            "timeout": aiohttp.ClientTimeout(sock_read=_timeout()),  # Its own ends at 5 minutes.
            "requote_redirect_url": False,  # A redirect may lead to a signed URL.
            # Without a proxy, aiohttp would search the environment for each request in vain.
            "trust_env": bool({"http", "https"} & urllib.request.getproxies().keys()),
        }
        by_default("session_kwargs" if kind == "gcs" else "client_kwargs", **session)
    return settings


def _timeout() -> float:
    return faults.setting("FEEDLINE_TIMEOUT", 60)


def _may_pass(error: BaseException) -> bool:
    final = FeedlineError | FileNotFoundError | IsADirectoryError
    if isinstance(error, final) or not isinstance(error, Exception):
        return False
    return not 400 <= (status := status_of(error)) < 500 or status in _PASSING


def _pause(state: tenacity.RetryCallState) -> float:
    doubling = tenacity.wait_exponential(faults.FIRST_PAUSE, faults.LONGEST_PAUSE)(state)
    asked = _retry_after(state.outcome and state.outcome.exception())
    return min(asked, _LONGEST_RETRY_AFTER) + doubling * _jitter.uniform(0.5, 1)


def _retry_after(error: Any) -> float:
    """The seconds that the server asks for, as a number or as a date."""
    of_s3 = _s3_response(error).get("ResponseMetadata", {}).get("HTTPHeaders", {})
    text = (getattr(error, "headers", None) or of_s3).get("retry-after", "").strip()
    if text.isdecimal():
        return float(text)
    try:
        return max(0.0, email.utils.parsedate_to_datetime(text).timestamp() - time.time())
    except ValueError:
        return 0.0


def _s3_response(error: BaseException) -> Mapping[str, Any]:
    response = getattr(error.__cause__, "response", None)
    return response if isinstance(response, dict) else {}


def _translate(error: Exception, url: str, attempts: int, limit: float) -> OSError:
    status = status_of(error)
    if status in _MISSING or isinstance(error, FileNotFoundError):
        return MissingError(errno.ENOENT, os.strerror(errno.ENOENT), url)
    if isinstance(error, IsADirectoryError):
        return IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), name_of(url))
    if isinstance(error, TimeoutError):
        fault = f"no full answer within {limit:g} seconds (FEEDLINE_TIMEOUT)"
    else:
        fault = f"{type(error).__name__}: {error}"
    if attempts > 1:
        fault += f". Gave up after {attempts} attempts."
    refused = status == _FORBIDDEN or isinstance(error, PermissionError)
    return (RefusedError if refused else StorageError)(f"{name_of(url)}: {fault}")
