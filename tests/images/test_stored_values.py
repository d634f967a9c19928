"""Deep, signed, float and many-band images: the stored values, or an error with the argument."""

import io
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from images.helpers import decoded, encode, refusal, scene, tiff, upright
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import feedline as fl

TYPES = ["uint8", "uint16", "int8", "int16", "int32", "uint32", "float16", "float32", "float64"]


def noise(shape, dtype):
    rng = np.random.default_rng(shape)
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 1000, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("bands", [1, 3, 4])
@pytest.mark.parametrize("save", [imagecodecs.png_encode, tiff])
@pytest.mark.parametrize("largest", [200, 4095, 16383])
def test_a_scan_that_uses_few_of_its_sixteen_bits_needs_dtype(save, bands, largest):
    values = np.minimum(noise((9, 7, bands), "uint16"), largest)
    values[..., 3:] = 65535  # An opaque alpha says nothing about the range.
    file = save(values.squeeze())
    assert f'only {largest:,}, which uint8 would not keep. Pass Decode(dtype="uint16")' in refusal(
        file, fl.Decode()
    )
    assert_array_equal(decoded(file, fl.Decode(bands, dtype="uint16")), values)
    assert_array_equal(decoded(file, fl.Decode(bands, dtype="float32")), values)
    assert_array_equal(decoded(file, fl.Decode(bands, dtype="uint8")), values >> 8)


@pytest.mark.parametrize("bands", [1, 3])
def test_the_whole_image_decides_and_neither_the_crop_nor_a_neighbour(bands):
    dark = np.full((9, 9, bands), 1000, np.uint16)
    bright = dark.copy()
    bright[0, 0] = 16384
    files = [imagecodecs.png_encode(x.squeeze()) for x in (bright, dark, 0 * dark)]
    dataset = fl.from_arrays(image=files).map(fl.Decode(), fl.CropOrPad(1))
    with dataset.loader(on_error="skip", max_errors=1) as loader:
        assert [sample["image"].tolist() for sample in loader] == [[[[3] * 3]], [[[0] * 3]]]


@settings(max_examples=250)
@given(
    dtype=st.sampled_from(TYPES),
    bands=st.sampled_from([1, 2, 3, 4, 5, 13]),
    rgb=st.booleans(),
    planar=st.booleans(),
    byteorder=st.sampled_from("<>"),
    compression=st.sampled_from([None, "zlib", "lzw"]),
    tile=st.sampled_from([None, (16, 16)]),
    turn=st.sampled_from(range(1, 9)),
)
def test_any_tiff_gives_its_stored_values(dtype, bands, rgb, planar, turn, **options):
    values = noise((19, 21, bands), dtype)
    colours = 3 if rgb and bands >= 3 else 1
    file = tiff(
        np.moveaxis(values, 2, 0).squeeze() if planar else values.squeeze(),
        photometric="rgb" if colours == 3 else "minisblack",
        planarconfig=None if bands == 1 else "separate" if planar else "contig",
        extrasamples=[0] * (bands - colours),
        extratags=[(274, "H", 1, turn)],
        **options,
    )
    wanted = {"int8": "int16", "float16": "float32"}.get(dtype, dtype)
    got = decoded(file, fl.Decode(bands, dtype=wanted))
    assert got.dtype == wanted
    assert_array_equal(got, upright(values, turn))
    assert_array_equal(decoded(file, fl.Decode(bands, False, "float64")), values)
    if dtype not in ("uint8", "uint16"):
        assert f"{bands} band{'s' * (bands > 1)} of {dtype}" in refusal(file, fl.Decode())


@pytest.mark.parametrize(
    ("values", "dtype", "advice"),
    [
        (np.array([[-1, 5]], np.int16), "uint16", "float32"),
        (np.array([[0, 70_000]], np.int32), "uint16", "int32"),
        (np.array([[0, 2**24 + 1]], np.int32), "float32", "int32"),
        (np.array([[0, 2**31]], np.uint32), "int32", "uint32"),
        (np.array([[0, 0.5]], np.float32), "uint8", "float32"),
        (np.array([[np.nan, 1]], np.float32), "int32", "float32"),
        (np.array([[0, 1e300]]), "float32", "float64"),
    ],
)
def test_no_dtype_clips_or_wraps(values, dtype, advice):
    assert f'Decode(dtype="{advice}")' in refusal(tiff(values), fl.Decode(dtype=dtype))
    assert_array_equal(decoded(tiff(values), fl.Decode(1, dtype=advice))[..., 0], values)


