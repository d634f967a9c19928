"""Photos and drawings as programs leave them: transparent, cut short, with odd metadata."""

import io
import itertools
import pickle
import re
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from images.helpers import chunk, decoded, encode, pillow, refusal, scene, upright
from images.jpeg_helpers import SAMPLINGS, jpeg
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFile

import feedline as fl
from feedline.errors import UsageError

PHOTO = Image.fromarray(scene(37, 53))
PNG = encode(PHOTO, "PNG")
STROKE = np.zeros((32, 32), np.uint8)
STROKE[3:5, 3:9] = 255


def ink(mode):
    if mode == "P":
        image = Image.fromarray(STROKE // 255)
        image.putpalette([0] * 6)
        return encode(image, "PNG", transparency=0)
    return encode(np.dstack([0 * STROKE] * (len(mode) - 1) + [STROKE]), "PNG")


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_drawing_in_the_alpha_channel_needs_a_background(mode):
    file = ink(mode)
    assert "background=" in refusal(file, fl.Decode(), fl.CropOrPad(2))
    assert_array_equal(decoded(file, fl.Decode(1, background="white"))[..., 0], ~STROKE)
    assert_array_equal(decoded(file, fl.Decode(4))[..., 3], STROKE)


def test_one_coloured_pixel_or_an_even_alpha_is_no_such_drawing():
    pixels = np.dstack([0 * STROKE] * 3 + [STROKE])
    pixels[31, 0, 0] = 200
    for file in (encode(pixels, "PNG"), encode(0 * pixels, "PNG")):
        assert_array_equal(decoded(file, fl.Decode()), pillow(file))


@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_background_is_blended_in_as_by_pillow(channels):
    image = Image.fromarray(scene(37, 53, channels=4))
    blend = Image.alpha_composite(Image.new("RGBA", image.size, (10, 200, 90)), image)
    got = decoded(encode(image, "PNG"), fl.Decode(channels, background=(10, 200, 90)))
    assert_allclose(got.astype(int), pillow(encode(blend, "PNG"), channels), atol=1)


JPEGS = {
    "baseline": encode(PHOTO),
    "restarts": encode(PHOTO, restart_marker_rows=1),
    "progressive": encode(PHOTO, progressive=True),
    "grey": encode(PHOTO.convert("L"), progressive=True),
    "cmyk": encode(PHOTO.convert("CMYK")),
}


@pytest.mark.parametrize("kind", JPEGS)
def test_a_jpeg_may_lack_its_end_marker_and_nothing_more(kind):
    file = JPEGS[kind]
    for cut in (-1, -2):
        assert_array_equal(decoded(file[:cut], fl.Decode()), pillow(file))
    for cut in (-3, -4, -9, file.rindex(b"\xff\xda"), file.rindex(b"\xff\xc4")):
        assert "truncated" in refusal(file[:cut], fl.Decode(), fl.CropOrPad(1))


@pytest.mark.parametrize("size", [(1, 1), (9, 2), (3, 4), (37, 53)])
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_progressive_jpeg_equals_pillow(sampling, size):
    for orientation, channels in itertools.product((1, 6), (1, 2, 3, 4)):
        file = jpeg(scene(*size), sampling, progressive=True, orientation=orientation)
        assert_array_equal(decoded(file, fl.Decode(channels)), pillow(file, channels))


@pytest.mark.parametrize("kind", ["progressive", "grey"])
def test_a_progressive_jpeg_with_scans_missing_or_stray_bytes_equals_pillow(kind):
    file = JPEGS[kind]
    scans = [found.start() for found in re.finditer(b"\xff\xda", file)]
    assert len(scans) > 5
    for at in scans[1:]:
        for odd in (file[:at] + b"\xff\xd9", file[:at] + b"stray" + file[at:]):
            assert_array_equal(decoded(odd, fl.Decode()), pillow(odd))


def test_real_photos_saved_as_progressive_equal_pillow_without_its_decoder(data, monkeypatch):
    paths = sorted((data / "imagenet").glob("*.JPEG"))[:12]
    files = [encode(pillow(path.read_bytes()), quality=90, progressive=True) for path in paths]
    expected = [pillow(file) for file in files]
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    for file, pixels in zip(files, expected, strict=True):
        assert_array_equal(decoded(file, fl.Decode(), fl.Crop(5, 7, 50, 60)), pixels[5:55, 7:67])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "BMP"])
def test_only_truncated_accepts_a_cut_file_whatever_pillows_flag_says(format, monkeypatch):
    file = encode(PHOTO, format)[:-400]
    accepted = decoded(file, fl.Decode(truncated=True))
    with pytest.raises(OSError, match="truncated"):
        pillow(file)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert "truncated" in refusal(file, fl.Decode())
    assert ImageFile.LOAD_TRUNCATED_IMAGES is True
    assert_array_equal(accepted, pillow(file))
    assert pickle.loads(pickle.dumps(ImageFile)) is ImageFile


