"""The files of a stored seek index, against the manual's account of them."""

import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from images.helpers import decode, encode, pillow, random_window, scene, view, windows
from images.jpeg_helpers import check_windows, jpeg, jpegs, mutated
from records.helpers import crc32c

from feedline._native.images import SeekStore

FIXTURE = Path(__file__).parent / "seek-v1"
PHOTO = (FIXTURE / "photo.jpg").read_bytes()  # `scene(40, 150)` at 4:2:0.
BY_WIDTH = {width: (FIXTURE / f"width-{width}.seek").read_bytes() for width in (16, 32, 64)}
CHECKPOINT = np.dtype([("bit", "<u4"), ("dc", "<i2", 3)])
CORNER = (34, 135, 6, 15)


def store_of(path=None, content=None, most_open=1):
    store = SeekStore(most_open)
    store.room = 1 << 20
    if path:
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        store.use([bytes(path)])
    return store


def written(photo, window=(0, 0, 1, 1), **decoding):
    store = store_of()
    decode([photo], [view(window)], cache=store, **decoding)
    return store.pack(1 << 20)


(WIDTH,) = struct.unpack_from("<H", written(PHOTO), 10)  # The format leaves it to the decoder.
STORED = BY_WIDTH[WIDTH]
LAYOUT = struct.pack("<4H", 1, WIDTH, 10, 3)


def file_of(photo, checkpoints, layout=LAYOUT):
    padded = np.frombuffer(photo + bytes(-len(photo) % 32), np.uint8).reshape(-1, 4, 8)
    crcs = [crc32c(padded[:, stream].tobytes()) for stream in range(4)]
    entry = layout + struct.pack("<6I", len(photo), *crcs, len(checkpoints)) + checkpoints.tobytes()
    head = b"FLSEEK\r\n" + LAYOUT + struct.pack("<3I", 1, sum(crcs) % 2**32, 28)
    return head + entry + struct.pack("<I", crc32c(entry))


def checkpoints_in(file):
    return np.frombuffer(file[60:-4], CHECKPOINT).copy()


def hits(path, content, photo=PHOTO):
    """Also checks the pixels."""
    store = store_of(path, content)
    assert check_windows([photo], [pillow(photo)], [CORNER], store).native == 1
    return store.hits


def test_version_1_is_read_and_written(tmp_path):
    assert hits(tmp_path / "a", STORED) == 1
    assert written(PHOTO) == STORED == file_of(PHOTO, checkpoints_in(STORED))


@pytest.mark.parametrize("width", sorted(BY_WIDTH.keys() - {WIDTH}))
def test_another_segment_width_is_a_miss(width, tmp_path):
    assert hits(tmp_path / "a", BY_WIDTH[width]) == 0
    assert hits(tmp_path / "a", STORED[:28] + BY_WIDTH[width][28:]) == 0


@pytest.mark.parametrize("extra", [0, 1, 7, 8, 31])
def test_checkpoints_are_bit_offsets_and_dc_predictors(extra):
    # In the standard's tables a flat block is 2 bits of DC and 4 to end it. The first has a
    # difference of 8 * (130 - 128) = 16, which takes 3 bits and 5.
    photo = encode(np.full((16, 128), 130, np.uint8), quality=100)
    photo += b"x" * ((extra - len(photo)) % 32)
    starts = range(WIDTH // 8, 32, WIDTH // 8)
    points = [(0, (0, 0, 0)), *((6 + 6 * blocks, (16, 0, 0)) for blocks in starts)]
    assert written(photo) == file_of(photo, np.array(points, CHECKPOINT))


@given(file=jpegs(), data=st.data())
def test_an_entry_is_whole_whatever_the_first_window(file, data, tmp_path):
    pixels = pillow(file)
    first, later = (data.draw(windows(*pixels.shape[:2])) for _ in range(2))
    content = written(file, first, channels=data.draw(st.integers(1, 4)))
    assert content == written(file, (0, 0, *pixels.shape[:2]))
    assert (checkpoints_in(content)["bit"] != 0xFFFFFFFF).all()
    store = store_of(tmp_path / "a", content, most_open=data.draw(st.integers(0, 1)))
    assert check_windows([file], [pixels], [later], store).native == 1
    assert (store.hits, store.unwritten) == (1, 0)


def test_every_flipped_byte_and_every_cut_is_a_miss(tmp_path):
    for at in range(len(STORED)):
        flipped = bytearray(STORED)
        flipped[at] ^= 1 << at % 8
        assert hits(tmp_path / "a", STORED[:at]) == 0
        assert hits(tmp_path / "a", flipped) == 0 or 16 <= at < 20  # More rows are only more hints.


def test_a_file_that_is_cut_while_it_is_open_is_a_miss(tmp_path):
    store = store_of(tmp_path / "a", STORED)
    (tmp_path / "a").write_bytes(b"")
    check_windows([PHOTO], [pillow(PHOTO)], [CORNER], store)
    assert (store.hits, store.misses) == (0, 1)


@pytest.mark.parametrize("field", range(4))
def test_an_entry_of_another_build_is_a_miss(field, tmp_path):
    layout = (np.frombuffer(LAYOUT, "<u2") + (np.arange(4) == field)).tobytes()
    assert hits(tmp_path / "a", STORED.replace(LAYOUT, layout, 1)) == 0
    assert hits(tmp_path / "a", file_of(PHOTO, checkpoints_in(STORED)[::-1], layout)) == 0


def test_a_photo_with_the_same_length_and_crc_is_another_photo(tmp_path):
    pair = [jpeg(scene(40, 150, seed)) for seed in (1, 2)]
    pair = [file.ljust(max(map(len, pair)), b"\0") for file in pair]
    one, other = (file + struct.pack("<I", crc32c(file)) for file in pair)
    assert crc32c(one) == crc32c(other)
    assert hits(tmp_path / "a", written(one), other) == 0
    # Nor does it help if the table points at the wrong entry.
    assert hits(tmp_path / "a", written(other)[:28] + written(one)[28:], other) == 0


def test_made_up_checkpoints_with_a_right_checksum_do_no_harm_to_memory(tmp_path):
    rng, points = np.random.default_rng(0), checkpoints_in(STORED)
    for most in [8 * len(PHOTO), 1 << 32] * 20:
        points["bit"] = rng.integers(most, size=len(points))
        points["dc"] = rng.integers(-(1 << 15), 1 << 15, points["dc"].shape)
        store = store_of(tmp_path / "a", file_of(PHOTO, points))
        _, done = decode([PHOTO], [view(CORNER)], cache=store)
        assert store.hits == 1 and not done.errors


def test_damaged_photos_give_what_they_give_without_an_index():
    rng, original = np.random.default_rng(0), jpeg(scene(64, 150))
    for _ in range(200):
        file, store = mutated(rng, original), store_of()
        (pixels,), _ = decode([file], max_pixels=1 << 16)
        for _ in range(3):
            rows = [view(random_window(rng, pixels))]
            (got,), done = decode([file], rows, cache=store, max_pixels=1 << 16)
            (wanted,), plain = decode([file], rows, max_pixels=1 << 16)
            assert done.errors.keys() == plain.errors.keys()
            assert done.errors or np.array_equal(got, wanted)
