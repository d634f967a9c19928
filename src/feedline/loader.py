"""The loader: runs a dataset on threads, epoch after epoch."""

import os
import sys
import weakref
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, Self

from feedline import arguments
from feedline.converters.base import converter
from feedline.data.source import Stream
from feedline.errors import SampleError, UsageError, warn
from feedline.images.codecs import SeekCache, SeekIndex
from feedline.images.seek_folder import SeekFolder
from feedline.order import state
from feedline.order.opening import Opening
from feedline.plan import advice
from feedline.plan.plan import Plan, Recipe
from feedline.run import launchers, machine, trainers
from feedline.run.epoch import Epoch
from feedline.run.executor import Run, Workers
from feedline.run.failures import Failures
from feedline.run.job import Job
from feedline.run.options import Options
from feedline.run.schedule import (
    Schedule,
    count_steps,
    require_equal_steps,
    require_length,
    require_whole_partitions,
)
from feedline.run.stats import Recorder, Stats
from feedline.run.unpacking import refuse_unpacking


class Loader:
    """Delivers a dataset's batches. Each `iter` starts the next epoch. See `Dataset.loader`.

    Threads start on first use, and stop on `close()`, on leaving a `with` block, or when the
    loader is dropped. So do worker processes, which start at once. Use a loader from one thread
    at a time.

    Example:
        >>> with dataset.loader(seed=0) as loader:
        ...     for epoch in range(10):
        ...         for batch in loader:
        ...             step(batch["image"], batch["label"])
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if not args or not isinstance(args[0], Recipe):
            raise UsageError("A dataset makes its loader: dataset.shuffle().batch(64).loader().")
        return super().__new__(cls)

    def __init__(
        self,
        recipe: Recipe,
        options: Options,
        epochs: dict[tuple[int, int], int] | None = None,
        unpickled: bool = False,
    ) -> None:
        self._plan = Plan(recipe)
        options.check(self._plan)
        self._options = options
        self._failures = Failures(options.max_errors)
        self._converter = converter(options.framework, options.device)
        self._epochs, self._follows = epochs, epochs is not None
        """The dataset's next epoch for each shard, and whether this loader is to start there."""
        self._upcoming = (0, 0)
        """The epoch and step at which the next `iter` starts."""
        self._received = (0, 0)
        """The epoch and step after the last one that the caller got."""
        self._opening: list[str] = []
        """A digest of each of the first samples that a generator gave in that epoch."""
        self._fingerprints: dict[str, str] = {}
        self._announced = self._loaded = False
        self._advised = 1
        """The number of ranks for which the traffic has been judged."""
        self._reset()
        self._schedule()
        if self._process_count() and not unpickled:
            self._start()

    def _reset(self) -> None:
        """Sets up what belongs to one process."""
        self._pid = os.getpid()
        self._workers: Workers | None = None
        self._current: weakref.ref[Epoch] | None = None
        self._recorder = Recorder()
        given, folder = self._options.seek_cache, self._options.seek_folder
        own = machine.default_seek_budget() if given == "auto" else int(given)
        self._seek: SeekIndex | None = SeekCache(own) if own else None
        self._seek_folder: SeekFolder | None = None
        if own and folder:
            shared = machine.default_seek_budget(shared=True) if given == "auto" else own
            self._seek_folder = SeekFolder(folder, shared, own)
            self._seek = self._seek_folder.index

    def __reduce__(self) -> tuple:
        self._catch_up()
        place = {
            "_upcoming": self._upcoming,
            "_received": self._received,
            "_follows": self._follows,
            "_opening": self._opening,
        }
        return type(self), (self._plan.recipe, self._options, self._epochs, True), place

    def __iter__(self) -> Epoch:
        if self._options.fields is None or self._options.names is not None:
            refuse_unpacking(sys._getframe().f_back)
        if self._pid != os.getpid():
            self._reset()
        options, plan, schedule = self._options, self._plan, self._schedule()
        require_whole_partitions(plan, schedule)
        if self._follows and plan.recipe.is_random() and trainers.is_data_loader_worker():
            trainers.refuse_data_loader()  # Its count of epochs ends with its process.
        if options.shard == "auto" and schedule.world > 1:
            trainers.refuse_model_parallel()
        self._catch_up()
        unused = self._running()
        if self._announced and unused and unused.untouched and self._received[1] == 0:
            self._upcoming = self._received  # Lightning may `iter` twice for one epoch.
        self._interrupt("a later iter(loader) has started the next epoch")
        if self._workers and self._workers.processes:
            self._workers.processes.refresh()
        if self._seek_folder:
            self._seek_folder.begin_epoch()
        workers = self._workers or self._start()
        epoch, step = self._received = self._upcoming
        self._upcoming = (epoch + 1, 0)
        self._follows = False
        if self._epochs is not None:
            shard = schedule.rank, schedule.world
            self._epochs[shard] = max(self._epochs.get(shard, 0), epoch + 1)
        steps = count_steps(plan, schedule)
        fields = None if options.fields is None else tuple(options.fields)
        job = Job(plan, schedule, int(options.seed), epoch, options.on_error, fields)
        job.converter, job.seek, job.recorder = self._converter, self._seek, self._recorder
        job.processes = workers.processes
        if isinstance(plan.base, Stream) and not plan.base.repeatable:
            self._opening = self._opening.copy() if step else []
            job.opening = Opening(self._opening)
        run = Run(job, workers, options.prefetch, step)
        current = Epoch(self, job, run, step, steps)
        self._current = weakref.ref(current)
        return current

    def __len__(self) -> int:
        """The steps in an epoch on this rank."""
        return require_length(self._plan, self._schedule())

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<feedline.Loader at epoch {self.epoch} of {self._plan.recipe}>"

    def close(self) -> None:
        """Stops the threads and processes, and frees the buffers. Iterating again starts new ones.

        Example:
            >>> loader.close()
        """
        if current := self._running():
            current.end(UsageError("The loader was closed in the middle of this epoch."))
        if self._workers:
            self._close()
            self._workers = None
            if self._seek_folder:
                self._seek_folder.sync(close=True)

    @property
    def epoch(self) -> int:
        """The epoch that is running, or else the one that the next `iter` starts. From 0.

        Example:
            >>> print(f"epoch {loader.epoch}")
        """
        self._catch_up()
        current = self._running()
        return current.number if current else self._upcoming[0]

    def set_epoch(self, epoch: int) -> None:
        """Makes the next `iter` run this epoch. A place in it that was just loaded is kept.

        Example:
            >>> loader.set_epoch(3)
        """
        epoch = arguments.whole("epoch", epoch, least=0)
        self._follows = False
        if epoch != self._upcoming[0]:
            self._upcoming = (epoch, 0)
        if not self._running():
            self._received = self._upcoming

    @property
    def batch_sampler(self) -> Any:
        """Only for Lightning, which names each epoch by `batch_sampler.sampler.set_epoch`.

        Internal: see docs/training.md.
        """
        return SimpleNamespace(sampler=SimpleNamespace(set_epoch=self._announce))

    def _announce(self, epoch: int) -> None:
        """Lightning names its epoch only after its `iter`. A loaded state outranks that, unless
        Lightning has left the state's epoch early."""
        loop, first, self._announced = trainers.lightning_loop(), not self._announced, True
        trainers.load_late(loop)
        epoch = 0 if trainers.overfits(loop) else epoch
        current, (number, step) = self._running(), self._received
        wrong = epoch > number and step > 0 if self._loaded else epoch != number
        if wrong and current and current.untouched:
            current.end(None)
            self.set_epoch(epoch)
            current.successor = iter(self)
        elif wrong and current and first and not self._loaded:  # It has read a batch ahead.
            self.set_epoch(epoch)
            trainers.fetch_again(loop)
        if trainers.overfits(loop):
            self.set_epoch(0)

    @property
    def errors(self) -> list[SampleError]:
        """The distinct failures so far, in the order that they were met.

        Example:
            >>> bad_files = [error.key for error in loader.errors]
        """
        return list(self._failures.distinct.values())

    def stats(self) -> Stats:
        """The rate, the time per stage, the time that the caller waited, and the bottleneck.

        Example:
            >>> print(loader.stats())
        """
        errors = len(self._failures.distinct)
        threads, processes = self._thread_count(), self._process_count()
        functions = {stage.name for stage in self._plan.functions()}
        return self._recorder.stats(threads, self._seek, errors, processes, functions)

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch that the caller received, as a small JSON-safe dict.

        It is the same on every rank.

        Example:
            >>> checkpoint["loader"] = loader.state_dict()
        """
        self._catch_up()
        saved = state.save(self._identity(), *self._received)
        # Only as many as have surely been read, so that the state does not depend on timing.
        if opening := self._opening[: saved["step"] * saved["global_batch"]]:
            saved["opening"] = " ".join(opening)
        if self._announced and saved["step"] and count_steps(self._plan, self._schedule()) is None:
            warn(f"This checkpoint will not resume: {state.READ_AHEAD}")
            saved["read_ahead"] = True
        return saved

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next `iter` go on from a saved place. One from other data is refused.

        Example:
            >>> loader.load_state_dict(checkpoint["loader"])
        """
        epoch, step = state.load(self._identity(), state_dict, self._plan.base.hint)
        steps = count_steps(self._plan, self._schedule())
        self._interrupt("load_state_dict() has moved the loader")
        self._loaded, self._follows = True, False
        self._opening = str(state_dict.get("opening", "")).split()
        finished = step > 0 and steps is not None and step >= steps
        self._received = self._upcoming = (epoch + 1, 0) if finished else (epoch, step)

    def _catch_up(self) -> None:
        """Until it has a place of its own, a loader is at its dataset's next epoch."""
        if self._follows and self._epochs:
            schedule = self._schedule()
            self._upcoming = self._received = (
                self._epochs.get((schedule.rank, schedule.world), 0),
                0,
            )

    def _identity(self) -> dict[str, Any]:
        if not self._fingerprints:
            plan = self._plan
            self._fingerprints = {
                "data": plan.base.fingerprint(),
                "content": plan.base.content(),
                "order": plan.order_fingerprint(),
            } | ({"access": access} if (access := plan.access()) else {})
        stride = self._schedule().stride
        return self._fingerprints | {"seed": int(self._options.seed), "global_batch": stride}

    def _schedule(self) -> Schedule:
        """Not kept, since some trainers start their ranks after the loader is made."""
        shard, placed = self._options.shard, self._converter.shard
        if shard is None or shard == "auto":
            rank, world = placed or launchers.launcher_shard()
        else:
            rank, world = shard
        if placed and world > placed[1]:
            raise UsageError(
                f"The sharding in device= divides a batch among {placed[1]} group(s) of processes, "
                f'so shard={shard} would give replicas different data. Use shard="auto".'
            )
        if shard is None and world > 1:
            raise UsageError(
                f"This process is one of {world} ranks, and each would get the same batches. Use "
                'loader(shard="auto") to divide the data, or loader(shard=(0, 1)) to give this '
                "rank all of it."
            )
        schedule = Schedule.of(self._plan, (int(rank), int(world)))
        if shard != "auto" or world > 1:  # Otherwise the other ranks may be still to come.
            require_whole_partitions(self._plan, schedule)
        require_equal_steps(self._plan, schedule, self._options.on_error)
        if world != self._advised and (remark := advice.on_sharding(self._plan, world)):
            warn(remark)
        self._advised = world
        return schedule

    def _start(self) -> Workers:
        base, count, processes = self._plan.base, self._thread_count(), self._process_count()
        # Threads that wait for a network or for a process use no core.
        if base.remote and not (isinstance(base, Stream) and base.holds_images):
            count = 2 * count + 2
        workers = Workers(count + processes, self._converter, self._options.prefetch)
        self._close = weakref.finalize(self, workers.close)
        if processes:
            from feedline.run.processes.pool import Processes

            try:
                workers.processes = Processes(processes, self._plan.functions())
            except BaseException:
                self._close()
                raise
        self._workers = workers
        return workers

    def _process_count(self) -> int:
        return int(self._options.processes) if self._plan.functions() else 0

    def _thread_count(self) -> int:
        return int(self._options.threads or machine.default_threads())

    def _running(self) -> Epoch | None:
        current = self._current() if self._current else None
        return current if current is not None and current.running else None

    def _interrupt(self, why: str) -> None:
        if current := self._running():
            current.end(UsageError(f"This iterator is over: {why}. A loader has one at a time."))
        if self._workers:
            self._workers.stop_epoch()
