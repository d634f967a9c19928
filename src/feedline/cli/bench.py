"""`feedline bench`: the rate on the user's own data and machine."""

import time
from typing import Annotated

import numpy as np
import typer

import feedline as fl
from feedline.cli import console, recipes
from feedline.cli import source as sources
from feedline.cli.recipes import Preset
from feedline.dataset import tool_loader
from feedline.errors import DataError, UsageError


def bench(
    source: sources.Source,
    recipe: Annotated[
        Preset | None,
        typer.Option(
            help="crop: crop or pad to 208, standardise. imagenet (the default): random resized "
            "crop to 224, flip, normalise. resize: to 200x200, without antialiasing."
        ),
    ] = None,
    threads: Annotated[
        list[int] | None,
        typer.Option(min=1, help="A thread count to try; may be repeated. Default: 1, 2, 4, ..."),
    ] = None,
    batch: Annotated[int, typer.Option(min=1, help="The batch size.")] = 64,
    samples: Annotated[
        int, typer.Option(min=1, help="Time at most this many samples, picked at random.")
    ] = 10_000,
    seconds: Annotated[
        float, typer.Option(min=0, help="The least time to spend on each figure.")
    ] = 1.0,
    labels: sources.Labels = "auto",
    root: sources.Root = None,
    field: sources.Field = None,
    settings: sources.Settings = None,
) -> None:
    """Measure the rate on your data and machine.

    It shows the scaling over threads and the time per stage. Records without encoded images are
    only read, parsed and batched.
    """
    dataset = sources.open_source(source, labels, root, settings, field)
    first = sources.first_sample(dataset)
    if sources.reads_in_order(dataset):
        dataset = sources.shuffled(dataset).take(samples)
    else:
        total = len(dataset)
        picked = np.random.default_rng(0).choice(total, min(samples, total), replace=False)
        dataset = dataset.select(np.sort(picked)).shuffle()
    if sources.has_encoded_images(first):
        dataset = dataset.map(
            *recipes.decoding(dataset, first), *(recipe or Preset.IMAGENET).steps()
        )
    elif recipe is not None:
        raise UsageError(f"{source}: --recipe needs encoded images, and none was found.")
    dataset = dataset.batch(batch)
    console.say(f"{dataset.explain()}\n")

    with _loader(dataset, max(threads) if threads else None) as loader:
        count, elapsed = _epoch(loader)
        console.report_skipped(loader.errors)
        most = loader.stats().threads
    if not count:
        raise DataError(f"{source}: no sample could be read.")
    console.say(f"First read of {console.count(count, 'sample')}: {count / elapsed:,.0f} a second.")
    console.say("Samples a second after that, when the system may hold the files in memory:\n")

    counts = sorted(set(threads or [*(1 << power for power in range(most.bit_length())), most]))
    results = []
    with console.progress() as bar:
        for number in bar.track(counts, description="Thread counts"):
            results.append(_measure(dataset, number, seconds))
    rows = [
        (number, f"{fresh:,.0f}", f"{later:,.0f}", f"{later / results[0][1]:.2f}x")
        for number, (fresh, later, _) in zip(counts, results, strict=True)
    ]
    headers = ("Threads", "First epoch", "Later epochs", "Scaling")
    console.table(headers, rows, right=headers)
    console.say(f"\nAll epochs at {console.count(counts[-1], 'thread')}:\n{results[-1][2]}")


def _loader(dataset: fl.Dataset, threads: int | None) -> fl.Loader:
    return tool_loader(dataset, threads=threads)


def _epoch(loader: fl.Loader) -> tuple[int, float]:
    start = time.perf_counter()
    return sum(len(batch["key"]) for batch in loader), time.perf_counter() - start


def _measure(dataset: fl.Dataset, threads: int, seconds: float) -> tuple[float, float, str]:
    """The rates of first and of later epochs, and the statistics of the last loader."""
    fresh: list[tuple[int, float]] = []
    later: list[tuple[int, float]] = []

    def enough(epochs: list[tuple[int, float]]) -> bool:
        return bool(epochs) and sum(elapsed for _, elapsed in epochs) >= seconds

    while not enough(fresh):
        with _loader(dataset, threads) as loader:
            fresh.append(_epoch(loader))
            while enough(fresh) and not enough(later):
                later.append(_epoch(loader))
            stats = str(loader.stats())
    first_rate, later_rate = (np.divide(*np.sum(epochs, axis=0)) for epochs in (fresh, later))
    return first_rate, later_rate, stats
