"""What every format gives: the facts in a file's header, and then its stored values."""

from abc import ABC, abstractmethod

import numpy as np
from PIL import Image

from feedline.images.layout import Decoding

Stored = Image.Image | np.ndarray
"""A whole image: Pillow's if 8 bits a sample are all that is needed of it, or else an array
`[height, width, bands]`."""

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


class Picture(ABC):
    """An image whose header has been read."""

    format: str
    mode: str
    """Pillow's name for it, where Pillow has one."""
    height: int
    width: int
    """As stored."""
    orientation = 1
    bands: int
    colour_bands: int
    """How many of the first bands are one of `MODES`. The others are measurements."""
    dtype: np.dtype = np.dtype(np.uint8)
    stated_white: int | None = None
    """The value of white, where the header puts it below the largest of the dtype."""
    photo = False
    """Whether its format is one for viewing, in which more than 8 bits only add finer shades."""
    lossy = False
    """Whether its compression changes values."""

    @abstractmethod
    def load(self, decoding: Decoding) -> Stored:
        """Decodes all of it, so that whether it fails never depends on the window."""

    @property
    def white(self) -> int:
        return self.stated_white or white_of(self.dtype)

    @property
    def content(self) -> str:
        """The start of a message."""
        bands = f"{self.bands} band{'s' * (self.bands > 1)}"
        return f"the {self.format} image holds {bands} of {self.dtype}"


def white_of(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)
