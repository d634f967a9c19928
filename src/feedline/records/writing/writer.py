"""The public writers of TFRecord files."""

import os
import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import islice
from types import TracebackType
from typing import Any, Self

from feedline import arguments
from feedline.dataset import Dataset
from feedline.errors import UsageError
from feedline.io.paths import PathLike
from feedline.plan.plan import Plan
from feedline.records import shards as sets
from feedline.records.encoder import Encoder
from feedline.records.tfrecord import check_compression, read_payloads
from feedline.records.writing.shard_writer import ShardWriter, Written, side_file
from feedline.sources.labels import given_classes


class TFRecordWriter:
    """Writes one TFRecord file, which appears under its name only when it is closed.

    If the `with` block ends in an exception, or the writer is never closed, nothing is written and
    an earlier file of that name stays as it was.

    Args:
        path: The file to write. Its folder is made if need be.
        compression: `None`, `"gzip"` or `"zlib"`.
        classes: Class names by label, which `tfrecords` gives back as `classes`.

    Example:
        >>> with fl.TFRecordWriter("points.tfrecord") as writer:
        ...     writer.write({"label": 3, "point": np.float32([0.5, 2])})
    """

    def __init__(
        self,
        path: PathLike,
        compression: str | None = None,
        *,
        classes: Sequence[str] | None = None,
    ) -> None:
        self._path = sets.check_output(path)
        self._classes = given_classes(classes)
        check_compression(compression)
        self._staging = sets.Staging(self._path)
        self._shard = ShardWriter(self._staging.path(0), self._path, compression)
        self._abandon = weakref.finalize(self, _abandon, self._shard, self._staging, os.getpid())

    def write(self, record: Mapping[str, Any] | bytes | Any) -> None:
        """Adds a sample as an Example, or a protobuf message or bytes as they are.

        Example:
            >>> writer.write({"image": Path("cat.jpg"), "label": 0})
        """
        if not self._abandon.alive:
            raise UsageError(f"{self._path}: this writer is closed.")
        try:
            self._shard.write(record)
        except OSError:  # Part of the record may be in the file.
            self._discard()
            raise

    def close(self) -> None:
        """Finishes the file and gives it its name. The `with` in `TFRecordWriter` calls this."""
        try:
            if self._abandon.alive:
                side = side_file([self._shard.close()], self._classes)
                self._staging.publish([self._path], side)
        finally:
            self._discard()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            self.close()
        self._discard()

    def _discard(self) -> None:
        if self._abandon.detach():
            self._shard.abort()
            self._staging.close()


def _abandon(shard: ShardWriter, staging: sets.Staging, process: int) -> None:
    if process == os.getpid():  # A forked child must not remove its parent's work.
        shard.abort()
        staging.close()
        warnings.warn(f"{shard.output} was not written: its writer was never closed.", stacklevel=1)


def write_tfrecords(
    samples: Iterable[Mapping[str, Any] | bytes | Any],
    path: PathLike,
    shards: int = 1,
    compression: str | None = None,
    *,
    classes: Sequence[str] | None = None,
) -> list[str]:
    """Writes samples as Examples that TensorFlow reads too, and returns the files' paths.

    `tfrecords(path)` gives them back in order, with the same fields, dtypes, shapes and class
    names. Images that are still paths are stored as their files' bytes. Earlier output of this name
    is replaced, but not before the new one is complete.

    Args:
        samples: A `Dataset`, or any iterable of dicts, of protobuf messages or of bytes.
        path: The file to write, or the NAME of the shards `NAME-00000-of-00008` and so on.
        shards: How many files share the samples.
        compression: `None`, `"gzip"` or `"zlib"`. Compressed files cannot be indexed.
        classes: Class names by label. By default they are the dataset's.

    Example:
        >>> fl.write_tfrecords(fl.image_folder("photos").shuffle(), "records/train", shards=8)
    """
    if isinstance(samples, Mapping | str | bytes) or not isinstance(samples, Iterable):
        raise UsageError(
            f"write_tfrecords takes the samples first and then the path, but got {samples!r:.60}."
        )
    output = sets.check_output(path)
    shards = arguments.whole("shards", shards)
    check_compression(compression)
    if isinstance(samples, Dataset):
        classes = samples.classes if classes is None else classes
        plan = Plan(samples._recipe)
        if plan.is_endless() and plan.most_steps is None:
            raise UsageError("This dataset never ends, and would fill the disk. Remove repeat().")
    classes = given_classes(classes)
    targets = [output] if shards == 1 else sets.shard_paths(output, shards)
    with closing(sets.Staging(output)) as staging:
        if shards > 1:
            staging.clear_leftovers()
        written = _write_shards(samples, staging, output, shards, compression)
        staging.publish(targets, side_file(written, classes))
    return targets


def _write_shards(
    samples: Iterable[Any], staging: sets.Staging, output: str, shards: int, compression: str | None
) -> list[Written]:
    """Shards hold equal runs of the samples. To know their number, they may be written twice."""
    encoder = Encoder()  # One for all, so that a sample that does not fit is named at once.

    def write(name: object, records: Iterable[Any], compression: str | None) -> Written:
        return ShardWriter(staging.path(name), output, compression, encoder).write_all(records)

    spool = None
    try:
        count = len(samples) if shards > 1 else 0  # type: ignore[arg-type]
    except TypeError:
        spool = write("spool", samples, None)
        samples, count = read_payloads(staging.path("spool")), spool.records
    rest = iter(samples)
    runs = (islice(rest, len(sets.run_of(number, shards, count))) for number in range(shards - 1))
    written = [write(number, run, compression) for number, run in enumerate([*runs, rest])]
    return [shard._replace(features=spool.features) for shard in written] if spool else written
