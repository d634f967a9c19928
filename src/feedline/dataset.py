"""The dataset: an immutable description of where samples come from and what happens to them."""

import contextlib
import functools
import operator
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, cast

import numpy as np
from numpy.typing import ArrayLike

from feedline import arguments, optional
from feedline.data.chunk import Sample
from feedline.data.source import Indexed, Stream
from feedline.errors import NotIndexedError, UsageError, warn
from feedline.images.seek_folder import locate
from feedline.loader import Loader
from feedline.ops.base import Op
from feedline.ops.buckets import FitBucket
from feedline.ops.facts import Role
from feedline.ops.links import Link
from feedline.order.steps import Draw, Repeat, Take
from feedline.plan import advice, fields, gather, matching, partitioning, rules, tables
from feedline.plan.choices import batches, ids, joining, splits
from feedline.plan.plan import Plan, Recipe
from feedline.plan.steps import Batch, CacheStream, Filter, Step
from feedline.run.executor import run_step
from feedline.run.job import Job
from feedline.run.options import Options, Shard
from feedline.run.schedule import Schedule, require_length
from feedline.run.surveys import moments
from feedline.run.trainers import refuse_data_loader
from feedline.run.unpacking import refuse_unpacking

if TYPE_CHECKING:
    from PIL.Image import Image

P = ParamSpec("P")


def _refusing_seeds(shuffle: Callable[P, "Dataset"]) -> Callable[P, "Dataset"]:
    """Other libraries' `shuffle` takes a seed. Only a wrapper sees how the number was passed."""

    @functools.wraps(shuffle)
    def checked(*args: P.args, **kwargs: P.kwargs) -> "Dataset":
        rules.refuse_seed(cast(Dataset, args[0])._recipe, args[1:], kwargs)
        return shuffle(*args, **kwargs)

    return checked


