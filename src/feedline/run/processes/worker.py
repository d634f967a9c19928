"""A worker process: it answers one request at a time, until its loader ends it."""

import ctypes
import gc
import importlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from feedline.errors import UsageError
from feedline.order import randomness
from feedline.plan.context import Context
from feedline.plan.function_stage import FunctionStage
from feedline.run.processes import messages, seeding

_PR_SET_PDEATHSIG = 1
_WATCH_SECONDS = 0.2


def serve(channel: socket.socket, parent: int) -> None:
    # Ctrl-C reaches every process of a terminal, but what it means is up to the parent.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _end_with(parent)
    channel.setblocking(True)
    worker = _Worker(channel)
    with suppress(EOFError, ConnectionError):
        while True:
            messages.send(channel, worker.answer(messages.receive(channel)))


class _Worker:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._stages: Sequence[FunctionStage] = ()
        self._classes: dict[int, int] = {}
        self._seeder = seeding.Seeder()
        sys.meta_path.insert(0, _ImportHook(self._seeder.imported))

    def answer(self, request: messages.Message) -> messages.Message:
        """A pair of a result and an error."""
        try:
            name, *arguments = messages.load(request)
            result = getattr(self, name)(*arguments)
            try:
                return messages.ReplyPickler(self._classes).message((result, None))
            except Exception as error:
                raise UsageError(
                    f"With processes=, what {self._stages[arguments[0]].name} returns is sent "
                    f"between processes, but it cannot be pickled: {error}."
                ) from error
        except BaseException as error:
            return messages.ReplyPickler(self._classes).message((None, error))
        finally:
            with suppress(OSError, ValueError):
                sys.stdout.flush()  # A worker ends by being killed.

    def load(self, folder: str, path: list[str]) -> None:
        """The code comes in a message of its own, since its modules are found by these."""
        self._stages = ()
        message = messages.receive(self._channel)
        os.chdir(folder)
        sys.path[:] = path
        gc.unfreeze()
        gc.collect()
        gc.disable()  # It would take a fifth of the time of importing PyTorch, and find nothing.
        try:
            code = messages.load(message)
        finally:
            gc.freeze()
            gc.enable()
        for module, name, value in code.settings:
            setattr(importlib.import_module(module), name, value)
        self._stages = code.stages
        self._classes = {id(kind): identity for identity, kind in code.classes}
        self._seeder.hold(code.generators)

    def run(self, number: int, method: str, arguments: tuple) -> Any:
        def seed(draw: int) -> None:
            self._seeder.seed(int(randomness.key(draw, randomness.Purpose.OPS, number)[0]))

        return getattr(self._stages[number], method)(*arguments, Context("", seed=seed))


class _ImportHook:
    """Reports each of `seeding.LIBRARIES` as soon as it has been imported."""

    def __init__(self, report: Callable[[ModuleType], None]) -> None:
        self._report = report

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in seeding.LIBRARIES:
            return None
        finders = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path) for finder in finders)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_report(module: ModuleType) -> None:
                execute(module)
                self._report(module)

            spec.loader.exec_module = execute_and_report  # type: ignore[method-assign]
        return spec


def _end_with(parent: int) -> None:
    """On Linux the kernel does it, even while a function holds the GIL."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
