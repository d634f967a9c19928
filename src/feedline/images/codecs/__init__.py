"""The codec interface, and its implementations: native JPEG, native PNG, and libraries."""

from feedline.images.codecs.interface import Codec, Headers, Statuses
from feedline.images.codecs.jpeg import JpegCodec, SeekCache, SeekIndex
from feedline.images.codecs.library import ImageInfo, LibraryCodec, describe_image, require_image
from feedline.images.codecs.png import PngCodec

__all__ = [
    "Codec",
    "Headers",
    "ImageInfo",
    "JpegCodec",
    "LibraryCodec",
    "PngCodec",
    "SeekCache",
    "SeekIndex",
    "Statuses",
    "describe_image",
    "require_image",
]
