"""The native PNG codec gives what Pillow gives, and damaged pixels are an error."""

import io
import struct
import tracemalloc
import zlib
from dataclasses import asdict
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from images.helpers import (
    chunk,
    cut,
    decode,
    encode,
    pillow,
    random_window,
    refusal,
    scene,
    upright,
    view,
    whole,
    windows,
)
from numpy.testing import assert_array_equal
from PIL import Image

import feedline as fl
from feedline.images.codecs import png as codec

SAMPLES = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
KINDS = [(2, 8), (4, 8), (6, 8), *((kind, depth) for kind in (0, 3) for depth in (1, 2, 4, 8))]
PHOTO = scene(70, 50)
CLASSES = scene(70, 50, noise=0)[..., 0] // 64
CORNER = (0, 0, 2, 2)


def build(height, width, kind, depth, stream, before=b"", after=b"", interlaced=0, piece=1 << 30):
    header = chunk(b"IHDR", struct.pack(">IIBBxxB", width, height, depth, kind, interlaced))
    data = b"".join(chunk(b"IDAT", stream[i : i + piece]) for i in range(0, len(stream), piece))
    return b"\x89PNG\r\n\x1a\n" + header + before + data + after + chunk(b"IEND")


def random_rows(rng, height, width, kind, depth, filters=range(5), levels=256):
    """Any bytes are the filtered rows of some image."""
    length = 1 + (width * SAMPLES[kind] * depth + 7) // 8
    rows = rng.integers(0, levels, (height, length), np.uint8)
    rows[:, 0] = rng.choice(filters, height)
    return rows


def outcomes(files, parts, op):
    """The pixels or the error of each file's window, and how many were decoded natively."""
    out, report = decode(files, list(map(view, parts)), **asdict(op.decoding))
    errors = {row: (type(error), str(error)) for row, error in report.errors.items()}
    return [errors.get(i) or (x.dtype, x.tolist()) for i, x in enumerate(out)], report.native


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_pngsuite_equals_pillow_in_any_window(data, isa, channels):
    rng = np.random.default_rng(channels)
    paths = sorted((data / "images" / "pngsuite").glob("[!x]*.png"))
    files = [path.read_bytes() for path in paths]
    # Of 16 bits Pillow clips grey, and compares a transparent colour with the high bytes.
    expected = [
        pillow(file, channels)
        if file[24] < 16 or (file[25] and channels % 2)
        else decode([file], channels=channels)[0][0]
        for file in files
    ]
    regular = [f for f in files if f[24] < 16 and not f[28] and b"eXIf" not in f]
    regular = [f for f in regular if channels % 2 or b"tRNS" not in f]
    for parts in [map(whole, expected), *([random_window(rng, x) for x in expected] for _ in "ab")]:
        parts = list(parts)
        out, report = decode(files, list(map(view, parts)), channels=channels)
        assert (report.errors, report.native) == ({}, len(regular))
        for path, result, pixels, part in zip(paths, out, expected, parts, strict=True):
            assert_array_equal(result, cut(pixels, part), path.name)


@given(
    kind=st.sampled_from(KINDS),
    size=st.tuples(st.integers(1, 100), st.integers(1, 100)),
    filters=st.lists(st.integers(0, 4), min_size=1, max_size=5),
    levels=st.sampled_from([2, 8, 256]),
    channels=st.integers(1, 4),
    piece=st.integers(1, 3000),
    draws=st.data(),
)
def test_any_mix_of_filters_equals_pillow(isa, kind, size, filters, levels, channels, piece, draws):
    rng = np.random.default_rng(piece)
    stream = zlib.compress(random_rows(rng, *size, *kind, filters, levels))
    palette = chunk(b"PLTE", rng.bytes(768)) * (kind[0] == 3)
    file, window = build(*size, *kind, stream, palette, piece=piece), draws.draw(windows(*size))
    (result,), report = decode([file], [view(window)], channels=channels)
    assert report.native == 1
    assert_array_equal(result, cut(pillow(file, channels), window))


OPS = [
    *(fl.Decode(channels) for channels in (None, 1, 2, 4, 5)),
    fl.Decode(background="red"),
    fl.Decode(dtype="uint16"),
    fl.Decode(orient=False, truncated=True),
    fl.Decode(max_pixels=100),
    fl.DecodeMask(),
    fl.DecodeMask(values={0: 1, 1: 0, 2: 200}),
    fl.DecodeMask(values=range(4, -1, -1)),
    fl.DecodeMask(values={0: 0, 1: 300}),
    fl.DecodeMask(values=[(0, 0, 0), (1, 1, 1)]),
    fl.DecodeMask(channel="alpha"),
]


