"""What a new set of record files may replace, and the steps that put it there."""

import os
from collections.abc import Sequence

from feedline.errors import DataError, UsageError
from feedline.io import paths, storage
from feedline.io.publish import Publication, status_of
from feedline.records.features import Feature
from feedline.records.shards import Shard, first_header, shard_paths, shards_of, side_path
from feedline.records.sidefile import Checksums, SideFile
from feedline.records.writing.shard_writer import Written, features_of


def check_output(path: paths.PathLike) -> str:
    output = paths.normalize(path)
    if storage.is_remote(output):
        raise UsageError(
            f"{output}: records can only be written to local paths. Upload them after."
        )
    if os.path.isdir(output) or not os.path.basename(output):
        raise UsageError(
            f"{output} is a folder. Give a name in it: {os.path.join(output, 'train')}"
        )
    if os.path.exists(output) and not os.path.isfile(output):
        raise UsageError(f"{output} is a device or a pipe, but records need a regular file.")
    return output


def replaced_by(output: str, targets: Sequence[str]) -> list[str]:
    """The record files that go when `targets` are written as `output`. No other file may."""
    names = dict.fromkeys([output, *targets])
    old = []
    for path in names | dict.fromkeys(_earlier_shards(output, single=len(names) == 1)):
        try:
            header = first_header(path)
        except FileNotFoundError:
            continue
        if header is not None and (path in names or _is_our_shard(path)):
            old.append(path)
        elif path in names:
            raise UsageError(
                f"{path} is not a TFRecord file, so it is not replaced. Choose another name for "
                "the records, or delete it."
            )
        elif header:
            raise UsageError(
                f"{path} holds other records, which would be read together with the shards of "
                f"{output}. Choose another name, or move that set away."
            )
    return old


def _earlier_shards(output: str, single: bool) -> list[str]:
    """Listing the folder for each of many single files would take quadratic time. Shards that we
    wrote have a side file, which tells their names."""
    try:
        if single:
            with open(path := side_path(output), "rb") as file:
                return shard_paths(output, len(SideFile.loads(file.read(), path).records))
    except FileNotFoundError:
        return []
    except DataError:
        pass
    return shards_of(output) if status_of(os.path.dirname(output) or os.curdir) else []


def _is_our_shard(path: str) -> bool:
    shard = Shard.of(path)
    return path == f"{shard.output}-{shard.number:05d}-of-{shard.total:05d}"


class Output(Publication):
    """The files of one set of records, and their side file."""

    def staged(self, target: str) -> str:
        return self.path(os.path.basename(target))

    def publish(
        self,
        targets: Sequence[str],
        shards: Sequence[Written],
        classes: Sequence[str] | None,
        features: dict[str, Feature] | None = None,
    ) -> None:
        """Replaces the earlier set of this name. `features` stands in for those of the shards."""
        output, *targets = (
            os.path.join(self.parent, os.path.basename(path)) for path in (self.output, *targets)
        )
        has_side = self.describe(output, targets, shards, classes, features)
        with self.publishing():
            old = replaced_by(output, targets)
            if not any(shard.records for shard in shards) and any(map(first_header, old)):
                raise DataError(
                    f"{self.output}: there are no samples to write, so its records are not "
                    "replaced. Was the generator used up? To empty it, delete it first."
                )
            # Readers look for the side file in its final place only, so it is the first step.
            steps = {side_path(output): True} if has_side else {}
            for side in map(side_path, dict.fromkeys([output, *old])):
                if status_of(side):
                    steps.setdefault(side, False)
            steps |= dict.fromkeys(targets, True)
            steps |= {path: False for path in old if path not in steps}
            self.commit({os.path.basename(path): is_new for path, is_new in steps.items()})

    def describe(
        self,
        output: str,
        targets: Sequence[str],
        shards: Sequence[Written],
        classes: Sequence[str] | None,
        features: dict[str, Feature] | None = None,
    ) -> bool:
        """Writes the side file, unless there is only one file and nothing to tell of it."""
        features = features_of(shards) if features is None else features
        if list(targets) == [output] and not features and classes is None:
            return False
        checksums = [
            Checksums.of(self.staged(target), shard.first)
            for target, shard in zip(targets, shards, strict=True)
        ]
        side = SideFile(features, classes, [shard.records for shard in shards], checksums)
        with open(self.staged(side_path(output)), "w", encoding="ascii") as file:
            file.write(side.dumps())
        return True
