"""The side file, `.NAME.feedline.json`: what the records of NAME cannot say about themselves.

It is a stored format. docs/records.md describes it.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from feedline.errors import DataError
from feedline.records.features import Feature

_VERSION = 1


@dataclass(frozen=True)
class SideFile:
    features: dict[str, Feature]
    classes: Sequence[str] | None
    records: Sequence[int]
    """The number in each shard."""

    def dumps(self) -> str:
        features = {
            field: {"dtype": f.dtype, "shape": f.shape, "raw": f.raw, "name": f.name}
            for field, f in self.features.items()
        }
        classes = None if self.classes is None else list(self.classes)
        content = {"features": features, "classes": classes, "records": list(self.records)}
        return json.dumps({"version": _VERSION, **content}) + "\n"

    @classmethod
    def loads(cls, text: bytes, path: str) -> "SideFile":
        try:
            content = json.loads(text)
            if content["version"] != _VERSION:
                raise ValueError(f"it is of version {content['version']}, so upgrade Feedline")
            features = {
                field: Feature(f["dtype"], f["shape"], raw=f["raw"], name=f["name"])
                for field, f in content["features"].items()
            }
            classes = None if content["classes"] is None else list(map(str, content["classes"]))
            return cls(features, classes, list(map(int, content["records"])))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise DataError(
                f"{path}: cannot read this side file ({error}). If you delete it, the records "
                "still load, without their class names and exact dtypes."
            ) from error


def side_path(output: str) -> str:
    """The side file of the file or set of shards that was written as `output`."""
    folder, slash, name = output.rpartition("/")
    return f"{folder}{slash}.{name}.feedline.json"
