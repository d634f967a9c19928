"""What each recipe must give, and the numbers that all contenders share. It needs no package."""

from dataclasses import dataclass
from typing import Any

MEAN = (123.675, 116.28, 103.53)
STD = (58.395, 57.12, 57.375)
CSV_FEATURES = [f"x{i}" for i in range(20)]
STORED = 256  # The side of a photo that is decoded once, and served from its pixels.
WINDOW = 4096  # Peers shuffle records in a window; Feedline shuffles them globally.

POLICY, ERASING, MIXUP, CUTMIX = "rand-m9-mstd0.5-inc1", 0.25, 0.8, 1.0
CLASSES, SMOOTHING = 1000, 0.1
BOXES = 3  # In each photo, one of each class.
GREY = 114  # Around the letterbox.
SEGMENTS = (5, 10, 15)  # In each mask, on 0. They lie apart, so that blending them shows.
VOID = 255  # A mask's padding.

# Brightness, contrast, saturation and hue.
JITTER = {
    "simclr": (0.8, 0.8, 0.8, 0.2),
    "dino": (0.4, 0.4, 0.2, 0.1),
    "detect": (0.4, 0, 0.7, 0.015),
    "segment": (0.4, 0.4, 0.4, 0.1),
}


@dataclass(frozen=True)
class View:
    """Crop, flip, jitter at 0.8, grey at 0.2, and then blur and solarise with these chances."""

    size: int
    scale: tuple[float, float]
    blur: float
    solarize: float = 0


VIEWS = {
    "simclr": [View(224, (0.08, 1), 0.5)] * 2,
    "dino": [
        View(224, (0.4, 1), 1),
        View(224, (0.4, 1), 0.1, solarize=0.2),
        *[View(96, (0.05, 0.4), 0.5)] * 8,
    ],
}


@dataclass(frozen=True)
class Output:
    shapes: tuple[tuple[int, ...], ...]  # Of each view of one sample.
    low: float = -2.13
    high: float = 2.65
    spread: float = 1  # A batch's values span at least this.
    dtype: str = "float32"
    targets: str = ""  # What `checks` looks for after the images, beyond a row for each sample.


_PLANES = (3, 224, 224)
OUTPUTS = {
    "crop": Output(((208, 208, 3),), -100, 100),
    **dict.fromkeys(("imagenet", "one-hot", "function"), Output(((224, 224, 3),))),
    "decoded-once": Output(((224, 224, 3),), targets="labels"),
    "resize": Output(((200, 200, 3),), 0, 255, 50),
    "records": Output(((60, 60, 3),), -0.5, 0.5, 0.2),
    "cifar": Output(((32, 32, 3),), 0, 1, 0.2),
    "csv": Output(((20,),), -10, 10, 4),
    "pack": Output(((),), 1, 1.2, 0),  # Bytes written for each byte of the photos.
    "deit": Output((_PLANES,), -7, 7, targets="mixed labels"),  # The noise is normal.
    **{
        name: Output(tuple((3, view.size, view.size) for view in views), targets="labels")
        for name, views in VIEWS.items()
    },
    "detect": Output(((3, 640, 640),), 0, 255, 50, "uint8", "boxes"),
    "segment": Output(((3, 512, 512),), targets="masks"),
    **dict.fromkeys(
        ("png", "tar", "parquet", "script", "custom", "python"),
        Output((_PLANES,), targets="labels"),
    ),
}


def solarize(pixels: Any) -> Any:
    """The NumPy step in the middle of the `function` recipe, on uint8 pixels."""
    return pixels ^ ((pixels >> 7) * 255)
