"""A loader's worker processes. A thread takes a free one, sends it rows, and waits for them."""

import os
import signal
import socket
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from queue import Empty, SimpleQueue
from typing import Any

from loky.backend import spawn
from loky.backend.popen_loky_posix import Popen
from loky.backend.process import LokyProcess

from feedline.data import buffers
from feedline.errors import FeedlineError, UsageError
from feedline.plan.context import Cancelled, Context
from feedline.plan.function_stage import FunctionStage
from feedline.run.processes import messages
from feedline.run.processes.shipping import Shipment
from feedline.run.processes.worker import serve

_POLL_SECONDS = 0.1
_STUCK_SECONDS = 5.0  # How long a worker may go on with samples of an epoch that is over.
_REAPING_SECONDS = 0.8
_THREAD_COUNTS = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "BLIS_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "RAYON_NUM_THREADS"),
    *("OPENCV_FOR_THREADS_NUM", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"),
)
_ENVIRONMENT = dict.fromkeys(_THREAD_COUNTS, "1") | {
    # Or the order of a set of strings would differ from one worker to the next.
    "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0"),
    # By default glibc gives an image's memory back to the system, and faults it in for the next.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
}


class Processes:
    """They start at once, in the background, so that their imports overlap the caller's set-up."""

    def __init__(self, count: int, stages: Sequence[FunctionStage]) -> None:
        self._stages = stages
        self._shipment = Shipment(stages)
        self._closed = False
        self._free: SimpleQueue[_Process] = SimpleQueue()
        self._all: list[_Process] = []
        try:
            self._all += (_Process(self._shipment, self._free) for _ in range(count))
        except BaseException:  # Ctrl-C, or no more threads or files.
            self.close()
            raise

    def refresh(self) -> None:
        """Has the code sent again if it has changed, as by a dataset's `set_epoch`."""
        if (shipment := Shipment(self._stages)).digest != self._shipment.digest:
            self._shipment = shipment

    def run(
        self, stage: FunctionStage, method: str, arguments: tuple, keys: Any, context: Context
    ) -> Any:
        """That method of the stage, on the samples with these keys."""
        where = keys[0] if len(keys) == 1 else f"{keys[0]} or one of the {len(keys) - 1} after it"
        try:
            call = "run", self._stages.index(stage), method, arguments
            request = messages.Pickler().message(call)
        except Exception as error:
            raise UsageError(
                f"With processes=, what {stage.name} gets is sent between processes, but {where} "
                f"cannot be pickled: {error}."
            ) from error
        process = self._take(context)
        try:
            with context.idling():
                process.load(self._shipment, context.stop)
            reply = process.ask(context.stop, request)
        except (Cancelled, MemoryError):  # It was killed in the middle of this task.
            self._replace(process)
            raise
        except (EOFError, OSError) as error:
            context.check()
            raise FeedlineError(process.obituary(f"{stage.name} on {where}")) from error
        finally:
            if process in self._all:
                self._free.put(process)
        buffers.charge(sum(map(len, reply)))
        return _result(reply)

    def close(self) -> None:
        self._closed = True
        for process in self._all:
            process.kill()
        deadline = time.monotonic() + _REAPING_SECONDS
        for process in self._all:
            process.join(deadline - time.monotonic())

    def _take(self, context: Context) -> "_Process":
        with context.idling():
            while True:
                context.check()
                with suppress(Empty):
                    return self._free.get(timeout=_POLL_SECONDS)

    def _replace(self, process: "_Process") -> None:
        new = self._all[self._all.index(process)] = _Process(self._shipment, self._free)
        if self._closed:  # Only now, since `close` takes no lock.
            new.kill()


class _Process:
    """A worker, and the thread that starts it and awaits its end. Linux kills the worker as soon
    as that thread is gone."""

    def __init__(self, shipment: Shipment, free: "SimpleQueue[_Process]") -> None:
        self._channel, theirs = socket.socketpair()
        weakref.finalize(self, self._channel.close).atexit = False
        self._channel.setblocking(True)  # Whatever `socket.setdefaulttimeout` says.
        self._popen: Any = None
        self._failure: Exception | None = None
        self._killed = False
        self._loaded = b""
        self._keeper = threading.Thread(
            target=self._keep, args=(theirs, shipment, free), name="feedline-process", daemon=True
        )
        self._keeper.start()

    def load(self, shipment: Shipment, stop: threading.Event) -> None:
        if self._loaded == shipment.digest:
            return
        self._loaded = b""
        request = messages.Pickler().message(("load", shipment.folder, shipment.path))
        reply = self.ask(stop, request, shipment.message)
        try:
            _result(reply)
        except Exception as error:
            raise UsageError(
                f"With processes=, a worker could not unpickle your code: {error!r}. It imports "
                "modules afresh, so each has to be in a file that it can find."
            ) from error
        self._loaded = shipment.digest

    def ask(self, stop: threading.Event, *requests: messages.Message) -> messages.Message:
        try:
            for request in requests:
                messages.send(self._channel, request)
            overdue = 0.0
            while not wait([self._channel], _POLL_SECONDS):
                overdue += _POLL_SECONDS * stop.is_set()
                if overdue > _STUCK_SECONDS:
                    raise Cancelled
            return messages.receive(self._channel)
        except (EOFError, ConnectionError):
            self.join(_REAPING_SECONDS)  # So that its own exit code is known.
            self.kill()
            raise
        except BaseException:  # What is left of this exchange must not pass for the next.
            self.kill()
            raise

    def kill(self) -> None:
        self._killed = True
        if self._popen and self._popen.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._popen.pid, signal.SIGKILL)

    def join(self, seconds: float) -> None:
        if self._keeper is not threading.current_thread():  # The garbage collector may run there.
            self._keeper.join(max(0, seconds))

    def obituary(self, task: str) -> str:
        if not self._popen:
            return f"A worker process could not start: {self._failure!r}."
        code, advice = (
            self._popen.returncode,
            "With processes=0, the code runs in your own process.",
        )
        if code is None or code >= 0:
            fate = "ended" if code is None else f"exited with status {code}"
        else:
            fate = f"was killed by signal {-code} ({signal.strsignal(-code)})"
        if code == -signal.SIGKILL:
            advice = "The system does that when memory runs out, and fewer processes= need less."
        return f"Worker process {self._popen.pid} {fate} before it had finished {task}. {advice}"

    def _keep(self, theirs: socket.socket, shipment: Shipment, free: SimpleQueue) -> None:
        try:
            with theirs:
                self._popen = _start(theirs)
            if self._killed:
                self.kill()
            self.load(shipment, threading.Event())
        except Exception as error:  # Whoever takes this worker meets the error again.
            self._failure = error
        del shipment
        free.put(self)
        if self._popen:
            self._popen.wait()
        with suppress(OSError):  # Its own children may hold the other end open.
            self._channel.shutdown(socket.SHUT_RDWR)


def _start(channel: socket.socket) -> Any:
    """`Process.start` would list the worker with `multiprocessing`, which then ends it, or waits
    for it, when any forked child exits."""
    spawn.get_preparation_data("", False)  # The first call starts helpers, and unblocks signals.
    # Inherited, this keeps Ctrl-C from the worker until it can ignore it.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    arguments = channel, os.getpid()
    return Popen(LokyProcess(target=serve, args=arguments, name="feedline", env=_ENVIRONMENT))


def _result(reply: messages.Message) -> Any:
    result, error = messages.load(reply)
    if error is not None:
        raise error
    return result
