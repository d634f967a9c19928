"""`feedline pack`."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Annotated, Any

import numpy as np
import typer

import feedline as fl
from feedline import optional
from feedline.cli import archives, console, pictures
from feedline.cli import source as sources
from feedline.data.chunk import Sample
from feedline.errors import DataError, UsageError
from feedline.images.codecs import describe_image
from feedline.io import paths, publish
from feedline.records import shards as sets
from feedline.records.listing import find_records
from feedline.records.schema import read_side_files
from feedline.records.tfrecord import Limits, check_compression
from feedline.records.writing import encoding, packing
from feedline.records.writing.output import Output, check_output, replaced_by
from feedline.records.writing.pictures import ReadPictures
from feedline.records.writing.shard_writer import ShardWriter, features_of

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
    orient: Annotated[
        bool | None,
        typer.Option(
            "--orient/--no-orient",
            help="With --size or --raw: masks and boxes were drawn on the upright photo, or on the "
            "stored pixels of one that EXIF rotates.",
            show_default=False,
        ),
    ] = None,
    dtype: Annotated[
        str | None,
        typer.Option(metavar="TYPE", help="With --raw: decode to this type, such as uint16."),
    ] = None,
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
    if orient is not None and not (sides or raw):
        raise UsageError("--orient and --no-orient need --size or --raw, which decode the photos.")
    if dtype is not None and not raw:
        raise UsageError("--dtype needs --raw, since a JPEG holds only 8 bits.")
    decode = fl.Decode(orient=orient) if dtype is None else fl.Decode(orient=orient, dtype=dtype)
    output = paths.normalize(out)
    if os.path.isdir(output) or output.endswith("/"):
        output = os.path.join(output, "data")
    output = check_output(output)
    _check_free(output, shards or 1, force)

    call = sources.find_call(source, labels, root, settings)
    features = None
    classes: Sequence[str] | None
    if sides or raw:
        dataset = _decoded(call, field, decode)
        dataset = dataset.map(fl.Resize(sides)) if sides else dataset
        dataset = dataset if raw else dataset.map(encoding.Encode(quality))
        classes = dataset.classes
    elif call.function is fl.tfrecords:
        dataset = call.open(parse=False)
        stated = read_side_files(find_records(source)[0], Limits())
        features, classes = stated.features, stated.classes
    else:
        dataset = call.open().map(ReadPictures())
        classes = dataset.classes
    if call.function in archives.SHARD_SOURCES:
        dataset = archives.storable(dataset, sources.first_sample(dataset))

    with closing(Output(output)) as files, console.progress() as bar:
        skipped: list[str] = []

        def stage(name: str, total: int | None) -> Callable[[int], None]:
            return partial(bar.advance, bar.add_task(name, total=total))

        if sources.reads_in_order(dataset):  # A plain copy allows a global shuffle.
            writer = ShardWriter(files.scratch("plain"), output, None)
            copy, skipped = packing.copy_in_order(dataset, writer, skip_bad, stage("Reading", None))
            features = features_of([copy]) if features is None else features
            dataset = fl.tfrecords(files.scratch("plain"), parse=False, max_record_bytes=1 << 62)
        count = len(dataset)
        total = shards or max(1, min(-(-count // _SAMPLES_PER_SHARD), _MOST_SHARDS))
        targets = sets.shard_paths(output, total)
        tasks = [
            packing.ShardTask(
                dataset, seed, n, total, files.staged(target), output, compression, skip_bad
            )
            for n, target in enumerate(targets)
        ]
        advance = stage("Packing", count)
        if ray is None:
            results = packing.run_here(tasks, advance)
        else:
            results = optional.load("records.writing.packing_ray", "ray").pack(ray, tasks, advance)

        written = [result.written for result in results]
        console.report_skipped([*skipped, *(error for r in results for error in r.skipped)], None)
        if not (records := sum(shard.records for shard in written)):
            raise DataError(f"{source}: there is no readable sample to pack.")
        with files.turn():
            _check_free(output, total, force)  # Another command may have been quicker.
            files.publish(targets, written, classes, features)
    if sides and sides[0] != sides[1]:  # Other tools put the width first.
        console.note(f"The images are now {sides[0]} high and {sides[1]} wide.")
    console.say(
        f"Packed {console.count(records, 'sample')} into {console.count(total, 'shard')}, "
        f"{sum(map(os.path.getsize, targets)) / 1e6:,.1f} MB. To load them:"
    )
    console.say(f"  fl.tfrecords({console.literal(output)})")


def _check_free(output: str, shards: int, force: bool) -> None:
    earlier = [*replaced_by(output, sets.shard_paths(output, shards)), *publish.unfinished(output)]
    if earlier and not force:
        raise UsageError(f"{earlier[0]} exists. Pass --force to replace it and its set.")


def _parse_size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([1-9][0-9]{0,4})(?:[xX,]([1-9][0-9]{0,4}))?", text)):
        raise UsageError(f"--size takes a number or HEIGHTxWIDTH, such as 60x80, not {text!r}.")
    return int(match[1]), int(match[2] or match[1])


def _decoded(call: sources.Call, field: str | None, decode: fl.Decode) -> fl.Dataset:
    dataset = sources.open_call(call, field, True)
    first = sources.first_sample(dataset)
    steps: list[Any] = []
    if sources.has_encoded_images(first):
        if decode.orient and "boxes" in first and "boxes" not in sources.first_sample(call.open()):
            steps.append(_boxes_of_upright_photo)
        steps.append(decode)
    elif not pictures.is_array(first.get("image"), deep=True):
        raise DataError(
            f"{call.path}: found no image to convert. `feedline inspect` lists features."
        )
    if isinstance(first.get("mask"), str | bytes):
        steps.append(fl.DecodeMask())
    return dataset.map(*steps) if steps else dataset


def _boxes_of_upright_photo(sample: Sample) -> Sample:
    """Detection records hold shares of the size, which `pictures` takes to be the stored size."""
    info = describe_image(sample["image"])
    if info.orientation >= 5:  # Turned by a quarter.
        scale = [info.height / info.width, info.width / info.height] * 2
        sample["boxes"] = (sample["boxes"] * scale).astype(np.float32)
    return sample
