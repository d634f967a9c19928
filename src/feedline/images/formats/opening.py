"""Chooses the format of a file, by its content."""

from collections.abc import Callable

from PIL import ImageFile

from feedline.images.formats import heif, pillow, png, tiff
from feedline.images.formats.jpeg import JpegPicture
from feedline.images.formats.jpeg2000 import Jpeg2000Picture
from feedline.images.formats.netpbm import NetpbmPicture
from feedline.images.formats.picture import Picture

_BY_PILLOWS_NAME: dict[str | None, Callable[[ImageFile.ImageFile, bytes, float], Picture]] = {
    "JPEG": JpegPicture,
    "MPO": JpegPicture,
    "JPEG2000": Jpeg2000Picture,
    "PPM": NetpbmPicture,
}


def open_picture(data: bytes, max_pixels: float, channels: int | None = None) -> Picture:
    """Reads the header. `channels` is the count that the user has stated, if any."""
    if data.startswith(png.SIGNATURE):
        return png.PngPicture(data, max_pixels)
    if data.startswith(tiff.SIGNATURES):
        return tiff.open_tiff(data, max_pixels, channels)
    if heif.is_heif(data):
        return heif.HeifPicture(data, max_pixels)
    image = pillow.identify(data, max_pixels)
    return _BY_PILLOWS_NAME.get(image.format, pillow.PillowPicture)(image, data, max_pixels)


def require_image(start: bytes, max_pixels: float) -> None:
    """Refuses a file whose first bytes rule out every format."""
    if not heif.is_heif(start):
        pillow.require_image(start, max_pixels)
