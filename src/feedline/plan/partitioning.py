"""The rules of `shuffle(partitions=)`: what it needs of its source and of the steps around it."""

from collections.abc import Iterable, Iterator
from typing import Any

from feedline import arguments
from feedline.data.source import Stream
from feedline.errors import UsageError
from feedline.io.file_stream import FileStream
from feedline.order.steps import Repeat, Shuffle, Take
from feedline.plan.plan import Plan, Recipe
from feedline.plan.steps import CacheStream, Filter

ENDLESS = "end each epoch after a number of steps, as in .repeat().batch(size).take(steps)"


def shuffle(recipe: Recipe, window: Any, partitions: Any, counts: Any) -> Shuffle:
    """The step for the arguments of `Dataset.shuffle`."""
    window = None if window is None else arguments.whole("window", window)
    if partitions is None:
        if counts is not None:
            raise UsageError("counts= is for dividing files among partitions=. Pass that too.")
        return Shuffle(window)
    partitions = arguments.whole("partitions", partitions)
    if window is None:
        raise UsageError(
            "partitions= needs the number of samples to mix in memory, as in "
            f"shuffle(window=10_000, partitions={partitions})."
        )
    return Shuffle(window, partitions, _as_counts(counts))


def _as_counts(counts: Any) -> tuple[int, ...] | str | None:
    if counts is None or (isinstance(counts, str) and counts == "read"):
        return counts
    if isinstance(counts, str | bytes | dict | set) or not isinstance(counts, Iterable):
        raise UsageError(
            f'counts must be "read", or list the samples in each file, but is {counts!r:.80}.'
        )
    return tuple(arguments.whole("A count", count, least=0) for count in counts)


def require_files(recipe: Recipe, step: Shuffle) -> None:
    """Of a step with partitions, as it is added."""
    base = recipe.base
    whole = (CacheStream, Take) if recipe.stream_reason() else ()
    if earlier := next((each for each in recipe.steps if isinstance(each, whole)), None):
        fix = "Move it after batch()" if isinstance(earlier, Take) else "Leave it out"
        raise UsageError(
            f"{step} cannot follow {earlier} on a stream, since a partition never sees the "
            f"others' samples. {fix}, or leave out partitions=."
        )
    if not isinstance(base, Stream):
        return
    if not isinstance(base, FileStream):
        raise UsageError(
            f"{step} deals out files, but {base.describe()} has none. Leave out partitions=, or "
            "write the samples as shards with write_tfrecords."
        )
    if base.file_count < (step.partitions or 0):
        raise UsageError(
            f"{step} needs a file for each partition, but {base.describe()} has only "
            f"{base.file_count:,}. Lower partitions=, or make more files, as with "
            "`feedline pack --shards`."
        )
    if isinstance(step.counts, tuple) and len(step.counts) != base.file_count:
        raise UsageError(
            f"counts needs a number for each of the {base.file_count:,} files of "
            f"{base.describe()}, but has {len(step.counts):,}."
        )


def require_known_end(plan: Plan) -> None:
    """A rank sees only its own samples, and still has to end its epoch with all the others."""
    for own in _plans(plan) if plan.partitions and plan.is_stream else ():
        repeated = endless = bool(own.mix)
        taken = None
        for step in own.recipe.steps:
            if step is own.batch:
                break
            if isinstance(step, Take):
                taken = step
            elif isinstance(step, Shuffle):
                taken = None
            elif taken and isinstance(step, Repeat | Filter):
                raise UsageError(
                    f"With partitions=, {step} cannot follow {taken}. Move take() to the end."
                )
            if isinstance(step, Repeat):
                repeated, endless = True, step.times is None
        filters = [step for step in own.recipe.steps if isinstance(step, Filter)]
        if filters and not endless:
            fix = "Leave out repeat()'s count, and " if repeated else "Instead, "
            raise UsageError(
                f"With partitions=, a rank cannot know how many samples {filters[0]} leaves to the "
                f"others, so they would make different numbers of steps. {fix}{ENDLESS}."
            )


def _plans(plan: Plan) -> Iterator[Plan]:
    yield plan
    for part in plan.parts:
        yield from _plans(part)


def counts_of(plan: Plan) -> tuple[int, ...]:
    """The samples in each file of a partitioned stream that ends when they do."""
    base, step = plan.base, plan.partitioned
    assert isinstance(base, FileStream) and step
    if isinstance(step.counts, tuple):
        return step.counts
    if step.counts is None and (file := base.uncounted_url()):
        raise UsageError(
            f"{step} cannot give every rank the same number of steps without the number of samples "
            f"in each file, and that of {file} is not known. Either {ENDLESS}, or give shuffle() "
            'the numbers as counts=[...], or counts="read" to download all files once for that.'
        )
    return base.counts()