def test_float32_keeps_an_ordinary_photos_levels():
    file = encode(scene(9, 9))
    assert_array_equal(decoded(file, fl.Decode(dtype="float32")), Image.open(io.BytesIO(file)))


def test_bands_are_kept_and_a_fourth_that_is_not_alpha_needs_channels():
    values = noise((20, 24, 13), "uint8")
    for file in (tiff(values, planarconfig="contig"), tiff(values)):  # The second: a page a row.
        assert_array_equal(decoded(file, fl.Decode()), values)
        assert "Decode(channels=13)" in refusal(file, fl.Decode(3))
    pages = tiff(np.moveaxis(values, 2, 0))
    assert_array_equal(decoded(pages, fl.Decode(13)), values)
    assert_array_equal(decoded(pages, fl.Decode(1)), values[..., :1])
    infrared = tiff(values[..., :4], photometric="rgb", extrasamples=[0])
    assert "Decode(channels=4) to keep them all, or channels=3" in refusal(infrared, fl.Decode())
    assert_array_equal(decoded(infrared, fl.Decode(3)), values[..., :3])
    assert "3 bands of uint8, but Decode has channels=13" in refusal(
        encode(values[..., :3]), fl.Decode(13)
    )


def test_a_many_band_tiff_that_is_cut_or_too_large_is_refused(capfd):
    file = tiff(noise((20, 24, 13), "uint16"), planarconfig="contig", rowsperstrip=2)
    assert "truncated" in refusal(file[:-100], fl.Decode(), fl.CropOrPad(1))
    assert "max_pixels=1,000" in refusal(file, fl.Decode(max_pixels=1000))
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32"])
@pytest.mark.parametrize("fused", [True, False])
def test_many_bands_pass_through_geometry_and_value_ops(dtype, fused):
    values = noise((20, 24, 13), dtype)
    fill, mean, std = np.arange(13), np.arange(13) * 10.0, np.arange(1, 14) * 100.0
    first = [fl.Decode(dtype=dtype)] + ([] if fused else [lambda sample: sample])
    file = tiff(values, planarconfig="contig")
    padded = np.broadcast_to(fill, (24, 24, 13)).astype(dtype)
    padded[2:22] = values[:, ::-1]
    moves = [*first, fl.RandomFlip(1), fl.CropOrPad(24, fill=tuple(fill))]
    assert_array_equal(decoded(file, *moves), padded)
    got = decoded(file, *moves, fl.ToBGR(), fl.Normalize(mean, std), fl.ChannelsFirst())
    swapped = padded[..., [2, 1, 0, *range(3, 13)]]
    assert_allclose(got, np.moveaxis((swapped - mean) / std, 2, 0), atol=1e-3)
    exact = padded.astype(np.float64)
    got = decoded(file, *moves, fl.Standardize())
    assert_allclose(got, (exact - exact.mean()) / exact.std(), atol=1e-5)
    planes = [Image.fromarray(plane.astype(np.float32)) for plane in np.moveaxis(values, 2, 0)]
    resized = np.dstack([plane.resize((9, 9), Image.BILINEAR) for plane in planes])
    assert_allclose(decoded(file, *first, fl.Resize(9)), resized, atol=0.52)


def test_arrays_of_many_bands_take_geometry_in_either_layout():
    values = noise((32, 32, 13), "float32")
    planes = np.moveaxis(values, 2, 0)
    assert_array_equal(decoded(values, fl.RandomFlip(1)), values[:, ::-1])
    assert_array_equal(decoded(planes, fl.ChannelsLast(), fl.RandomFlip(1)), values[:, ::-1])
    assert "put ChannelsLast()" in refusal(planes, fl.RandomFlip(1))


