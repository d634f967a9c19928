"""The kinds of image that users bring, good and bad."""

import io
import re
import struct
import warnings
import zlib

import numpy as np
import pytest
from images.helpers import cut, decode, encode, pillow, png, scene, upright, view
from numpy.testing import assert_array_equal
from PIL import Image

from feedline.errors import DataError
from feedline.images.codecs import describe_image

PHOTO = Image.fromarray(scene(37, 53))
ALPHA = Image.fromarray(scene(37, 53, channels=4))
XMP = b'<x tiff:Orientation="6"/>'
KINDS = {
    "progressive": encode(PHOTO, progressive=True),
    "cmyk": encode(PHOTO.convert("CMYK")),
    "rgb-coded": encode(PHOTO, keep_rgb=True),
    "mpo": encode(PHOTO, "MPO", save_all=True, append_images=[PHOTO.rotate(90)]),
    "bytes before the end": encode(PHOTO)[:-2] + b"stray\xff\xff\xd9",
    "bytes after the end": encode(PHOTO) + b"\xff\xd8stray",
    "bytes between markers": encode(PHOTO).replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
    "one pixel": encode(scene(1, 1)),
    "one row": encode(scene(1, 5000)),
    "one column": encode(scene(5000, 1), subsampling=0),
    "alpha": encode(ALPHA, "PNG"),
    "grey": encode(PHOTO.convert("L"), "PNG"),
    "one bit": encode(PHOTO.convert("1"), "PNG"),
    "palette": encode(PHOTO.quantize(9), "PNG"),
    "animated": encode(PHOTO, "GIF", save_all=True, append_images=[PHOTO.rotate(90)]),
    "bmp": encode(PHOTO, "BMP"),
    "webp": encode(ALPHA, "WEBP"),
    "tiff": encode(PHOTO, "TIFF", compression="tiff_lzw"),
}


def error_of(file, rows=None, **decoding):
    good = encode(PHOTO)
    out, done = decode([good, file], rows and [view((0, 0, 37, 53)), *rows], **decoding)
    assert list(done.errors) == [1]
    assert isinstance(done.errors[1], DataError)
    assert_array_equal(out[0], pillow(good))
    return str(done.errors[1])


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_every_kind_equals_pillows_conversion_in_silence(channels, capfd):
    out, done = decode(list(KINDS.values()), channels=channels)
    assert not done.errors
    for got, (name, file) in zip(out, KINDS.items(), strict=True):
        assert_array_equal(got, pillow(file, channels), name)
    assert done.native == 9
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("ignore")
def test_every_real_image_that_pillow_reads_decodes_and_the_rest_say_why(data):
    paths = [path for path in (data / "images").rglob("*") if path.is_file()]
    refused = {}
    for path in paths:
        file = path.read_bytes()
        (got,), done = decode([file])
        if done.errors:
            refused[path.name] = str(done.errors[0])
            continue
        image = Image.open(path)
        expected = (
            np.asarray(image)[..., None] >> 8 if image.mode.startswith("I;16") else pillow(file)
        )
        assert np.array_equal(got, np.broadcast_to(expected, got.shape)), path
    assert len(paths) > 200
    assert refused.keys() <= {"monkey12.jpg", "rgb32bf.bmp"}
    assert "12-bit" in refused["monkey12.jpg"]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_photos_are_upright_before_any_crop(format, orientation):
    file = encode(PHOTO, format, orientation)
    stored = pillow(encode(PHOTO, format))
    (got,), done = decode([file], [view((3, 5, 20, 30))])
    assert_array_equal(got, cut(upright(stored, orientation), (3, 5, 20, 30)))
    assert done.native == (format == "JPEG")
    assert_array_equal(decode([file], orient=False)[0][0], stored)
    assert describe_image(file) == (format, "RGB", 37, 53, orientation)