class Dataset:
    """An immutable description of samples, their order and their transforms.

    Sources such as `image_folder` make one, and each method returns a new one. `select`, `concat`,
    `zip`, `join`, `split`, `folds` and `cache` come before `shuffle`, `shuffle` before `repeat`,
    and only `map` and `take` follow `batch`. `ds[i]` gives epoch 0 of seed 0, and each `iter(ds)`
    the next epoch.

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
        self._epochs: dict[tuple[int, int], int] = {}
        """By shard, the epoch that the next loader without a seed or an epoch starts at."""

    @property
    def classes(self) -> list[str] | None:
        """The class names, by label number, if the source has any.

        Example:
            >>> name = photos.classes[label]
        """
        classes = self._recipe.base.classes
        return None if classes is None else list(classes)

    @property
    def category_ids(self) -> list[Any] | None:
        """The IDs that a COCO file gives its classes, by label number.

        Example:
            >>> result = {"category_id": detections.category_ids[label], "bbox": box}
        """
        ids = self._recipe.base.category_ids
        return None if ids is None else list(ids)

    @property
    def indices(self) -> np.ndarray:
        """The places of a subset's samples in the dataset that `select`, `split` or `folds` cut.

        Example:
            >>> out_of_fold[validation.indices] = predictions
        """
        return splits.places(self._recipe)

    def _then(self, *steps: Step) -> "Dataset":
        recipe = self._recipe
        for step in steps:
            rules.require_allowed(recipe, step)
            recipe = Recipe(recipe.base, (*recipe.steps, step))
        return Dataset(recipe)

    def map(self, *steps: Op | Callable[..., Sample]) -> "Dataset":
        """Applies ops and plain functions, in order.

        A function takes and returns a sample, or a batch after `batch()`, and owns the arrays that
        it gets. If it has a parameter `rng`, that is a `numpy.random.Generator` seeded by position,
        and a parameter `epoch` gets the loader's epoch.

        Example:
            >>> def add_noise(sample, rng):
            ...     sample["image"] += rng.normal(0, 0.1, sample["image"].shape)
            ...     return sample
            >>> photos.map(fl.Decode(), fl.Rescale(1 / 255), add_noise)
        """
        return self._then(*rules.as_transforms(steps, self._recipe))

    def link(self, **roles: Role) -> "Dataset":
        """Says how other fields follow `image` through the geometry ops after this step.

        `mask` and `boxes` have their roles already.

        | Role | Follows how |
        |---|---|
        | `"image"` | Resampled alike, without colour ops. It may be a whole multiple of the size |
        | `"mask"`, `"depth"` | By nearest neighbour, padded with `mask_fill` or with 0 |
        | `"boxes"` | `[n, 4]`, moved and clipped |
        | `"points"` | `[..., 2]` or `[..., 3]`, x first. The third becomes 0 outside the image |
        | `"per_box"` | A row for each box: filtered with them, and batched as a list |
        | `"matrix"` | A new field: the 3x3 matrix from the photo's pixels to the output's |
        | `None` | Does not follow, on purpose |

        Example:
            >>> pairs.link(target="image").map(fl.Decode(), fl.Decode(field="target"), crop)
        """
        return self._then(Link(tuple(roles.items())))

    def filter(self, predicate: Callable[..., Any]) -> "Dataset":
        """Keeps the samples for which `predicate(sample)` is true. The result is a stream.

        Where the choice is known beforehand, `select` keeps the length and the global shuffle.

        Example:
            >>> photos.map(fl.Decode()).filter(lambda sample: min(sample["image"].shape[:2]) >= 64)
        """
        if not callable(predicate):
            raise UsageError(f"filter() takes a function of a sample, not {predicate!r:.80}.")
        return self._then(rules.checked(Filter(predicate)))

    @_refusing_seeds
    def shuffle(
        self,
        window: int | None = None,
        partitions: int | None = None,
        *,
        counts: Sequence[int] | Literal["read"] | None = None,
    ) -> "Dataset":
        """Permutes all samples afresh each epoch. The seed is the loader's.

        Args:
            window: The number of samples to mix in memory. A stream needs one, and shuffles its
                files too. An indexed source may use one, as `window=`, to keep reads local.
            partitions: Deals the files into this many partitions, so that a rank opens only its
                own. Each has its part of the window, and fills its part of every global batch.
                Any number of ranks that divides it gets the same global batches.
            counts: The samples in each file, or `"read"` to count them once. Partitions need that
                for remote files without a side file, unless `repeat()` follows.

        Example:
            >>> fl.tfrecords("train-*.gz").shuffle(window=10_000)
            >>> fl.tfrecords("s3://bucket/train-*").shuffle(window=10_000, partitions=8)
        """
        return self._then(partitioning.shuffle(self._recipe, window, partitions, counts))

    def sample(self, weights: ArrayLike | Literal["balanced"], n: int | None = None) -> "Dataset":
        """In place of `shuffle`: `n` draws with replacement each epoch, by default one per sample.

        `weights` has a number for each sample, or is `"balanced"` to even out the classes.

        Example:
            >>> photos.sample("balanced")
        """
        table, steps = rules.unordered(self._recipe, "sample")
        if isinstance(weights, str):
            arguments.choice("weights", weights, ("balanced",))
            labels = fields.labels(table, steps, 'sample("balanced")')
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
        return Dataset(Recipe(gather.select(table, rules.as_indices(indices, len(table))), steps))

    def concat(self, *others: "Dataset") -> "Dataset":
        """Joins datasets end to end. They need the same fields and the same classes.

        Example:
            >>> train.concat(fl.image_folder("extra", classes=train.classes))
        """
        return Dataset(joining.concat([_recipe_of(part, "concat") for part in (self, *others)]))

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
        matching.require_same_order(left, right)
        return Dataset(Recipe(tables.Zip(left, right)))

    def join(self, table: "Dataset", on: str) -> "Dataset":
        """Adds a table's fields to files, matching its field `on` with each file's stem or name.

        A file without exactly one row is an error.

        Example:
            >>> fl.image_folder("train", labels=None).join(fl.csv("train.csv"), on="id")
        """
        left = tables.mapped(*rules.unordered(self._recipe, "join"))
        right = tables.mapped(*rules.unordered(_recipe_of(table, "join"), "join"))
        rows = ids.rows_for(left, right, on)
        return Dataset(Recipe(tables.Zip(left, gather.select(right, rows))))

    def split(
        self,
        *fractions: float,
        seed: int = 0,
        stratify: bool | str | ArrayLike = False,
        groups: ArrayLike | Callable[[str], Any] | None = None,
        by: str | None = None,
    ) -> tuple["Dataset", ...]:
        """Disjoint datasets that are the same in every run. The fractions add up to 1.

        Files, and rows with a given `key`, are ranked by a hash of their name below the data's
        root. So adding or removing one moves at most one other for each part, and equal names stay
        together. Other rows are split by position.

        Args:
            fractions: The share of each part.
            seed: Another seed gives other parts.
            stratify: Divides each class in these shares: `True` for `label`, or a field's name, or
                a value for each sample.
            groups: Samples of one group stay together: a field's name, a value for each sample, or
                a function of the key.
            by: A field to hash in place of the name, or `"position"`.

        Example:
            >>> train, validation = photos.split(0.9, 0.1, stratify=True)
        """
        table, steps = rules.unordered(self._recipe, "split")
        seed = arguments.whole("seed", seed, least=None)
        parts = splits.parts(table, steps, fractions, seed, stratify, groups, by)
        return tuple(Dataset(Recipe(part, steps)) for part in parts)

    def folds(
        self,
        k: int,
        seed: int = 0,
        stratify: bool | str | ArrayLike = False,
        groups: ArrayLike | Callable[[str], Any] | None = None,
    ) -> list[tuple["Dataset", "Dataset"]]:
        """`k` pairs of a training and a validation set. Each sample is validated once.

        `stratify` and `groups` are as in `split`, and samples of one name stay together.

        Example:
            >>> for train, validation in photos.folds(5, stratify=True):
            ...     out_of_fold[validation.indices] = predict(fit(train), validation)
        """
        table, steps = rules.unordered(self._recipe, "folds")
        k, seed = arguments.whole("k", k, least=2), arguments.whole("seed", seed, least=None)
        pairs = splits.pairs(table, steps, k, seed, stratify, groups)
        return [
            (Dataset(Recipe(one, steps)), Dataset(Recipe(other, steps))) for one, other in pairs
        ]

    def column(self, name: str) -> np.ndarray:
        """That field of every sample, as the steps so far leave it.

        Only the steps that can change it are run: ops on that field, and all up to a function.

        Example:
            >>> counts = np.bincount(photos.column("label"))
        """
        table = tables.mapped(*rules.unordered(self._recipe, "column"))
        return fields.column(table, name, "column()")

    def mean_std(
        self, field: str = "image", on_error: Literal["raise", "skip"] = "raise"
    ) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of each channel over all pixels of epoch 0.

        Example:
            >>> mean, std = photos.map(fl.Decode(), fl.Rescale(1 / 255)).mean_std()
        """
        options = Options(on_error=on_error, shard=(0, 1), seek_cache=0)
        with Loader(moments.measuring(self._recipe, field), options) as loader:
            return moments.combined(loader)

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
        *,
        ragged: str | Sequence[str] = (),
        by: str | ArrayLike | None = None,
        per_class: int | None = None,
    ) -> "Dataset":
        """Groups `size` samples per rank. Numbers are stacked; text and bytes come as sequences.

        Args:
            size: Samples in a batch on each rank.
            last: What to do with a short last batch. `"pad"` fills it with zeros and empty keys,
                and adds a boolean field `valid` to every batch.
            pad_value: A number, or one per field. Fields of varying shape are padded with it to
                the batch's largest. Without it they are an error, except that `boxes`, the fields
                with a row for each box, and variable-length features come as lists.
            ragged: More fields that come as lists, such as images of several sizes.
            by: Each batch holds one value of this field, or of this array with a value or a row
                for each sample. `last` then holds for each value's last batch.
            per_class: Each batch has this many samples of each of `size / per_class` classes.
                Those come from `label`, or from `by`.

        Example:
            >>> photos.map(fl.Decode(), fl.Resize(224)).batch(64, last="drop")
        """
        arguments.choice("last", last, ("keep", "drop", "pad"))
        size, names = arguments.whole("size", size), [ragged] if isinstance(ragged, str) else ragged
        step = Batch(size, last, rules.as_padding(pad_value), tuple(names))
        rules.require_allowed(self._recipe, step)
        grouping = batches.grouping(self._recipe, size, by, per_class)
        return self._then(replace(step, grouping=grouping))

    def loader(
        self,
        seed: int | None = None,
        threads: int | None = None,
        prefetch: int = 2,
        on_error: Literal["raise", "skip", "replace"] = "raise",
        max_errors: float = 0.01,
        shard: Shard = None,
        fields: Sequence[str] | Mapping[str, str] | None = None,
        framework: Literal["numpy", "torch", "jax"] = "numpy",
        device: Any = None,
        seek_cache: int | Literal["auto"] = "auto",
        progress: bool = False,
        *,
        epoch: int | None = None,
        processes: int = 0,
        seek_folder: str | os.PathLike[str] | None = None,
    ) -> Loader:
        """A `Loader` that runs this dataset on threads.

        Args:
            seed: The same seed gives the same batches, at any thread count. Without `seed` and
                `epoch`, the seed is 0 and the loader goes on from this dataset's last epoch.
            threads: By default the cores that this process may use, divided among local ranks.
            prefetch: How many finished batches wait for the caller.
            on_error: For a bad sample: `"raise"` a `SampleError`, `"skip"` it so that its batch is
                shorter, or `"replace"` it with another so that shapes hold.
            max_errors: Past this many in an epoch, it raises all the same. An `int` is a count;
                a `float` is a share of the dataset, but at least 10.
            shard: `(rank, world_size)`, or `"auto"` to ask PyTorch, JAX or the launcher. One of
                several ranks has to give it.
            fields: Yield tuples of these fields, or given `{name: field}`, dicts with those names.
            framework: Whose arrays to yield.
            device: Where to move them ahead of time.
            seek_cache: Bytes for the JPEG seek index, which speeds up later epochs. 0 is off, and
                `"auto"` is 5% of the memory, divided among local ranks.
            progress: Draw a bar on standard error.
            epoch: The first epoch to run.
            processes: Runs Python functions and `from_dataset` reads in this many processes, and
                seeds the global random generators for each sample. 0 runs them on the threads.
            seek_folder: Stores the seek index there, for all ranks and later runs to share.
                `seek_cache` then bounds the folder. Deleting it is always safe.

        Example:
            >>> for images, labels in train.loader(fields=("image", "label"), framework="torch"):
            ...     step(images, labels)
        """
        fields, names = rules.as_fields(fields)
        options = Options(
            0 if seed is None else seed,
            threads,
            prefetch,
            on_error,
            max_errors,
            shard,
            fields,
            framework,
            device,
            seek_cache,
            progress,
            processes=processes,
            seek_folder=None if seek_folder is None else locate(seek_folder),
            names=names,
        )
        loader = Loader(self._recipe, options, self._epochs if seed is None else None)
        if epoch is not None:
            loader.set_epoch(epoch)
        if remark := advice.on_loader(self._recipe, options.fields, framework):
            warn(remark)
        return loader

    def explain(self) -> str:
        """The plan as text: the order, the fused steps, and what resuming costs.

        Example:
            >>> print(train.explain())
        """
        return Plan(self._recipe).explain()

    def preview(self, n: int = 16) -> "Image":
        """A labelled contact sheet of the first `n` samples, with normalisation undone.

        It shows masks, boxes and points, linked images, each of several views, and mixed labels.

        Example:
            >>> train.preview().save("sheet.png")
        """
        from feedline.preview.samples import tiles
        from feedline.preview.sheet import sheet_of

        return sheet_of(tiles(self._recipe, arguments.whole("n", n)), self.classes)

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
        if self._recipe.is_random():
            refuse_data_loader()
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
        refuse_unpacking(sys._getframe().f_back)
        # Batches are for a model, and ranks must not all get the same in silence.
        batched = any(isinstance(step, Batch) for step in self._recipe.steps)
        if remark := advice.on_order(self._recipe):
            warn(remark)
        options = Options(shard=None if batched else (0, 1), seek_cache=0)
        return iter(Loader(self._recipe, options, self._epochs))

    def __repr__(self) -> str:
        return f"<feedline.Dataset {self._recipe}>"

    def _repr_html_(self) -> str:
        from feedline.preview.notebook import page

        return page(self._recipe, self.classes)