def odd_file(rng):
    """Small, often nearly flat, and with chunks that may be misplaced, too short or damaged."""
    (kind, depth), size = KINDS[rng.integers(len(KINDS))], rng.integers(1, 14, 2)
    rows = random_rows(rng, *size, kind, depth, [0], rng.choice([2, 4, 5, 256]))
    if kind in (4, 6):
        rows[:, SAMPLES[kind] :: SAMPLES[kind]] = rng.integers(0, 256, size)
    colours = bytes(rng.integers(0, rng.choice([2, 5, 256]), rng.choice([6, 7, 768]), np.uint8))
    key = bytes(rng.choice([0, 0, 1, 255], rng.choice([2 * SAMPLES[kind], 0, 1, 2, 300])).tolist())
    extras = [
        *[chunk(b"tRNS", key)] * 6,
        chunk(b"PLTE", colours[::-1]),
        chunk(b"gAMA", b"\1"),
        chunk(b"tEXt", b"Title\0a"),
        chunk(b"ABCD"),
        chunk(b"ab1d"),
        chunk(b"IDAT"),
        chunk(b"acTL", bytes(8)),
    ]
    before, after = (
        b"".join(extras[i] for i in rng.integers(len(extras), size=rng.choice(counts)))
        for counts in ([0, 1, 1, 2], [0, 0, 0, 1])
    )
    before = chunk(b"PLTE", colours) * (kind == 3 and rng.random() < 0.9) + before
    file = bytearray(build(*size, kind, depth, zlib.compress(rows), before, after))
    if rng.random() < 0.2:
        file[rng.integers(len(file))] ^= 1 << rng.integers(8)
    window = random_window(rng, np.empty(size))
    return bytes(file[: -rng.integers(1, 30)] if rng.random() < 0.1 else file), window


@pytest.mark.parametrize("op", OPS, ids=str)
def test_results_and_errors_are_those_of_the_library_codec(op):
    rng = np.random.default_rng(0)
    files, parts = zip(*(odd_file(rng) for _ in range(150)), strict=True)
    with mock.patch.object(codec, "_open", return_value=None):
        expected, _ = outcomes(files, parts, op)
    results, native = outcomes(files, parts, op)
    assert results == expected
    assert (native > 0) == (op not in (OPS[4], OPS[6], *OPS[-3:]))


@pytest.mark.parametrize("mode", ["P", "L"])
@pytest.mark.parametrize("values", [None, {0: 9, 1: 8, 2: 7, 3: 255}])
def test_masks_are_decoded_natively_to_their_indices(tmp_path, mode, values):
    mask = Image.fromarray(CLASSES)
    if mode == "P":
        mask.putpalette(np.random.default_rng(0).bytes(768))
    mask.save(tmp_path / "mask.png")
    masks = fl.from_arrays(mask=[str(tmp_path / "mask.png")]).map(fl.DecodeMask(values=values))
    with masks.loader() as loader:
        (sample,) = loader
        assert (loader.stats().native, loader.stats().pillow) == (1, 0)
    assert_array_equal(sample["mask"], np.vectorize(values.get)(CLASSES) if values else CLASSES)


def test_a_value_without_a_class_fails_a_mask_outside_the_window_too():
    classes = np.zeros((70, 50), np.uint8)
    classes[-1, -1] = 7
    ((_, message),), _ = outcomes([encode(classes, "PNG")], [CORNER], fl.DecodeMask(values=[0]))
    assert "holds 7" in message


@pytest.mark.parametrize("place", ["before", "after"])
def test_an_orientation_counts_on_either_side_of_the_pixels(tmp_path, place):
    exif = Image.Exif()
    exif[0x112] = 6
    stream = zlib.compress(np.pad(PHOTO.reshape(70, -1), [(0, 0), (1, 0)]))
    file = build(70, 50, 2, 8, stream, **{place: chunk(b"eXIf", exif.tobytes()[6:])})
    (tmp_path / "a.png").write_bytes(file)
    photos = fl.from_arrays(image=[str(tmp_path / "a.png")]).map(fl.Decode())
    assert_array_equal(photos[0]["image"], upright(PHOTO, 6))


