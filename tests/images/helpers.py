"""Small images, views of them, and Pillow's answer."""

import io
import struct
import zlib
from collections import Counter, namedtuple

import numpy as np
import pytest
import tifffile
from hypothesis import strategies as st
from PIL import Image, ImageOps

import feedline as fl
from feedline.data.columns import Blobs
from feedline.images import pixels as kernel
from feedline.images.files import Files
from feedline.images.layout import METHODS, Decoding, Style
from feedline.images.origins import Encoded

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
PLAIN = Style()
Report = namedtuple("Report", ["errors", "native", "pillow"])


def scene(height, width, seed=0, channels=3, noise=20):
    """Smooth colours that reach black and white, under some noise."""
    rng = np.random.default_rng(seed)
    coarse = rng.uniform(-60, 315, (channels, height // 9 + 2, width // 9 + 2)).astype(np.float32)
    smooth = np.dstack([Image.fromarray(plane).resize((width, height)) for plane in coarse])
    return (smooth + rng.normal(0, noise, smooth.shape)).clip(0, 255).astype(np.uint8)


def encode(image, format="JPEG", orientation=None, **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x112] = orientation
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def chunk(kind, body=b""):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def png(height, width, depth, colour_type, rows):
    header = chunk(b"IHDR", struct.pack(">IIBBxxx", width, height, depth, colour_type))
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    return b"\x89PNG\r\n\x1a\n" + header + data + chunk(b"IEND")


def tiff(array, **options):
    if array.shape[2:] in ((3,), (4,)):
        options.setdefault("photometric", "rgb")
    tifffile.imwrite(file := io.BytesIO(), array, **options)
    return file.getvalue()


def upright(stored, orientation):
    turned = stored.transpose(1, 0, 2) if orientation >= 5 else stored
    turned = turned[:: -1 if orientation in (3, 4, 7, 8) else 1]
    return turned[:, :: -1 if orientation in (2, 3, 6, 7) else 1]


def decoded(image, *steps):
    return fl.from_arrays(image=[image]).map(*steps)[0]["image"]


def refusal(image, *steps):
    with pytest.raises(fl.FeedlineError) as caught:
        decoded(image, *steps)
    return str(caught.value)


def pillow(data, channels=3, orient=True):
    image = Image.open(io.BytesIO(data))
    image = ImageOps.exif_transpose(image) if orient else image
    return np.atleast_3d(np.asarray(image.convert(MODES[channels])))


def view(window, scaled=None, out=None, before=False, after=False, method="bilinear"):
    scaled = scaled or window[2:]
    return [*window, before, *scaled, *(out or (0, 0, *scaled)), after, 0, METHODS.index(method), 0]


def whole(pixels):
    return (0, 0, *pixels.shape[:2])


def cut(pixels, window):
    top, left, height, width = window
    return pixels[top : top + height, left : left + width]


def random_window(rng, pixels):
    (top, bottom), (left, right) = (sorted(rng.integers(n, size=2)) for n in pixels.shape[:2])
    return top, left, bottom + 1 - top, right + 1 - left


@st.composite
def windows(draw, height, width):
    top, left = draw(st.integers(0, height - 1)), draw(st.integers(0, width - 1))
    below, beside = draw(st.integers(0, height - top - 1)), draw(st.integers(0, width - left - 1))
    return top, left, height - top - below, width - left - beside


@st.composite
def views(draw, height, width, method=None):
    window = draw(windows(height, width))
    sides = st.tuples(st.integers(1, 70), st.integers(1, 70))
    scaled = draw(st.just(window[2:]) | sides)
    out = draw(st.none() | st.tuples(st.integers(-9, 20), st.integers(-9, 20)))
    out = out and (*out, *draw(sides))
    method = method or draw(st.sampled_from(METHODS))
    return view(window, scaled, out, draw(st.booleans()), draw(st.booleans()), method)


def paint(pixels, row, style=PLAIN, dtype=None):
    """One view of a decoded image."""
    out = np.empty((*row[9:11], pixels.shape[2]), dtype or pixels.dtype)
    kernel.paint([pixels], np.array([row], np.int32), style, [out])
    return out


def decode(files, rows=None, style=PLAIN, cache=None, out_dtype=None, **decoding):
    """A view of each file, or all of it, and the report on them."""
    keys, numbers = [""] * len(files), np.arange(len(files))
    seek = cache and (cache, numbers)
    encoded = Encoded(Files(Blobs.of(files), {}, keys), keys, Decoding(**decoding), seek)
    rows = np.array(rows or [view((0, 0, *size)) for size in encoded.sizes.T], np.int32)
    forms = [encoded.headers.forms.get(row, encoded.form) for row in numbers]
    out = [
        np.empty((*row[9:11], form.channels), out_dtype or form.dtype)
        for row, form in zip(rows, forms, strict=True)
    ]
    counts, errors = Counter(), dict(encoded.errors)
    if len(good := np.delete(numbers, list(errors))):
        failed = encoded.paint(good, rows[good], style, [out[row] for row in good], counts)
        errors |= {good[place]: error for place, error in failed.items()}
    return out, Report(errors, counts["native"], counts["pillow"])
