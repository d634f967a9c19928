"""What the engine asks of a source.

A source is immutable and can be pickled. Making one lists files and checks arguments; anything
slower, such as building an index, waits for first use. A bad sample is a failure in the chunk
(`Chunk.fail`), while an exception ends the run under every `on_error` policy.

The arrays in a returned chunk belong to the engine, so they must not be views of the source's own.
In a batch, a list of numbers or arrays is stacked unless its field is in `ragged`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence, Set
from contextlib import closing, suppress
from types import MappingProxyType

import numpy as np

from feedline.data.chunk import Chunk
from feedline.data.columns import Blobs
from feedline.errors import FeedlineError

_MOST_COUNTED = 4 << 30  # Bytes. An error must not wait for a whole large stream.


class Source(ABC):
    classes: Sequence[str] | None = None
    """Class names by label number."""
    category_ids: Sequence[int | str] | None = None
    """What its file calls each class, by label number."""
    ragged: frozenset[str] = frozenset()
    """Fields of variable length: lists in a batch, unless it has a `pad_value` for them."""
    roles: Mapping[str, str | None] = MappingProxyType({})
    """How fields of its own follow the image, as `Dataset.link` would say."""
    upright: bool = False
    """Whether its masks and boxes are known to lie on the photo as its EXIF data turns it."""
    remote: bool = False
    """Whether reading mostly waits for a network, so that more reads should be in flight."""
    hint: str = ""
    """For the error about a state from other data: what gives the samples that release 0.1 gave."""
    folder: str = ""
    """Where the relative paths in its samples start from: the current folder when it was made."""

    @abstractmethod
    def describe(self) -> str:
        """One line for `explain()`, such as `image_folder("train")`."""

    @abstractmethod
    def fingerprint(self) -> str:
        """What a saved loader state knows this data by.

        It is the same after the data is moved or copied, and differs for other data or another
        order of samples. It is stored in states, so its value must never change between releases.
        """

    def content(self) -> str:
        """A digest of what `fingerprint` overlooks. States store it too, from version 2 on."""
        return ""


class Indexed(Source):
    """A source with a length and random access."""

    path_fields: frozenset[str] = frozenset()
    """The fields that are known to hold the paths of pictures."""
    lists_files: bool = False
    """Whether `names` are those of pictures, on a disk or in an archive."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, indices: np.ndarray) -> Chunk:
        """The samples at these int64 indices, which may repeat. Called from many threads."""

    def only(self, fields: Set[str]) -> "Indexed":
        """The same samples with at least those of these fields that they have, if that is less to
        read. A fault in another field then fails no sample."""
        return self

    def shuffle_advice(self, window: int | None) -> str | None:
        """A warning, if shuffling with this window, or with none, would be very slow."""
        return None

    def labels(self) -> np.ndarray | None:
        """Every sample's `label`, where that is known without reading the samples."""
        return None

    def names(self) -> Blobs | None:
        """Every sample's name below the data's root, as UTF-8, if samples have names."""
        return None

    def origin(self, index: int) -> str | None:
        """Where a sample is listed, such as `train.txt:12`, if its key does not say. For errors."""
        return None


class Stream(Source):
    """A source that can only be read from start to end."""

    reason: str
    """Why there is no random access, such as `train.gz is compressed`."""
    repeatable: bool = True
    """Whether every process gets the same samples in the same order."""
    holds_images: bool = False
    """Whether images come as bytes and not as URLs, so that its own threads do all the waiting."""

    @abstractmethod
    def read(self, shuffle: Callable[[int], np.ndarray] | None) -> Generator[Chunk, None, None]:
        """One epoch, in chunks of any size, in an order that never depends on timing.

        Under `Dataset.shuffle`, `shuffle(n)` gives this epoch's permutation of `n` files; without
        it, samples come in stored order. Closing the generator ends any threads that it started.
        """

    def count(self, most: int) -> int:
        """A number of samples that an epoch has at least. It need not go past `most`."""
        samples = held = 0
        with closing(self.read(None)) as chunks, suppress(FeedlineError):
            for chunk in chunks:
                samples, held = samples + len(chunk), held + int(chunk.slot_bytes().sum())
                if samples >= most or held > _MOST_COUNTED:
                    break
        return samples
