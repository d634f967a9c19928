"""`DecodeMask` gives stored values, or the classes that `values=` and `channel=` name."""

import imagecodecs
import numpy as np
import pytest
from images.helpers import decoded, encode, png, refusal, tiff
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl
from feedline.errors import UsageError

CLASSES = np.random.default_rng(0).integers(4, size=(6, 8), dtype=np.uint8)
DEEP = CLASSES * np.uint16(300)
COLOURS = np.array([(0, 0, 0), (128, 0, 0), (0, 128, 0), (224, 224, 192)], np.uint8)


def mask(file, **options):
    return decoded(file, fl.DecodeMask(field="image", **options))


def error_of(file, **options):
    return refusal(file, fl.DecodeMask(field="image", **options), fl.CropOrPad(1))


def packed(bits):
    rows = np.unpackbits(CLASSES[..., None], axis=2)[..., -bits:].reshape(6, -1)
    return png(6, 8, bits, 0, [np.packbits(row).tobytes() for row in rows])


STORED = {
    "16-bit RGB": (imagecodecs.png_encode(np.dstack([DEEP] * 3)), DEEP),
    "16-bit grey and alpha": (imagecodecs.png_encode(np.dstack([DEEP, ~(0 * DEEP)])), DEEP),
    "2 bits": (packed(2), CLASSES),
    "4 bits": (packed(4), CLASSES),
    "small PGM": (b"P5 8 6 3\n" + CLASSES.tobytes(), CLASSES),
    "deep PGM": (b"P5 8 6 900\n" + DEEP.astype(">u2").tobytes(), DEEP),
    "12-bit JPEG 2000": (imagecodecs.jpeg2k_encode(DEEP, reversible=True, bitspersample=12), DEEP),
    "int8": (tiff(-CLASSES.astype(np.int8)), -CLASSES.astype(np.int32)),
    "uint32": (tiff(CLASSES * np.uint32(1 << 30)), CLASSES * np.uint32(1 << 30)),
}


@pytest.mark.parametrize("name", STORED)
def test_a_mask_has_its_stored_values(name):
    file, expected = STORED[name]
    assert_array_equal(mask(file), expected, strict=True)


@pytest.mark.parametrize("classes", [CLASSES, DEEP])
def test_channel_picks_the_one_with_the_classes(classes):
    other = classes[::-1]
    for count in (1, 3):
        file = imagecodecs.png_encode(np.dstack([0 * classes] * count + [classes]))
        assert 'channel="alpha"' in error_of(file)
        assert_array_equal(mask(file, channel="alpha"), classes)
        assert_array_equal(mask(file, channel=count), classes)
    file = imagecodecs.png_encode(np.dstack([classes, other, 0 * classes]))
    assert "values=" in error_of(file) and "channel=" in error_of(file)
    assert_array_equal(mask(file, channel="green"), other)
    assert "no channel 'alpha'" in error_of(file, channel="alpha")
    file = tiff(np.dstack([other] * 5 + [classes]), planarconfig="contig")
    assert "6 bands" in error_of(file)
    assert_array_equal(mask(file, channel=5), classes)


def test_values_maps_numbers_and_colours():
    palette = Image.fromarray(CLASSES)
    palette.putpalette(COLOURS.ravel().tolist())
    by_colour = {tuple(colour): number for number, colour in enumerate(COLOURS.tolist())}
    for file in (encode(COLOURS[CLASSES], "PNG"), encode(palette, "PNG")):
        assert_array_equal(mask(file, values=by_colour), CLASSES, strict=True)
        assert_array_equal(mask(file, values=COLOURS), CLASSES)
    assert_array_equal(mask(encode(palette, "PNG"), values=[3, 2, 1, 0]), 3 - CLASSES)
    got = mask(encode(DEEP, "PNG"), values={0: -1, 300: 0, 600: 1, 900: 2})
    assert_array_equal(got, CLASSES.astype(np.int32) - 1, strict=True)


def test_a_value_that_is_not_mapped_is_a_bad_sample_wherever_it_lies():
    pixels = np.zeros((9, 9, 3), np.uint8)
    pixels[0, 0] = 7, 8, 9
    assert "holds (7, 8, 9), which" in error_of(encode(pixels, "PNG"), values=COLOURS)
    assert "holds 7, which" in error_of(encode(pixels[..., 0], "PNG"), values=[0, 255])


def test_a_jpeg_mask_needs_values_and_takes_the_nearest():
    classes = CLASSES.repeat(5, 0).repeat(5, 1)
    grey = encode(classes // 2 * np.uint8(255), quality=80)
    assert "values=" in error_of(grey)
    assert_array_equal(mask(grey, values={0: 0, 255: 1}), classes // 2)
    colour = encode(COLOURS[classes], quality=95, subsampling=0)
    assert_array_equal(mask(colour, values=COLOURS), classes)


@pytest.mark.parametrize(
    "options",
    [{"values": x} for x in ({}, 3, "ab", [0, 0], {(1, 2): 0}, {0: 0.5}, {0: 1 << 40})]
    + [{"channel": x} for x in ("cyan", -1, 0.5)],
)
def test_arguments_are_checked_at_once(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        fl.DecodeMask(**options)


def test_the_op_can_be_compared_and_hashed():
    assert len({fl.DecodeMask(values=[0, 255]), fl.DecodeMask(values={255: 1, 0: 0})}) == 1
