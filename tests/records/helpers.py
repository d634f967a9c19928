"""TFRecord files made without the code under test: bit-by-bit checksums, and protobuf."""

import gzip
import io
import struct
import sys
import zlib

import numpy as np
from PIL import Image

from feedline.records.messages import Example, Feature, FeatureList, SequenceExample

COMPRESS = {None: bytes, "gzip": lambda data: gzip.compress(data, mtime=0), "zlib": zlib.compress}


def _entry(byte):
    for _ in range(8):
        byte = (byte >> 1) ^ (0x82F63B78 if byte & 1 else 0)
    return byte


_TABLE = [_entry(byte) for byte in range(256)]


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _TABLE[(crc ^ byte) & 255] ^ (crc >> 8)
    return crc ^ 0xFFFFFFFF


def checked(data):
    crc = crc32c(data)
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def header(length):
    return checked(struct.pack("<Q", length))


def framed(payloads):
    return b"".join(header(len(payload)) + checked(payload) for payload in payloads)


def write(path, payloads, compression=None):
    path.write_bytes(COMPRESS[compression](framed(payloads)))
    return path


def feature(values):
    """None has no kind. A dict is taken as it is, for empty lists."""
    if values is None or isinstance(values, dict):
        return values or {}
    kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
    return {kind: {"value": values}}


def example(features=(), **more):
    content = {name: Feature(**feature(values)) for name, values in dict(features, **more).items()}
    return Example(features={"feature": content}).SerializeToString()


def sequence_example(context, lists):
    steps = {name: FeatureList(feature=list(map(feature, steps))) for name, steps in lists.items()}
    return SequenceExample(
        context={"feature": {name: Feature(**feature(values)) for name, values in context.items()}},
        feature_lists={"feature_list": steps},
    ).SerializeToString()


def read_all(dataset):
    """One epoch's samples, and its failures."""
    with dataset.loader(threads=1, on_error="skip", max_errors=sys.maxsize) as loader:
        return list(loader), list(loader.errors)


def plain(value):
    """A value as nested lists, for `==`."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items() if name != "key"}
    return [plain(item) for item in value] if isinstance(value, list) else value


def detection_example(box, size=(120, 80)):
    """A black PNG with a white box, `x0, y0, x1, y1`, as the Object Detection API stores it."""
    image = Image.new("RGB", size)
    image.paste("white", box)
    image.save(encoded := io.BytesIO(), "PNG")
    corners = zip(("xmin", "ymin", "xmax", "ymax"), box, size * 2, strict=True)
    return example(
        {f"image/object/bbox/{name}": [at / side] for name, at, side in corners},
        **{
            "image/encoded": [encoded.getvalue()],
            "image/width": size[:1],
            "image/height": size[1:],
        },
        **{"image/object/class/label": [1], "image/object/class/text": [b"square"]},
    )
