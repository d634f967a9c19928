"""The public writers of TFRecord files."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import islice
from types import TracebackType
from typing import Any, Self

from feedline import arguments
from feedline.dataset import Dataset, tool_loader
from feedline.errors import UsageError
from feedline.io.paths import PathLike
from feedline.plan.plan import Plan
from feedline.plan.tables import Table
from feedline.records import shards as sets
from feedline.records.encoder import Encoder
from feedline.records.tfrecord import check_compression, read_payloads
from feedline.records.writing.output import Output, check_output, replaced_by
from feedline.records.writing.pictures import ReadPictures
from feedline.records.writing.shard_writer import ShardWriter, Written
from feedline.records.writing.single import SingleFile
from feedline.sources.labels import given_classes


class TFRecordWriter:
    """Writes one TFRecord file, which appears under its name only when it is closed.

    If the `with` block ends in an exception, nothing is written and an earlier file of that name
    stays as it was. A writer that is never closed publishes its file when it is dropped or the
    program ends. After an uncaught exception it keeps the records under a name that it prints.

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
        self._path = check_output(path)
        self._file = SingleFile(self._path, check_compression(compression), given_classes(classes))
        weakref.finalize(self, self._file.left_open)

    def write(self, record: Mapping[str, Any] | bytes | Any) -> None:
        """Adds a sample as an Example, or a protobuf message or bytes as they are.

        Example:
            >>> writer.write({"image": Path("cat.jpg"), "label": 0})
        """
        if self._file.closed:
            raise UsageError(f"{self._path}: this writer is closed.")
        self._file.write(record)

    def close(self) -> None:
        """Finishes the file and gives it its name. The `with` in `TFRecordWriter` calls this."""
        self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            self.close()
        self._file.discard()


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
    names. Images that are still paths are stored as their files' bytes. Earlier records of this
    name are replaced, in one step and not before the new ones are complete. Writing no samples over
    them is refused, and so is writing over any other kind of file.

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
    output = check_output(path)
    shards = arguments.whole("shards", shards)
    check_compression(compression)
    if isinstance(samples, Dataset):
        classes = samples.classes if classes is None else classes
        plan = Plan(samples._recipe)
        if plan.is_endless() and plan.most_steps is None:
            raise UsageError("This dataset never ends, and would fill the disk. Remove repeat().")
        if not plan.batch:  # Batches are refused, and the encoder says why.
            more = plan.base.path_fields if isinstance(plan.base, Table) else frozenset()
            samples = samples.map(ReadPictures(plan.base.folder, check=False, more=more))
        samples = tool_loader(samples, on_error="raise", seek_cache=0)
    classes = given_classes(classes)
    targets = [output] if shards == 1 else sets.shard_paths(output, shards)
    replaced_by(output, targets)
    with closing(Output(output)) as files:
        files.publish(targets, _write_shards(samples, files, targets, compression), classes)
    return targets


def _write_shards(
    samples: Iterable[Any], files: Output, targets: Sequence[str], compression: str | None
) -> list[Written]:
    """Shards hold equal runs of the samples. To know their number, they may be written twice."""
    encoder = Encoder()  # One for all, so that a sample that does not fit is named at once.

    def write(path: str, records: Iterable[Any], compression: str | None) -> Written:
        return ShardWriter(path, files.output, compression, encoder).write_all(records)

    spool, shards = None, len(targets)
    try:
        count = len(samples) if shards > 1 else 0  # type: ignore[arg-type]
    except TypeError:
        spool = write(files.scratch("spool"), samples, None)
        samples, count = read_payloads(files.scratch("spool")), spool.records
    rest = iter(samples)
    runs = (islice(rest, len(sets.run_of(number, shards, count))) for number in range(shards - 1))
    written = [
        write(files.staged(target), run, compression)
        for target, run in zip(targets, [*runs, rest], strict=True)
    ]
    return [shard._replace(features=spool.features) for shard in written] if spool else written