METADATA = {
    "wrong checksum": chunk(b"iCCP", b"p\0\0" + zlib.compress(bytes(200)))[:-1] + b"?",
    "large profile": chunk(b"iCCP", b"p\0\0" + zlib.compress(bytes(3 << 20))),
    "large text": chunk(b"zTXt", b"k\0\0" + zlib.compress(bytes(3 << 20))),
    "damaged XMP": chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0not deflated"),
    "short": chunk(b"pHYs", b"\0"),
}


@pytest.mark.parametrize("name", METADATA)
@pytest.mark.parametrize("at", [33, -12], ids=["before the pixels", "after"])
def test_no_metadata_makes_a_png_fail(name, at):
    assert_array_equal(decoded(PNG[:at] + METADATA[name] + PNG[at:], fl.Decode()), PHOTO)


def orientations():
    exif = Image.Exif()
    exif[0x112] = 6
    raw, xmp = exif.tobytes(), b'<x tiff:Orientation="6"/>'
    profile = b"\nexif\n%8d\n%s\n" % (len(raw), raw.hex().encode())
    chunks = [
        chunk(b"eXIf", raw[6:]),
        chunk(b"tEXt", b"Raw profile type exif\0" + profile),
        chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(profile)),
        chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + xmp),
        chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(xmp + b" " * (3 << 20))),
    ]
    yield from ((PNG, PNG[:at] + extra + PNG[at:]) for extra in chunks for at in (33, -12))
    jpeg, doubled = JPEGS["baseline"], b"\xff\xe1" + struct.pack(">H", len(raw) + 8) + raw[:6] + raw
    yield jpeg, jpeg[:2] + doubled + jpeg[2:]


def test_an_orientation_counts_wherever_it_is_noted():
    for plain, file in orientations():
        assert_array_equal(decoded(file, fl.Decode()), upright(pillow(plain), 6))


@pytest.mark.parametrize("mode", ["P", "CMYK", "YCbCr", "HSV", "RGB"])
def test_a_pillow_image_gives_its_colours(mode):
    image = PHOTO.convert(mode)
    colours, before = np.asarray(image.convert("RGB")), image.tobytes()
    assert_array_equal(decoded(image, fl.Decode()), colours)
    assert_array_equal(decoded(image, fl.RandomFlip(1)), colours[:, ::-1])
    assert_array_equal(next(iter(fl.from_arrays(image=[image]).batch(1)))["image"][0], colours)
    assert (image.mode, image.tobytes()) == (mode, before)


def test_a_pillow_mask_gives_its_indices_and_an_opened_photo_is_turned():
    mask = PHOTO.quantize(5)
    pairs = fl.from_arrays(image=[PHOTO], mask=[mask], other=[mask]).link(other=None)
    assert_array_equal(pairs.map(fl.RandomFlip(1))[0]["mask"], np.asarray(mask)[:, ::-1])
    assert_array_equal(pairs.map(fl.DecodeMask())[0]["mask"], mask)
    with pytest.raises(UsageError, match='DecodeMask\\(field="other"\\)'):
        pairs.map(fl.RandomFlip(field="other"))[0]
    file = encode(PHOTO, orientation=6)
    assert_array_equal(decoded(Image.open(io.BytesIO(file)), fl.Decode()), pillow(file))


def test_a_large_file_that_is_no_image_is_refused_from_its_first_bytes(tmp_path):
    with open(path := tmp_path / "movie.jpg", "wb") as file:
        file.write(b"\0\0\0 ftypisom")
        file.truncate(200 << 20)
    refusal(b"loads Pillow's plugins", fl.Decode())
    tracemalloc.start()
    try:
        assert "not an image" in refusal(path, fl.Decode())
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()


def test_size_field_has_each_upright_photos_size():
    files = [JPEGS["baseline"], b"bad", encode(PHOTO, orientation=6), PNG]
    dataset = fl.from_arrays(image=files).map(fl.Decode(size_field="size"), fl.Resize(8))
    with dataset.loader(on_error="skip", max_errors=1) as loader:
        assert [sample["size"].tolist() for sample in loader] == [[37, 53], [53, 37], [37, 53]]
    scaled = dataset.map(fl.Rescale(2, field="size")).select([0, 2]).batch(2)
    assert next(iter(scaled))["size"].tolist() == [[74, 106], [106, 74]]


@pytest.mark.parametrize(
    "options",
    [{"background": x} for x in ("no colour", 256, (1, 2))]
    + [{"size_field": x} for x in ("image", "key", 3)]
    + [{"truncated": "yes"}, {"channels": 0}, {"dtype": "complex64"}],
)
def test_arguments_are_checked_at_once(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        fl.Decode(**options)
