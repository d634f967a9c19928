"""What one transform hands to the next, and how that relates to the engine's arrays."""

import io
import os
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from PIL import Image

from feedline.images.forms import from_pillow, is_pillow
from feedline.names import printable


class Declined(Exception):
    """Says why a transform has to run as it is."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Declined(reason)


@dataclass
class Value:
    """What a transform would get. Its rule changes this to what it would give."""

    kind: Literal["pillow", "tensor", "tv_image", "tensor_features", "array_features"] = "pillow"
    """The features are what Hugging Face's processors give."""
    floats: bool = False
    grey: bool = False

    def require_pillow(self) -> None:
        require(self.kind == "pillow", "it gets a tensor")

    def require_tensor(self) -> None:
        require(self.kind != "pillow", "it takes a tensor, and no native step before it makes one")

    def require_bytes(self) -> None:
        require(not self.floats, "it gets floats, and its native op takes uint8")

    def wrap(self, pixels: np.ndarray) -> Any:
        """The native ops' result as that kind of value."""
        if self.kind == "pillow":
            return as_pillow(pixels)
        if self.kind == "array_features":
            return _features(pixels)
        import torch

        tensor = torch.from_numpy(pixels)
        if self.kind == "tv_image":
            from torchvision import tv_tensors

            return tv_tensors.Image(tensor)
        return tensor if self.kind == "tensor" else _features(tensor)


def _features(pixels: Any) -> Any:
    from transformers.image_processing_base import BatchFeature

    return BatchFeature({"pixel_values": [pixels]})


def as_pillow(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def as_arrays(value: Any) -> Any:
    """What a transform gave, with arrays in place of its images and tensors."""
    if is_pillow(value):
        return np.atleast_3d(from_pillow(value, "image"))
    if isinstance(value, list | tuple):
        return [as_arrays(item) for item in value]
    return value.numpy(force=True) if hasattr(value, "__torch_function__") else value


def is_file(value: Any) -> bool:
    return isinstance(value, str | os.PathLike | bytes | bytearray | memoryview)


def opened(value: Any) -> Any:
    """A path or an encoded file as torchvision loads it. Anything else stays as it is."""
    if not is_file(value):
        return value
    named = isinstance(value, str | os.PathLike)
    try:
        with Image.open(value if named else io.BytesIO(value)) as image:
            return image.convert("RGB")
    except Exception as error:  # It keeps its type, which the user's code may catch.
        if named:
            error.add_note(f"The file is {printable(os.fsdecode(value))}.")
        raise
