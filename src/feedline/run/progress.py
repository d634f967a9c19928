"""Progress bars, for the commands and for `loader(progress=True)`."""

import atexit
import time
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_REDRAW_SECONDS = 0.1


def display(*more: TextColumn, **options: Any) -> Progress:
    """A task's description is shown as it is, never read as markup."""
    title = TextColumn("{task.description}", markup=False)
    remaining = TimeRemainingColumn(elapsed_when_finished=True)
    return Progress(title, BarColumn(), MofNCompleteColumn(), *more, remaining, **options)


class Bar:
    """Drawn by the caller's thread, so that it adds no thread of its own."""

    def __init__(self, title: str, step: int, steps: int | None) -> None:
        self._progress = display(
            TextColumn("{task.fields[rate]:,.0f} samples/s"),
            console=Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
        )
        self._task = self._progress.add_task(title, total=steps, completed=step, rate=0)
        self._start = self._drawn = time.perf_counter()
        self._samples = 0
        self._progress.start()
        atexit.register(self.close)  # It hides the cursor.

    def update(self, step: int, samples: int) -> None:
        now = time.perf_counter()
        self._samples += samples
        self._progress.update(self._task, completed=step, rate=self._samples / (now - self._start))
        if now - self._drawn > _REDRAW_SECONDS:
            self._drawn = now
            self._progress.refresh()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._progress.stop()