def mix(datasets: Sequence[Dataset], weights: Sequence[float]) -> Dataset:
    """Interleaves datasets at these shares, without end. They need the same fields and classes.

    Each goes through its own shuffle, and starts again when it runs out. An indexed one that has
    no `shuffle` or `sample` is shuffled all the same.

    Example:
        >>> fl.mix([photos, drawings], [0.8, 0.2]).batch(64).take(10_000)
    """
    if not isinstance(datasets, Sequence):
        raise UsageError("mix() takes a list of datasets and one of weights: mix([a, b], [3, 1]).")
    return Dataset(joining.mix([_recipe_of(part, "mix") for part in datasets], weights))


def aspect_buckets(
    dataset: Dataset,
    sizes: Sequence[tuple[int, int]],
    *,
    field: str = "image",
    progress: bool = True,
) -> np.ndarray:
    """For each photo, the `(height, width)` that `FitBucket(sizes)` gives it, for `batch(by=)`.

    It reads only headers, on all cores. A photo that cannot be read gets the most usual size, and
    is left to the loader's `on_error`.

    Example:
        >>> buckets = fl.aspect_buckets(photos, sizes := [(448, 576), (576, 448)])
        >>> photos.shuffle().map(fl.Decode(), fl.FitBucket(sizes)).batch(8, by=buckets)
    """
    from feedline.run.surveys.buckets import nearest_buckets

    table, steps = rules.unordered(_recipe_of(dataset, "aspect_buckets"), "aspect_buckets")
    return nearest_buckets(table, steps, FitBucket(sizes, field=field), progress)


def _recipe_of(dataset: Dataset, method: str) -> Recipe:
    if not isinstance(dataset, Dataset):
        fix = " Pass fl.from_frame(frame)." * hasattr(dataset, "columns")
        raise UsageError(f"{method}() takes a Dataset, not {type(dataset).__name__}.{fix}")
    return dataset._recipe


def tool_loader(dataset: Dataset, **settings: Any) -> Loader:
    """For our own commands and writers: epoch 0 of all the data, under any launcher. By default
    it passes over bad samples, even if all are, and leaves reporting them to its caller."""
    defaults = Options(on_error="skip", max_errors=sys.maxsize, shard=(0, 1), may_be_empty=True)
    return Loader(dataset._recipe, replace(defaults, **settings))
