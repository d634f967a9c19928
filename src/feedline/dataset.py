"""The dataset: an immutable description of where samples come from and what happens to them."""

import contextlib
import html
import math
import operator
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from feedline import arguments, optional
from feedline.data.chunk import Sample
from feedline.data.source import Indexed, Stream
from feedline.errors import FeedlineError, NotIndexedError, UsageError
from feedline.loader import Loader
from feedline.ops.base import Op
from feedline.order.split import split
from feedline.order.steps import Draw, Repeat, Shuffle, Take
from feedline.plan import advice, rules, tables
from feedline.plan.plan import Plan, Recipe
from feedline.plan.steps import Batch, CacheStream, Filter, Step
from feedline.run.executor import run_step
from feedline.run.job import Job
from feedline.run.options import Options, Shard
from feedline.run.schedule import Schedule, require_length

if TYPE_CHECKING:
    from PIL.Image import Image

# For looking at a dataset: never sharded, and without advice that is meant for training.
_PLAIN = Options(0, None, 2, "raise", 0.01, (0, 1), None, "numpy", None, 0, False)


class Dataset:
    """An immutable description of samples, their order and their transforms.

    Sources such as `image_folder` make one, and each method returns a new one. `select`, `concat`,
    `zip`, `split` and `cache` come before `shuffle`, `shuffle` before `repeat`, and only `map` and
    `take` follow `batch`. `len(ds)`, `ds[i]` and `iter(ds)` give epoch 0 of seed 0.

    Example:
        >>> train = fl.image_folder("photos").shuffle().map(fl.Decode(), fl.Resize(224)).batch(64)
    """

    def __init__(self, source: Indexed | Stream | Recipe) -> None:
        if isinstance(source, Indexed | Stream):
            with contextlib.suppress(FileNotFoundError):  # The current folder may be gone.
                source.folder = os.getcwd()
        if isinstance(source, Indexed):
            source = Recipe(tables.Read(source))
        elif isinstance(source, Stream):
            source = Recipe(source)
        elif not isinstance(source, Recipe):
            raise UsageError("Start a dataset from a source, such as image_folder or from_arrays.")
        self._recipe: Recipe = source
        self._iterated = False

    @property
    def classes(self) -> list[str] | None:
        """The class names, by label number, if the source has any.

        Example:
            >>> name = photos.classes[label]
        """
        classes = self._recipe.base.classes
        return None if classes is None else list(classes)

    def _then(self, *steps: Step) -> "Dataset":
        recipe = self._recipe
        for step in steps:
            rules.require_allowed(recipe, step)
            if remark := advice.on_step(recipe.steps, step):
                warnings.warn(remark, stacklevel=3)
            recipe = Recipe(recipe.base, (*recipe.steps, step))
        return Dataset(recipe)

    def map(self, *steps: Op | Callable[..., Sample]) -> "Dataset":
        """Applies ops and plain functions, in order.

        A function takes and returns a sample, or a batch after `batch()`, and owns the arrays that
        it gets. If it has a parameter `rng`, that is a `numpy.random.Generator` seeded by position.

        Example:
            >>> def add_noise(sample, rng):
            ...     sample["image"] += rng.normal(0, 0.1, sample["image"].shape)
            ...     return sample
            >>> photos.map(fl.Decode(), fl.Rescale(1 / 255), add_noise)
        """
        return self._then(*map(rules.as_transform, steps))

    def filter(self, predicate: Callable[..., Any]) -> "Dataset":
        """Keeps the samples for which `predicate(sample)` is true. The result is a stream.

        Where the choice is known beforehand, `select` keeps the length and the global shuffle.

        Example:
            >>> photos.map(fl.Decode()).filter(lambda sample: min(sample["image"].shape[:2]) >= 64)
        """
        if not callable(predicate):
            raise UsageError(f"filter() takes a function of a sample, not {predicate!r:.80}.")
        return self._then(rules.checked(Filter(predicate)))

    def shuffle(self, window: int | None = None) -> "Dataset":
        """Permutes all samples afresh each epoch.

        A stream needs `window`, the number of samples to mix in memory, and shuffles its files too.
        An indexed source may use one to keep reads local.

        Example:
            >>> fl.tfrecords("train-*.gz").shuffle(window=10_000)
        """
        return self._then(Shuffle(None if window is None else arguments.whole("window", window)))

    def sample(self, weights: ArrayLike | Literal["balanced"], n: int | None = None) -> "Dataset":
        """In place of `shuffle`: `n` draws with replacement each epoch, by default one per sample.

        `weights` has a number for each sample, or is `"balanced"` to even out the classes.

        Example:
            >>> photos.sample("balanced")
        """
        table, steps = rules.unordered(self._recipe, "sample")
        if isinstance(weights, str):
            arguments.choice("weights", weights, ("balanced",))
            labels = rules.labels(table, steps, 'sample("balanced")')
            _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
            weights = 1 / counts[classes]
        weights = rules.as_weights(weights, len(table))
        count = len(table) if n is None else arguments.whole("n", n)
        return Dataset(Recipe(table, (*steps, Draw(np.cumsum(weights), count))))

    def repeat(self, times: int | None = None) -> "Dataset":
        """Makes one pass cover `times` epochs, each shuffled anew. `None` never ends.

        Example:
            >>> photos.shuffle().repeat().batch(64).take(10_000)
        """
        return self._then(Repeat(None if times is None else arguments.whole("times", times)))

    def take(self, n: int) -> "Dataset":
        """Keeps the first `n` samples, counted before sharding, or after `batch`, `n` steps.

        After `shuffle`, each epoch draws afresh.

        Example:
            >>> photos.shuffle().take(1000)
        """
        return self._then(Take(arguments.whole("n", n, least=0)))

    def select(self, indices: ArrayLike) -> "Dataset":
        """Keeps the samples at these indices, in that order, or where a boolean mask is true.

        Example:
            >>> photos.select(range(0, len(photos), 10))
        """
        table, steps = rules.unordered(self._recipe, "select")
        return Dataset(Recipe(tables.select(table, rules.as_indices(indices, len(table))), steps))

    def concat(self, *others: "Dataset") -> "Dataset":
        """Joins datasets end to end. They need the same fields and the same classes.

        Example:
            >>> train.concat(fl.image_folder("extra", classes=train.classes))
        """
        parts = [rules.unordered(_recipe_of(part, "concat"), "concat") for part in (self, *others)]
        for other in others:
            if other.classes != self.classes:
                raise UsageError(
                    f"concat() needs the same classes, but got {self.classes!s:.200} and "
                    f"{other.classes!s:.200}. Give each source the same classes=."
                )
        if all(steps == parts[0][1] for _, steps in parts):
            return Dataset(Recipe(tables.concat([table for table, _ in parts]), parts[0][1]))
        return Dataset(Recipe(tables.concat([tables.mapped(*part) for part in parts])))

    def zip(self, other: "Dataset") -> "Dataset":
        """Joins the fields of two datasets of the same length. Keys come from this one.

        Example:
            >>> images.zip(fl.from_arrays(weight=weights))
        """
        left = tables.mapped(*rules.unordered(self._recipe, "zip"))
        right = tables.mapped(*rules.unordered(_recipe_of(other, "zip"), "zip"))
        if len(left) != len(right):
            raise UsageError(
                f"zip() needs equal lengths, but {left.describe()} has {len(left):,} samples and "
                f"{right.describe()} has {len(right):,}."
            )
        return Dataset(Recipe(tables.Zip(left, right)))

    def split(
        self,
        *fractions: float,
        seed: int = 0,
        stratify: bool = False,
        groups: ArrayLike | Callable[[str], Any] | None = None,
    ) -> tuple["Dataset", ...]:
        """Disjoint datasets that are the same in every run. The fractions add up to 1.

        `stratify` divides each class in these shares. Samples of one group stay together: `groups`
        has a value for each sample, or is a field's name, or a function of the key.

        Example:
            >>> train, validation = photos.split(0.9, 0.1, stratify=True)
        """
        table, steps = rules.unordered(self._recipe, "split")
        shares = [arguments.number("A fraction", fraction) for fraction in fractions]
        if min(shares, default=0) <= 0 or not math.isclose(sum(shares), 1, abs_tol=1e-6):
            raise UsageError(
                f"split() needs fractions above 0 that add up to 1, such as split(0.8, 0.2), "
                f"but got {fractions}."
            )
        if isinstance(groups, str):
            groups = tables.mapped(table, steps).column(groups, "groups=")
        elif callable(groups):
            groups = [groups(key) for key in table.column("key", "groups=").tolist()]
        if groups is not None and np.shape(groups) != (len(table),):
            raise UsageError(f"groups needs a value for each of the {len(table):,} samples.")
        parts = split(
            len(table),
            shares,
            arguments.whole("seed", seed, least=None),
            rules.labels(table, steps, "stratify=True") if stratify else None,
            None if groups is None else np.asarray(groups),
        )
        if not all(sizes := [len(part) for part in parts]):
            warnings.warn(f"split() leaves a part empty: {sizes} samples.", stacklevel=2)
        return tuple(Dataset(Recipe(tables.select(table, part), steps)) for part in parts)

    def cache(self) -> "Dataset":
        """Keeps the result of the steps so far in memory, without a limit. None may be random.

        Example:
            >>> photos.map(fl.Decode(), fl.Resize(64)).cache().shuffle().map(fl.RandomFlip())
        """
        rules.require_allowed(self._recipe, step := CacheStream())
        if self._recipe.stream_reason():
            return self._then(step)
        return Dataset(
            Recipe(tables.Cached(tables.mapped(*rules.unordered(self._recipe, "cache"))))
        )

    def batch(
        self,
        size: int,
        last: Literal["keep", "drop", "pad"] = "keep",
        pad_value: float | Mapping[str, float] | None = None,
    ) -> "Dataset":
        """Groups `size` samples per rank. Numbers are stacked; text and bytes come as sequences.

        Args:
            size: Samples in a batch on each rank.
            last: What to do with a short last batch. `"pad"` fills it with zeros and empty keys,
                and adds a boolean field `valid` to every batch.
            pad_value: A number, or one per field. Fields of varying shape are padded with it to
                the batch's largest. Without it they are an error, except that `boxes` and
                variable-length features come as lists.

        Example:
            >>> photos.map(fl.Decode(), fl.Resize(224)).batch(64, last="drop")
        """
        arguments.choice("last", last, ("keep", "drop", "pad"))
        return self._then(Batch(arguments.whole("size", size), last, rules.as_padding(pad_value)))

    def loader(
        self,
        seed: int = 0,
        threads: int | None = None,
        prefetch: int = 2,
        on_error: Literal["raise", "skip", "replace"] = "raise",
        max_errors: float = 0.01,
        shard: Shard = None,
        fields: Sequence[str] | None = None,
        framework: Literal["numpy", "torch", "jax"] = "numpy",
        device: Any = None,
        seek_cache: int | Literal["auto"] = "auto",
        progress: bool = False,
    ) -> Loader:
        """A `Loader` that runs this dataset on threads.

        Args:
            seed: The same seed gives the same batches, at any thread count.
            threads: By default the cores that this process may use, divided among local ranks.
            prefetch: How many finished batches wait for the caller.
            on_error: For a bad sample: `"raise"` a `SampleError`, `"skip"` it so that its batch is
                shorter, or `"replace"` it with another so that shapes hold.
            max_errors: Past this many in an epoch, it raises all the same. An `int` is a count;
                a `float` is a share of the dataset, but at least 10.
            shard: `(rank, world_size)`, or `"auto"` to ask PyTorch, JAX or the launcher.
            fields: Yield tuples of these fields and not dicts.
            framework: Whose arrays to yield.
            device: Where to move them ahead of time.
            seek_cache: Bytes for the JPEG seek index, which speeds up later epochs. 0 is off, and
                `"auto"` is 5% of the memory, divided among local ranks.
            progress: Draw a bar on standard error.

        Example:
            >>> for images, labels in train.loader(fields=("image", "label"), framework="torch"):
            ...     step(images, labels)
        """
        options = Options(
            seed,
            threads,
            prefetch,
            on_error,
            max_errors,
            shard,
            rules.as_fields(fields),
            framework,
            device,
            seek_cache,
            progress,
        )
        loader = Loader(self._recipe, options)
        if remark := advice.on_loader(self._recipe, options.fields, framework):
            warnings.warn(remark, stacklevel=2)
        return loader

    def explain(self) -> str:
        """The plan as text: the order, the fused steps, and what resuming costs.

        Example:
            >>> print(train.explain())
        """
        return Plan(self._recipe).explain()

    def preview(self, n: int = 16) -> "Image":
        """A labelled contact sheet of the first `n` samples, with normalisation undone.

        Example:
            >>> train.preview().save("sheet.png")
        """
        from feedline.preview.samples import viewable
        from feedline.preview.sheet import contact_sheet

        samples, field = viewable(self._recipe, arguments.whole("n", n))
        return contact_sheet(samples, self.classes, field)

    def to_ray(
        self,
        seed: int = 0,
        *,
        epoch: int = 0,
        tasks: int | None = None,
        threads: int = 1,
        on_error: Literal["raise", "skip", "replace"] = "raise",
        max_errors: float = 0.01,
    ) -> Any:
        """One epoch as a Ray Dataset, with a row for each sample, in the loader's order.

        Each of the `tasks` read tasks runs this engine on a slice of the order, on `threads` CPUs,
        and counts `max_errors` by itself. A stream is one task. Every node must see the files
        under the same paths.

        Example:
            >>> dataset.to_ray().map_batches(embed).write_parquet("s3://bucket/embeddings")
        """
        ray = optional.load("integrations.ray", "ray")
        loader = self.loader(seed, threads, 2, on_error, max_errors, shard=(0, 1), seek_cache=0)
        return ray.to_ray(loader, epoch, tasks, threads)

    def __len__(self) -> int:
        plan = Plan(self._recipe)
        return require_length(plan, Schedule.of(plan, (0, 1)))

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, index: int) -> Sample:
        if not hasattr(index, "__index__") or np.ndim(index):
            raise NotIndexedError(f"ds[i] takes one whole number, not {index!r:.60}. Use select().")
        if reason := self._recipe.stream_reason():
            raise NotIndexedError(f"This dataset has no length or index: {reason}.")
        plan, step = Plan(self._recipe), operator.index(index)
        if step < 0 or not plan.is_endless() or plan.most_steps is not None:
            length = len(self)
            if not -length <= step < length:
                raise IndexError(f"Index {step} is out of range for a length of {length:,}.")
            step %= length
        outcome = run_step(Job(plan, Schedule.of(plan, (0, 1)), seed=0, epoch=0), step)
        if outcome.error:
            raise outcome.error
        return outcome.value

    def __iter__(self) -> Iterator[Sample]:
        if self._iterated and self._recipe.is_random():
            warnings.warn(
                "Iterating over a dataset always gives epoch 0, with the same order and the same "
                "random draws. For a new epoch each time, iterate over one dataset.loader().",
                stacklevel=2,
            )
        self._iterated = True
        return iter(Loader(self._recipe, _PLAIN))

    def __repr__(self) -> str:
        return f"<feedline.Dataset {self._recipe}>"

    def _repr_html_(self) -> str:
        """In a notebook: the steps, the length, and the fields of the first item."""
        lines = []
        try:
            lines.append(self.explain())
            if not self._recipe.stream_reason() and not Plan(self._recipe).is_endless():
                lines.append(f"length  {len(self):,}")
            with Loader(self._recipe, replace(_PLAIN, threads=1, prefetch=0)) as loader:
                for name, value in next(iter(loader), {}).items():
                    shaped = isinstance(value, np.ndarray | np.number)
                    kind = f"{value.dtype} {list(value.shape)}" if shaped else type(value).__name__
                    lines.append(f"field   {name}: {kind}")
        except FeedlineError as error:
            lines.append(f"error   {error}")
        return "<pre>{}</pre>".format(html.escape("\n".join(lines)))


def _recipe_of(dataset: Dataset, method: str) -> Recipe:
    if not isinstance(dataset, Dataset):
        raise UsageError(f"{method}() takes a Dataset, not {type(dataset).__name__}.")
    return dataset._recipe
