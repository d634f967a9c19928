"""What is measured, and who runs it. Every environment imports this, so it needs no package."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MEAN = (123.675, 116.28, 103.53)
STD = (58.395, 57.12, 57.375)
CSV_FEATURES = [f"x{i}" for i in range(20)]
WINDOW = 4096  # Peers shuffle records in a window; Feedline shuffles them globally.

# Recipe: the shape of one sample, and the range of its values.
OUTPUTS = {
    "crop": ((208, 208, 3), -100, 100),
    "imagenet": ((224, 224, 3), -2.13, 2.65),
    "one-hot": ((224, 224, 3), -2.13, 2.65),
    "function": ((224, 224, 3), -2.13, 2.65),
    "resize": ((200, 200, 3), 0, 255),
    "records": ((60, 60, 3), -0.5, 0.5),
    "cifar": ((32, 32, 3), 0, 1),
    "csv": ((20,), -10, 10),
    "pack": ((), 1, 1.2),  # Bytes written for each byte of the photos.
}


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

    @property
    def is_peer(self) -> bool:
        return self.env != "feedline"


ISAS = ("avx2", "neon", "portable")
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

WORKLOADS = {
    "crop": Workload("crop", "pets", 2048, 64, (*_PHOTO, "feedline.tf1")),
    "resize": Workload("resize", "pets", 2048, 64, (*_PHOTO, "feedline.tf1")),
    "imagenet": Workload("imagenet", "imagenet", 2048, 64, _PHOTO),
    "imagenet-packed": Workload("imagenet", "packed", 2048, 64, ("feedline",)),
    "imagenet-one-hot": Workload("one-hot", "imagenet", 2048, 64, ("feedline",)),
    "imagenet-mixed": Workload("imagenet", "mixed", 2048, 64, ("feedline",)),
    "batch-1": Workload("imagenet", "imagenet", 256, 1, (*_CASE, "dataloader-inline")),
    "batch-8": Workload("imagenet", "imagenet", 256, 8, _CASE),
    "function": Workload("function", "imagenet", 256, 64, _CASE),
    "progressive": Workload("imagenet", "progressive", 256, 64, _CASE),
    "png": Workload("imagenet", "png", 256, 64, _CASE),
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

GIL_WORKLOADS = ("crop", "resize", *(name for name in WORKLOADS if name.startswith("imagenet")))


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


def solarize(pixels: Any) -> Any:
    """The NumPy step in the middle of the `function` recipe, on uint8 pixels."""
    return pixels ^ ((pixels >> 7) * 255)
