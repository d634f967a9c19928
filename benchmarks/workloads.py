"""What is measured, and who runs it. Every environment imports this, so it needs no package."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Contender:
    module: str
    env: str = "feedline"
    epochs: int = 1  # At least this many a round.
    threads: int | None = None
    processes: int = 1
    samples: int | None = None  # Fewer than the workload has, to keep the rounds short.
    options: dict[str, Any] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    optional: str = ""  # A package without which the contender is skipped.

    @property
    def is_peer(self) -> bool:
        return self.env != "feedline"


ISAS = ("avx512", "avx2", "neon", "portable")
CONTENDERS = {
    "feedline": Contender("ours", epochs=4),
    "feedline-no-seek": Contender("ours", options={"seek_cache": 0}),
    "feedline-1-thread": Contender("ours", epochs=3, threads=1, samples=1024),
    "feedline-2-processes": Contender("ours", epochs=3, threads=1, processes=2, samples=1024),
    **{
        f"feedline-{isa}": Contender(
            "ours",
            epochs=3,
            samples=256 if isa == "portable" else 1024,
            variables={"FEEDLINE_ISA": isa},
        )
        for isa in ISAS
    },
    "feedline-in-pytorch": Contender("script", epochs=2, options={"feedline": True}),
    "feedline.tf1": Contender("queues", options={"library": "feedline.tf1"}),
    "feedline.tf1-single": Contender("queues", options={"library": "feedline.tf1", "single": True}),
    "queues": Contender("queues", "tensorflow", options={"library": "tensorflow.compat.v1"}),
    "queues-single": Contender(
        "queues", "tensorflow", options={"library": "tensorflow.compat.v1", "single": True}
    ),
    "tf.data": Contender("tf_data", "tensorflow"),
    "dataloader": Contender("dataloader", "vision"),
    "dataloader-inline": Contender("dataloader", "vision", options={"inline": True}),
    "dali": Contender("dali", "vision"),
    "pool": Contender("pool", "vision"),
    "ffcv": Contender("ffcv", "vision", optional="ffcv"),
    "turboloader": Contender("turboloader", "vision", optional="turboloader"),
    "timm": Contender("pillow", "vision"),
    "torchvision": Contender("pillow", "vision"),
    "albumentations": Contender("opencv", "vision", variables={"NO_ALBUMENTATIONS_UPDATE": "1"}),
    "webdataset": Contender("published", "vision"),
    "datasets": Contender("published", "vision", variables={"HF_HUB_OFFLINE": "1"}),
    "pytorch": Contender("script", "vision"),
}


@dataclass(frozen=True)
class Workload:
    recipe: str
    data: str  # A key of `data.MAKERS`.
    samples: int
    batch: int
    contenders: tuple[str, ...]
    epochs: int = 4  # Lowers the contenders' least number where an epoch is long.


_VARIANTS = ("no-seek", "1-thread", "2-processes", *ISAS)
_PHOTO = (
    "feedline",
    *(f"feedline-{variant}" for variant in _VARIANTS),
    *("queues", "tf.data", "dataloader", "dali", "pool"),
)
_TABLE = ("feedline", "feedline.tf1", "feedline.tf1-single", "queues", "queues-single", "tf.data")
_CASE = ("feedline", "dataloader")
_OURS = ("feedline", "feedline-no-seek")
_RECIPE = (*_OURS, "torchvision", "albumentations")
_CONVERTING = ("ffcv", "turboloader")
_SCRIPT = ("feedline-in-pytorch", "pytorch")

WORKLOADS = {
    "crop": Workload("crop", "pets", 2048, 64, (*_PHOTO, "feedline.tf1")),
    "resize": Workload("resize", "pets", 2048, 64, (*_PHOTO, "feedline.tf1")),
    "imagenet": Workload("imagenet", "imagenet", 2048, 64, (*_PHOTO, *_CONVERTING)),
    "decoded-once": Workload("decoded-once", "imagenet", 2048, 64, ("feedline", *_CONVERTING)),
    "imagenet-packed": Workload("imagenet", "packed", 2048, 64, ("feedline",)),
    "imagenet-one-hot": Workload("one-hot", "imagenet", 2048, 64, ("feedline",)),
    "imagenet-mixed": Workload("imagenet", "mixed", 2048, 64, ("feedline",)),
    "deit": Workload("deit", "imagenet", 1024, 64, (*_OURS, "timm", "albumentations"), epochs=2),
    "simclr": Workload("simclr", "imagenet", 1024, 64, _RECIPE, epochs=2),
    "dino": Workload("dino", "imagenet", 1024, 16, _RECIPE, epochs=2),
    "detect": Workload("detect", "coco", 1024, 16, _RECIPE, epochs=2),
    "segment": Workload("segment", "masks", 1024, 16, _RECIPE, epochs=2),
    "png": Workload("png", "png", 1024, 64, (*_RECIPE, "dataloader"), epochs=2),
    "tar": Workload("tar", "tar", 2048, 64, ("feedline-no-seek", "webdataset")),
    "parquet": Workload("parquet", "parquet", 2048, 64, ("feedline-no-seek", "datasets")),
    "script": Workload("script", "imagenet", 2048, 64, _SCRIPT),
    "custom": Workload("custom", "imagenet", 1024, 64, _SCRIPT),
    "python": Workload("python", "imagenet", 1024, 64, _SCRIPT),
    "batch-1": Workload("imagenet", "imagenet", 256, 1, (*_CASE, "dataloader-inline")),
    "batch-8": Workload("imagenet", "imagenet", 256, 8, _CASE),
    "function": Workload("function", "imagenet", 256, 64, _CASE),
    "progressive": Workload("imagenet", "progressive", 256, 64, _CASE),
    "12-megapixel": Workload("imagenet", "large", 16, 4, _CASE),
    "records": Workload("records", "records", 20_000, 256, _TABLE),
    "records-10x": Workload("records", "records", 200_000, 256, ("feedline",), epochs=2),
    "cifar": Workload("cifar", "cifar", 50_000, 256, _TABLE),
    "cifar-10x": Workload("cifar", "cifar", 500_000, 256, ("feedline",), epochs=2),
    "csv": Workload("csv", "csv", 200_000, 256, _TABLE),
    "csv-10x": Workload("csv", "csv", 2_000_000, 256, ("feedline",), epochs=2),
    "pack": Workload("pack", "imagenet", 2048, 2048, ("feedline", "tf.data"), epochs=2),
}

# These take their turns in the rounds of another workload, and are compared with it.
BASES = {
    "imagenet-packed": "imagenet",
    "imagenet-one-hot": "imagenet",
    "imagenet-mixed": "imagenet",
    "records-10x": "records",
    "cifar-10x": "cifar",
    "csv-10x": "csv",
}

_RECIPES = {"deit": 3.5, "simclr": 3, "dino": 3.5, "detect": 2.5, "segment": 4, "png": 2.5}

# Workload: the contender that is judged, and the ratio to the fastest peer that it aims at.
TARGETS = {
    **{name: ("feedline-no-seek", ratio) for name, ratio in _RECIPES.items()},
    "tar": ("feedline-no-seek", 8),
    "parquet": ("feedline-no-seek", 6),
    "script": ("feedline-in-pytorch", 5),
    "custom": ("feedline-in-pytorch", 2.5),
    "python": ("feedline-in-pytorch", 0.9),
    "pack": ("feedline", 1.5),
}

# Workload: the contender whose use of the GIL is measured.
GIL_WORKLOADS = {
    **{name: "feedline" for name in WORKLOADS if name.startswith(("crop", "resize", "imagenet"))},
    **dict.fromkeys(_RECIPES, "feedline-no-seek"),
}


@dataclass(frozen=True)
class Job:
    """One contender's turn at one workload."""

    recipe: str
    path: str
    samples: int
    batch: int
    threads: int
    options: dict[str, Any]
    epochs: int
    seconds: float

    @property
    def steps(self) -> int:
        return -(-self.samples // self.batch)

    def photos(self) -> tuple[list[str], list[int]]:
        """The paths and labels of a photo workload, whose class folders are named by number."""
        paths = sorted(Path(self.path).glob("*/*"))
        return [str(path) for path in paths], [int(path.parent.name) for path in paths]

    def pairs(self) -> list[list[str]]:
        """The paths of the photos, and those of their masks."""
        return [sorted(map(str, Path(self.path, part).glob("*/*"))) for part in ("image", "mask")]

    def objects(self) -> tuple[list[str], list[list], list[list[int]]]:
        """The paths of a COCO file's photos, and for each its boxes' corners and their labels."""
        coco = json.loads(Path(self.path, "coco.json").read_bytes())
        paths = [f"{self.path}/image/{image['file_name']}" for image in coco["images"]]
        corners, labels = [[] for _ in paths], [[] for _ in paths]
        for entry in coco["annotations"]:
            x, y, width, height = map(float, entry["bbox"])
            corners[entry["image_id"]].append([x, y, x + width, y + height])
            labels[entry["image_id"]].append(entry["category_id"])
        return paths, corners, labels


def read_through(path: Path) -> None:
    """Brings the files into the page cache."""
    for file in [path] if path.is_file() else filter(Path.is_file, path.rglob("*")):
        with file.open("rb") as stream:
            while stream.read(1 << 20):
                pass