@pytest.mark.parametrize("progressive", [False, True])
def test_orientation_in_xmp_counts_and_damaged_exif_does_not(progressive):
    turned = encode(PHOTO, progressive=progressive, xmp=XMP)
    damaged = encode(PHOTO, progressive=progressive, exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0\x12\x01")
    both = encode(PHOTO, progressive=progressive, exif=b"Exif\0\0not TIFF", xmp=XMP)
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        out, _ = decode([turned, damaged, both])
        warnings.warn("the user's own", stacklevel=1)
    assert [str(warning.message) for warning in seen] == ["the user's own"]
    assert_array_equal(out[0], pillow(turned))
    assert [pixels.shape for pixels in out] == [(53, 37, 3), (37, 53, 3), (37, 53, 3)]


@pytest.mark.parametrize(
    ("colour_type", "stored", "as_rgb"),
    [(0, 1, [0, 0, 0]), (4, 2, [0, 0, 0]), (2, 3, [0, 1, 2]), (6, 4, [0, 1, 2])],
)
def test_sixteen_bits_are_kept_or_cut_to_the_high_byte(colour_type, stored, as_rgb):
    values = np.random.default_rng(0).integers(1 << 16, size=(5, 7, stored)).astype(">u2")
    file = png(5, 7, 16, colour_type, [row.tobytes() for row in values])
    assert_array_equal(decode([file])[0][0], values[..., as_rgb] >> 8)
    assert_array_equal(decode([file], dtype="uint16")[0][0], values[..., as_rgb])
    alpha = decode([file], dtype="uint16", channels=4)[0][0][..., 3]
    assert_array_equal(alpha, 65535 if stored % 2 else values[..., -1])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compress", [False, True])
def test_sixteen_bit_colour_tiffs_are_kept(order, compress):
    values = np.random.default_rng(0).integers(1 << 16, size=(5, 7, 3)).astype(f"{order}u2")
    strip = zlib.compress(values.tobytes()) if compress else values.tobytes()
    tags = {256: 7, 257: 5, 258: 16, 259: 8 if compress else 1, 262: 2, 273: 122, 277: 3, 278: 5}
    entries = (tags | {279: len(strip)}).items()
    file = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HIH", 42, 8, len(entries))
    file += b"".join(struct.pack(f"{order}HHIHxx", tag, 3, 1, value) for tag, value in entries)
    (got,), _ = decode([file + bytes(4) + strip], [view((1, 2, 3, 4))], dtype="uint16")
    assert_array_equal(got, values[1:4, 2:6])


def test_eight_bits_fill_the_range_of_uint16():
    file = encode(PHOTO)
    assert_array_equal(decode([file], dtype="uint16")[0][0], pillow(file).astype(int) * 257)


def test_masks_give_class_numbers():
    classes = np.random.default_rng(0).integers(4, size=(6, 9), dtype=np.uint8)
    palette = Image.fromarray(classes)
    palette.putpalette([200, 0, 0, 0, 200, 0, 0, 0, 200, 9, 9, 9])
    cases = [
        (encode(palette, "PNG"), classes),
        (encode(classes * np.uint16(1000), "PNG"), classes * np.uint16(1000)),
        (encode(classes - np.int32(70_000), "TIFF"), classes - np.int32(70_000)),
        (encode(classes > 1, "PNG"), classes > 1),
        (encode(np.dstack([classes] * 3), "PNG"), classes),
    ]
    out, _ = decode([file for file, _ in cases], mask=True, channels=1)
    for got, (_, expected) in zip(out, cases, strict=True):
        assert_array_equal(got[..., 0], expected)
    assert "colours, not class numbers" in str(decode([encode(PHOTO, "PNG")], mask=True)[1].errors)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"", "empty"),
        (b"\n<!DOCTYPE html><html>404</html>", "HTML page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"just some notes", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
    ],
)
def test_what_is_not_an_image_says_what_it_is(file, cause):
    assert cause in error_of(file)
    with pytest.raises(DataError, match=cause):
        describe_image(file)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF"])
@pytest.mark.parametrize("share", [0.02, 0.1, 0.5, 0.9])
@pytest.mark.parametrize("out", [(0, 0, 1, 1), (5, 5, 1, 1)], ids=["first pixel", "only padding"])
def test_a_truncated_file_fails_whichever_part_is_wanted(format, share, out, capfd):
    file = encode(PHOTO, format)
    reason = error_of(file[: int(share * len(file))], [view((0, 0, 1, 1), out=out)])
    assert "truncated" in reason
    assert capfd.readouterr().err == ""


def test_a_header_past_the_pixel_limit_is_refused():
    file = encode(PHOTO)
    huge = file.replace(struct.pack(">HH", 37, 53), struct.pack(">HH", 20_000, 20_000), 1)
    canvas = bytearray(KINDS["webp"])
    canvas[24:30] = (30_000).to_bytes(3, "little") * 2
    screen = KINDS["animated"][:6] + b"\xff" * 4 + KINDS["animated"][10:]
    for claim in (huge, screen, png(1 << 20, 1 << 20, 8, 2, [b"\0"])):
        assert "max_pixels=268,435,456" in error_of(claim)
    # With an older Pillow, libwebp is the first to refuse.
    assert re.search("max_pixels=268,435,456|could not create decoder", error_of(bytes(canvas)))
    assert "max_pixels=1,961" in error_of(encode(scene(37, 54)), max_pixels=37 * 53)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "GIF", "WEBP"])
def test_pillows_own_limit_neither_applies_nor_changes(format, monkeypatch):
    file = encode(PHOTO, format)
    expected = pillow(file)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert_array_equal(decode([file])[0][0], expected)
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(file))


def test_fifty_megapixels_decode():
    pixels = np.asarray(Image.fromarray(scene(60, 84)[..., 0]).resize((8400, 6000), 0))
    file = encode(pixels)
    (got,), done = decode([file], [view((5900, 8300, 100, 100))], channels=1)
    assert done.native == 1
    assert_array_equal(got[..., 0], np.asarray(Image.open(io.BytesIO(file)))[5900:, 8300:])
