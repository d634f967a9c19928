"""The caller's side of one epoch: it takes the steps in order, and judges their failures."""

import os
import sys
import time
from collections.abc import Callable, Collection
from typing import Any, Protocol, Self

from feedline.data.chunk import drop_frames, other_fields
from feedline.errors import FeedlineError, SampleError, UsageError
from feedline.images.seek_folder import SeekFolder
from feedline.order.steps import Take
from feedline.plan.context import Cancelled
from feedline.run.batches import Outcome
from feedline.run.executor import Run
from feedline.run.failures import Failures, Tally
from feedline.run.job import Job
from feedline.run.options import Options

_INTERRUPTED = (
    "This epoch was interrupted at a point from which it cannot go on. Call iter(loader) for the "
    "next epoch, or loader.load_state_dict(loader.state_dict()) before that to finish this one."
)


class Owner(Protocol):
    """What an epoch needs of its loader."""

    _options: Options
    _failures: Failures
    _received: tuple[int, int]
    _seek_folder: SeekFolder | None

    @property
    def errors(self) -> list[SampleError]: ...

    def close(self) -> None: ...


class Epoch:
    """The iterator of one epoch. Once it has raised an error, it raises that error again."""

    def __init__(self, loader: Owner, job: Job, run: Run, step: int, steps: int | None) -> None:
        self._loader, self._job, self._run = loader, job, run
        self.number = job.epoch
        self.running = self.untouched = True
        self.successor: Epoch | None = None
        """Stands in for this iterator, which was started at the wrong epoch."""
        self._step = step
        self._first: tuple[str, Collection[str]] = ("", ())
        """The key and the fields of the first good sample."""
        self._tally = Tally(loader._options.max_errors, job.plan)
        self._from_start = step == 0
        self._error: BaseException | None = None
        self._pid = os.getpid()
        self._clock = time.perf_counter()
        self._bar: Any = None
        if loader._options.progress:
            from feedline.run.progress import Bar

            self._bar = Bar(f"Epoch {self.number}", step, steps)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if self.successor:
            return next(self.successor)
        self.untouched = False
        if self._pid != os.getpid():
            raise UsageError(
                "This epoch was started before the process forked, and its threads stayed in the "
                "parent. Call iter(loader) again in the child."
            )
        try:
            return self._next()
        except BaseException as error:  # Ctrl-C, say, between taking a batch and returning it.
            if self.running and not self._run.waiting:
                self.end(error if isinstance(error, Exception) else FeedlineError(_INTERRUPTED))
            raise

    def _next(self) -> Any:
        recorder, asked = self._job.recorder, time.perf_counter()
        while self.running:
            outcome = self._run.next()
            if folder := self._loader._seek_folder:
                folder.step(last=outcome is None or outcome.last)
            if outcome is None:
                self._loader._received = (self.number + 1, 0)
                self.end(self._emptiness())
                break
            if outcome.failures:
                self._count(outcome)
            if outcome.samples and outcome.columns != self._first[1]:
                self._require_fields(outcome)
            if outcome.error:
                cancelled = isinstance(outcome.error, Cancelled)
                self.end(FeedlineError("The loader was closed.") if cancelled else outcome.error)
                if not cancelled:  # The traceback will hold the loader, so it is not dropped soon.
                    self._loader.close()
                break
            self._step += 1
            place = (self.number + 1, 0) if outcome.last else (self.number, self._step)
            if outcome.value is not None:
                value = self._job.converter.deliver(outcome.value)
                self._loader._received = place
                now = time.perf_counter()
                recorder.samples += outcome.samples
                recorder.batches += 1
                recorder.waited += now - asked
                recorder.seconds += now - self._clock
                self._clock = now
                if self._bar:
                    self._bar.update(self._step, outcome.samples)
                if (fields := self._job.fields) is None:
                    return value
                values, names = map(value.__getitem__, fields), self._loader._options.names
                return tuple(values) if names is None else dict(zip(names, values, strict=True))
        raise self._error or StopIteration

    def end(self, error: BaseException | None) -> None:
        self.running, self._error = False, error
        if self._pid == os.getpid():
            self._run.cancel()
            if self._bar:
                self._bar.close()

    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        # By then the exit handlers have stopped the threads, and modules may have lost their names.
        if self.running and not exiting():
            self.end(None)

    def _emptiness(self) -> FeedlineError | None:
        """The error for a whole epoch that has given nothing to train on."""
        job, plan = self._job, self._job.plan
        if self._first[1] or not self._from_start or self._loader._options.may_be_empty:
            return None
        if self._tally.count and job.schedule.world == 1:  # One rank's share says too little.
            latest = self._loader.errors[-1]
            reason = f"{latest.reason} Every sample of this epoch was bad. See loader.errors."
            return SampleError(latest.key, reason, latest.__cause__)
        if self._step or not plan.batch or Take(0) in plan.recipe.steps:
            return None
        why, stride = "there are no samples", job.schedule.stride
        if job.schedule.drop:
            why = f'last="drop" leaves out what does not fill a batch of {stride:,}'
        return UsageError(f"This epoch has no batch: {why} in {plan.recipe}.")

    def _require_fields(self, outcome: Outcome) -> None:
        own = outcome.keys[0], outcome.columns
        if self._first[1]:
            outcome.error = outcome.error or other_fields(*self._first, *own)
        self._first = own

    def _count(self, outcome: Outcome) -> None:
        job = self._job
        self._loader._failures.remember(outcome.failures + outcome.rejected)
        if job.on_error == "raise":
            return
        seen = (self._step + 1) * job.schedule.stride
        outcome.error = self._tally.excess(outcome.failures, seen) or outcome.error
        if not outcome.error:
            for error in outcome.failures + outcome.rejected:
                drop_frames(error)