@pytest.mark.parametrize("largest", [1000, 4095, 65535])
@pytest.mark.parametrize("magic", ["P2", "P3", "P5", "P6"])
def test_deep_netpbm_gives_its_stored_values(magic, largest):
    values = np.minimum(noise((3, 5, 3 if magic in ("P3", "P6") else 1), "uint16"), largest)
    text = ("# note\n" + " ".join(map(str, values.ravel()))).encode()
    body = text if magic in ("P2", "P3") else values.astype(">u2").tobytes()
    file = f"{magic} 5 3 {largest}\n".encode() + body
    assert_array_equal(decoded(file, fl.Decode(values.shape[2], dtype="uint16")), values)
    assert "truncated" in refusal(file[:-12], fl.Decode(dtype="uint16"))
    if largest == 65535:
        assert_array_equal(decoded(file, fl.Decode(values.shape[2])), values >> 8)
    else:
        assert f"of uint16 up to {largest:,}" in refusal(file, fl.Decode())
        shades = decoded(file, fl.Decode(values.shape[2], dtype="uint8"))
        assert_allclose(shades, values / largest * 255, atol=0.5)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(("dtype", "bits"), [("u2", 9), ("u2", 12), ("u2", 16), ("i2", 16)])
def test_deep_jpeg_2000_gives_its_stored_values(dtype, bits, bands):
    values = noise((33, 35, bands), dtype) >> 16 - bits
    values[0, 0] = np.iinfo(dtype).max >> 16 - bits
    file = imagecodecs.jpeg2k_encode(values.squeeze(), reversible=True, bitspersample=bits)
    assert_array_equal(decoded(file, fl.Decode(bands, dtype="float32")), values)
    if (dtype, bits) == ("u2", 16):
        assert_array_equal(decoded(file, fl.Decode(bands)), values >> 8)
    else:
        assert f"of {np.dtype(dtype)}" in refusal(file, fl.Decode())


def heic(pixels, mode, **options):
    file = io.BytesIO()
    pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes()).save(file, **options)
    return file.getvalue()


def test_heic_photos_are_listed_and_upright(tmp_path):
    photo, exif = scene(66, 70, noise=0), Image.Exif()
    exif[0x112] = 6
    files = {"ant/0.HEIC": heic(photo, "RGB", exif=exif.tobytes()), "bee/0.jpg": encode(photo)}
    for name, file in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(file)
    photos = fl.image_folder(tmp_path).map(fl.Decode())
    assert list(photos.classes) == ["ant", "bee"]
    assert_array_equal(photos[0]["image"], pillow_heif.open_heif(tmp_path / "ant/0.HEIC"))
    assert np.abs(photos[0]["image"] - upright(photo, 6).astype(int)).mean() < 12
    assert "HEIF file is truncated" in refusal(files["ant/0.HEIC"][:-200], fl.Decode())


def test_a_ten_bit_heic_is_a_photo_like_any_other():
    file = heic(scene(66, 70, noise=0) * np.uint16(257), "RGB;16")
    photo = pillow_heif.open_heif(io.BytesIO(file))  # In version 1.0, it owns the array's memory.
    assert_array_equal(decoded(file, fl.Decode()), np.asarray(photo))
    assert decoded(file, fl.Decode(dtype="uint16")).max() == 1023


def test_without_an_extra_the_error_names_the_content_and_the_extra(monkeypatch):
    values = noise((8, 8, 3), "uint16")
    cases = [
        (heic(scene(64, 64), "RGB"), "HEIF (HEIC) photo", "heif"),
        (tiff(values.T, planarconfig="separate", photometric="rgb"), "3 bands of uint16", "tiff"),
        (imagecodecs.jpeg2k_encode(values), "3 bands of uint16", "tiff"),
    ]
    depth = noise((8, 8), "float32")
    file = tiff(depth)
    for library in (pillow_heif, tifffile, imagecodecs):
        monkeypatch.setitem(sys.modules, library.__name__, None)
    assert_array_equal(decoded(file, fl.Decode(1, dtype="float32"))[..., 0], depth)
    for file, content, extra in cases:
        reason = refusal(file, fl.Decode(dtype="uint16"))
        assert content in reason and reason.endswith(
            {"heif": " pillow-heif", "tiff": " imagecodecs"}[extra]
        )