def test_an_animation_gives_its_first_frame():
    frames, file = [Image.fromarray(scene(9, 9, seed)) for seed in range(3)], io.BytesIO()
    frames[0].save(file, "PNG", save_all=True, append_images=frames[1:])
    assert_array_equal(decode([file.getvalue()])[0][0], frames[0])


def test_rows_keep_their_places_among_other_codecs_and_across_groups(monkeypatch):
    monkeypatch.setattr(codec, "_GROUP_BYTES", 20_000)
    formats = ["PNG", "JPEG", "PNG", "PNG", "BMP", "PNG", "PNG"] * 3
    files = [encode(scene(20 + 3 * i, 70 - i, i), format) for i, format in enumerate(formats)]
    files[3] = files[3][:100] + bytes(9) + files[3][109:]
    out, report = decode(files)
    assert (list(report.errors), report.native, report.pillow) == ([3], 17, 3)
    for row in set(range(len(files))) - {3}:
        assert_array_equal(out[row], pillow(files[row]))


@pytest.mark.parametrize("pixels", [PHOTO, CLASSES, CLASSES * np.uint16(20_000)])
def test_a_flipped_bit_is_an_error_in_every_window_or_changes_nothing(pixels):
    file, rng = encode(pixels, "PNG"), np.random.default_rng(0)
    files = [bytearray(file) for _ in range(300)]
    for each in files:
        each[rng.integers(file.index(b"IDAT") + 4, len(file) - 16)] ^= 1 << rng.integers(8)
    files = list(map(bytes, files))
    (sound,), _ = decode([file])
    out, report = decode(files)
    assert decode(files, [view(CORNER)] * len(files))[1].errors.keys() == report.errors.keys()
    assert all(row in report.errors or (x == sound).all() for row, x in enumerate(out))


def streams():
    rows = np.zeros((40, 1 + 8), np.uint8)
    sound, longer = zlib.compress(rows), zlib.compress(np.tile(rows, (2, 1))[:50])
    yield "a wrong checksum", sound[:-1] + b"\7"
    yield "too many rows, and a wrong checksum", longer[:-1] + b"\7"
    yield "too few rows", zlib.compress(rows[:-1])
    yield "cut short", sound[:8]
    rows[-1, 0] = 5
    yield "no such filter", zlib.compress(rows)


@pytest.mark.parametrize("kind", [(8, 0, 8), (4, 0, 16)], ids=["8 bits", "16 bits"])
@pytest.mark.parametrize("stream", dict(streams()).values(), ids=dict(streams()))
def test_damage_below_the_window_is_an_error_that_names_the_file(tmp_path, kind, stream):
    path = tmp_path / "broken.png"
    path.write_bytes(build(40, *kind, stream, piece=4))
    message = refusal(str(path), fl.Decode(), fl.CropOrPad(2))
    assert str(path) in message
    assert "damaged" in message or "truncated" in message


def test_missing_rows_are_an_error_in_an_interlaced_file_too():
    rows = [bytes(2), bytes(2), bytes(3)]  # Of 2 x 2 pixels, passes 1, 6 and 7 hold some.
    sound, short = (
        build(2, 2, 0, 8, zlib.compress(b"".join(rows[:n])), interlaced=1) for n in (3, 2)
    )
    assert list(decode([sound, short])[1].errors) == [1]
    assert not decode([short], truncated=True)[1].errors


def test_no_more_is_inflated_than_the_header_calls_for():
    file = build(4, 4, 0, 8, zlib.compress(bytes(30 << 20), 1))
    decode([file])
    tracemalloc.start()
    (result,), report = decode([file])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (report.errors, result.max(), peak < 2 << 20) == ({}, 0, True)


@pytest.mark.parametrize("other", [scene(70, 50, 1), scene(30, 90, 1)])
def test_a_file_that_is_replaced_after_its_header_was_read_is_planned_again(tmp_path, other):
    path, render = tmp_path / "a.png", codec.PngCodec.render
    path.write_bytes(encode(PHOTO, "PNG"))

    def replace_first(*arguments):
        path.write_bytes(encode(other, "PNG"))
        return render(*arguments)

    with (
        mock.patch("feedline.images.files._SLOW_SECONDS", 1e9),
        mock.patch.object(codec.PngCodec, "render", replace_first),
    ):
        assert_array_equal(fl.from_arrays(image=[str(path)]).map(fl.Decode())[0]["image"], other)
