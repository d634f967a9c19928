"""Pixels as image files, for `pack` and `unpack`. No value is ever wrapped or clipped."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline.data.chunk import Sample
from feedline.errors import DataError

# What Pillow writes and `DecodeMask` reads back unchanged, for one channel.
_FORMATS = {"bool": "PNG", "uint8": "PNG", "uint16": "PNG", "int32": "TIFF", "float32": "TIFF"}


@dataclass(frozen=True)
class Encode:
    """Stores the image as a JPEG, or as a PNG if it has alpha, and the mask without loss."""

    quality: int

    def __call__(self, sample: Sample) -> Sample:
        image = np.atleast_3d(sample["image"])
        if image.dtype != np.uint8:
            raise DataError(f"a JPEG cannot hold {image.dtype} pixels. Pass --raw to keep them.")
        if image.shape[2] in (2, 4):
            sample["image"] = _save(image, "PNG")
        else:
            sample["image"] = _save(image, "JPEG", quality=self.quality)
        if isinstance(mask := sample.get("mask"), np.ndarray):
            if (encoded := exact_image(mask)) is None:
                raise DataError(
                    f"no image format holds the values of this {mask.dtype} mask of shape "
                    f"{mask.shape}. Pass --raw to keep them."
                )
            sample["mask"] = encoded
        return sample


def exact_image(pixels: np.ndarray, prefer_png: bool = False) -> bytes | None:
    """A PNG or TIFF file with just these values, if one can hold them.

    It keeps their dtype where it can, unless `prefer_png` lets whole numbers become uint16.
    """
    if (pixels := np.atleast_3d(pixels)).ndim != 3 or pixels.dtype.kind not in "buif":
        return None
    if pixels.shape[2] != 1:
        dtypes = ["uint8"] if 2 <= pixels.shape[2] <= 4 and pixels.dtype.kind != "f" else []
    elif pixels.dtype.kind == "f":
        dtypes = ["float32"]
    elif pixels.dtype.name in ("bool", "uint8", "uint16"):
        dtypes = [pixels.dtype.name]
    else:
        dtypes = ["uint16", "int32"] if prefer_png else ["int32"]
    for dtype in dtypes:
        with np.errstate(over="ignore"):
            stored = pixels.astype(dtype, copy=False)
        if stored is pixels or np.array_equal(stored, pixels, equal_nan=True):
            if _FORMATS[dtype] == "PNG":
                return _save(stored, "PNG")
            return _save(stored, "TIFF", compression="tiff_adobe_deflate")
    return None


def _save(pixels: np.ndarray, format: str, **options: Any) -> bytes:
    from PIL import Image

    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.save(encoded := io.BytesIO(), format, **options)
    return encoded.getvalue()
