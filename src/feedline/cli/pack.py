"""`feedline pack`."""

import os
import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Annotated

import typer

import feedline as fl
from feedline import optional
from feedline.cli import console, pictures, recipes
from feedline.cli import source as sources
from feedline.cli.preview import report_skipped
from feedline.errors import DataError, UsageError
from feedline.io import paths
from feedline.records import shards as sets
from feedline.records.schema import read_side_files
from feedline.records.sidefile import SideFile
from feedline.records.tfrecord import Limits, check_compression
from feedline.records.writing import packing
from feedline.records.writing.shard_writer import ShardWriter, side_file

_SAMPLES_PER_SHARD = 1024  # About 100 MB of photos.
_MOST_SHARDS = 1024


def pack(
    source: sources.Source,
    out: Annotated[
        str,
        typer.Argument(
            metavar="OUT",
            help="The shards are named OUT-00000-of-00008 and so on, or OUT/data-... in a folder.",
        ),
    ],
    shards: Annotated[
        int | None,
        typer.Option(min=1, max=99_999, help="How many files. By default, one per 1,024 samples."),
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="N|HxW", help="Resize each image to this size.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Store RGB pixels, not encoded files.")
    ] = False,
    quality: Annotated[
        int, typer.Option(min=1, max=100, help="Of the JPEGs that --size makes without --raw.")
    ] = 95,
    compression: Annotated[
        str | None,
        typer.Option(metavar="gzip|zlib", help="Compressed shards have no random access."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another order.")] = 0,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Leave out unreadable samples, and list them.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace earlier shards of OUT.")] = False,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Write on a Ray cluster that shares these paths."),
    ] = None,
    labels: sources.Labels = "auto",
    root: sources.Root = None,
    field: sources.Field = None,
    settings: sources.Settings = None,
) -> None:
    """Write samples into shuffled TFRecord shards.

    Images keep their original bytes unless you pass --size or --raw, and records keep all their
    features. The shards appear only once all of them are complete.
    """
    compression, sides = check_compression(compression), _parse_size(size)
    output = paths.normalize(out)
    if os.path.isdir(output) or output.endswith("/"):
        output = os.path.join(output, "data")
    output = sets.check_output(output)
    if not force and (earlier := sets.earlier_output(output)):
        raise UsageError(f"{earlier[0]} exists. Pass --force to replace it and its set.")

    call = sources.find_call(source, labels, root, settings)
    if call.function is not fl.tfrecords and os.path.isfile(output):
        raise UsageError(f"{output} is a file. Choose another name for the shards.")
    if sides or raw:
        dataset = _converted(sources.open_call(call, field, True), source, sides, raw, quality)
        side = None
    elif call.function is fl.tfrecords:
        dataset = call.open(parse=False)
        stated = read_side_files(sets.find(source)[0], Limits())
        side = SideFile(stated.features, stated.classes, ())
    else:
        dataset, side = call.open().map(packing.read_pictures), None

    with closing(sets.Staging(output)) as staging, console.progress() as bar:
        staging.clear_leftovers()
        classes = dataset.classes
        skipped: list[str] = []

        def stage(name: str, total: int | None) -> Callable[..., None]:
            task = bar.add_task(name, total=total)
            return lambda count=1: bar.advance(task, count)

        if sources.length(dataset) is None:  # A plain copy allows a global shuffle.
            writer = ShardWriter(staging.path("plain"), output, None)
            copy, skipped = packing.write_dataset(dataset, writer, skip_bad, stage("Reading", None))
            side = side or side_file([copy], classes)
            dataset = fl.tfrecords(staging.path("plain"), parse=False, max_record_bytes=1 << 62)
        count = len(dataset)
        total = shards or max(1, min(-(-count // _SAMPLES_PER_SHARD), _MOST_SHARDS))
        tasks = [
            packing.ShardTask(
                dataset, seed, n, total, staging.path(n), output, compression, skip_bad
            )
            for n in range(total)
        ]
        advance = stage("Packing", count)
        if ray is None:
            results = packing.run_here(tasks, advance)
        else:
            results = optional.load("records.writing.packing_ray", "ray").pack(ray, tasks, advance)

        written = [result.written for result in results]
        report_skipped([*skipped, *(error for r in results for error in r.skipped)], None)
        records = [shard.records for shard in written]
        if not any(records):
            raise DataError(f"{source}: there is no readable sample to pack.")
        targets = sets.shard_paths(output, total)
        side = replace(side, records=records) if side else side_file(written, classes)
        staging.publish(targets, side)
    console.say(
        f"Packed {console.count(sum(records), 'sample')} into {console.count(total, 'shard')}, "
        f"{sum(map(os.path.getsize, targets)) / 1e6:,.1f} MB. To load them:"
    )
    console.say(f"  fl.tfrecords({console.literal(output)})")


def _parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,4})(?:[xX,]([1-9][0-9]{0,4}))?", text)):
        raise UsageError(f"--size takes a number or HEIGHTxWIDTH, such as 60x80, not {text!r}.")
    return int(match[1]), int(match[2] or match[1])


def _converted(
    dataset: fl.Dataset, source: str, sides: tuple[int, int] | None, raw: bool, quality: int
) -> fl.Dataset:
    first = sources.first_sample(dataset)
    if sources.has_encoded_images(first):
        dataset = dataset.map(*recipes.decoding(first))
    elif not pictures.is_array(first.get("image")):
        raise DataError(f"{source}: found no image to convert. `feedline inspect` lists features.")
    if sides:
        dataset = dataset.map(fl.Resize(sides))
    return dataset if raw else dataset.map(packing.Encode(quality))
