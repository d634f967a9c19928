"""Which positions of the global order each step of each rank takes."""

from dataclasses import dataclass

import numpy as np

from feedline.data.source import Stream
from feedline.errors import NotIndexedError, UsageError
from feedline.order.grouping import Grouped
from feedline.order.partitions import Partitions
from feedline.order.permutation import Order
from feedline.order.steps import Take
from feedline.plan import partitioning
from feedline.plan.plan import Plan


@dataclass(frozen=True)
class Schedule:
    """Step `s` covers positions from `s * stride`, and rank `r` takes the `r`-th `size` of them."""

    size: int
    rank: int
    world: int
    drop: bool
    partitions: Partitions | None = None

    @classmethod
    def of(cls, plan: Plan, shard: tuple[int, int]) -> "Schedule":
        batch = plan.batch
        size, partitions = batch.size if batch else 1, None
        drop = bool(batch and batch.last == "drop")
        if count := plan.partitions:
            partitions = Partitions(count, max(1, size * shard[1] // count))
        return cls(size, *shard, drop, partitions)

    @property
    def stride(self) -> int:
        return self.size * self.world

    def steps(self, samples: int) -> int:
        return samples // self.stride if self.drop else -(-samples // self.stride)

    def share(self, samples: int) -> int:
        """How many `offsets` there are."""
        steps, rest = divmod(samples, self.stride)
        return steps * self.size + min(self.size, max(0, rest - self.rank * self.size))

    def offsets(self, samples: int) -> np.ndarray:
        """This rank's share of `samples` positions that start at a step."""
        if self.world == 1:
            return np.arange(samples)
        starts = np.arange(self.rank * self.size, samples, self.stride)
        offsets = (starts[:, None] + np.arange(self.size)).ravel()
        return offsets[offsets < samples]


def order_of(plan: Plan, schedule: Schedule) -> Order | Grouped:
    """Of a plan whose base is a table."""
    assert plan.order
    if plan.batch and plan.batch.grouping:
        return Grouped(plan.order, plan.batch.grouping, schedule.stride, schedule.drop)
    return plan.order


def count_samples(plan: Plan, schedule: Schedule) -> int | None:
    """The positions in an epoch, or `None` if it has no end or only reading it would tell."""
    if not plan.is_stream:
        return order_of(plan, schedule).length
    if not plan.partitions:
        return None
    partitioning.require_known_end(plan)
    limits = [step.count for step in plan.flow if isinstance(step, Take)]
    if plan.repetitions:
        limits.append(plan.repetitions * sum(partitioning.counts_of(plan)))
    return min(limits, default=None)


def count_steps(plan: Plan, schedule: Schedule) -> int | None:
    """The steps in an epoch, or `None` where `count_samples` is and `take` does not settle it."""
    if (length := count_samples(plan, schedule)) is None:
        return plan.most_steps if plan.is_endless() else None
    steps = schedule.steps(length)
    return steps if plan.most_steps is None else min(steps, plan.most_steps)


def require_length(plan: Plan, schedule: Schedule) -> int:
    steps = count_steps(plan, schedule)
    if steps is not None:
        return steps
    if (reason := plan.recipe.stream_reason()) and not plan.partitions:
        raise NotIndexedError(f"This dataset has no length or index: {reason}.")
    cause = "mix()" if plan.mix else "repeat()"
    raise NotIndexedError(f"This dataset has no length: {cause} never ends. Add take(n).")


def require_whole_partitions(plan: Plan, schedule: Schedule) -> None:
    """Each belongs to one rank, and fills as much of a global batch as any other."""
    if not (count := plan.partitions):
        return
    if count % schedule.world:
        raise UsageError(
            f"partitions={count} cannot be divided among {schedule.world} ranks. Make it a "
            "multiple of each number of ranks that you will use, such as "
            f"partitions={-(-count // schedule.world) * schedule.world}."
        )
    if plan.batch and schedule.size % (own := count // schedule.world):
        raise UsageError(
            f"With partitions={count} on {schedule.world} rank(s), {own} partitions fill equal "
            f"parts of each batch, but its size is {schedule.size}. Use a multiple of {own}, such "
            f"as batch({-(-schedule.size // own) * own}), or fewer partitions."
        )


def require_equal_steps(plan: Plan, schedule: Schedule, on_error: str) -> None:
    """A rank that ends early leaves the others waiting for it for ever."""
    if plan.partitions and plan.is_stream:  # On one rank too, where a program is tried out.
        count_samples(plan, schedule)
    if schedule.world == 1:
        return
    ranks = f"{schedule.world} ranks"
    if isinstance(plan.base, Stream) and not plan.base.repeatable:
        raise UsageError(
            f"Each of the {ranks} runs {plan.base.describe()} and keeps its share, so if that "
            "shuffles or draws at random, samples are repeated and dropped. If it gives the same "
            "samples in the same order on every rank, pass repeatable=True to from_iterable."
        )
    if plan.batch is None and on_error == "skip":
        raise UsageError(
            f'on_error="skip" without batch() would give the {ranks} different step counts. '
            'Add batch(), or use on_error="replace".'
        )
    if plan.batch and plan.batch.grouping:
        order_of(plan, schedule)  # It refuses a global batch of more classes than there are.
    if plan.batch and plan.batch.last != "keep":
        return
    fix = 'Use batch(size, last="drop") for training, or last="pad" for evaluation.'
    if plan.batch and (grouping := plan.batch.grouping):
        rests = grouping.pools.counts % schedule.stride
        if (
            not grouping.per_class
            and ((rests > 0) & (rests <= schedule.stride - schedule.size)).any()
        ):
            raise UsageError(f"A short batch of by= would leave some of the {ranks} empty. {fix}")
        return
    if plan.is_endless():
        return
    if (length := count_samples(plan, schedule)) is None:
        raise UsageError(f"A stream could give the {ranks} different step counts. {fix}")
    whole, rest = divmod(length, schedule.stride)
    reached = plan.most_steps is None or plan.most_steps > whole
    if reached and 0 < rest <= schedule.stride - schedule.size:
        raise UsageError(
            f"{length:,} samples in batches of {schedule.size} would give the {ranks} "
            f"different step counts. {fix}"
        )
