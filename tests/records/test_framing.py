import gzip
import random
import re
import subprocess
import sys
import zlib

import numpy as np
import pytest
from records.helpers import COMPRESS, crc32c, framed, header, read_all, write

import feedline as fl
from feedline._native import records as native
from feedline.records import tfrecord

PAYLOADS = [b"first record", b"", b"x" * 40, b"last"]
OFFSETS = [0, 28, 44, 100]
COMPRESSIONS = pytest.mark.parametrize("compression", [None, "gzip", "zlib"])


def read(path, **options):
    samples, errors = read_all(fl.tfrecords(path, parse=False, **options))
    return [sample["data"] for sample in samples], errors


@pytest.mark.parametrize("portable", [False, True])
def test_checksum_equals_the_bitwise_definition(portable):
    assert native.crc32c(b"123456789", portable) == 0xE3069283
    data = random.Random(0).randbytes(7000)
    for size in [*range(20), 383, 384, 385, 3071, 3072, 3073, 3456, 6999]:
        assert native.crc32c(data[1 : size + 1], portable) == crc32c(data[1 : size + 1])


def test_records_have_the_bytes_that_tensorflow_writes(tmp_path):
    fl.write_tfrecords([b"abc", b""], tmp_path / "a")
    known = "0300000000000000 b099490e 616263 6e57f121 0000000000000000 29039807 d8ea82a2"
    assert (tmp_path / "a").read_bytes() == bytes.fromhex(known)


@COMPRESSIONS
def test_compression_is_told_by_content(tmp_path, compression):
    path = write(tmp_path / ("a.tfrecord" if compression else "a.gz"), PAYLOADS, compression)
    assert read(path) == (PAYLOADS, [])
    [block] = tfrecord.read_records(str(path)) if compression else [None]
    assert block is None or block.offsets.tolist() == OFFSETS


@pytest.mark.parametrize("length", [0x8B1F, 0x088B1F, 0x9C78, 0x0178])
def test_a_length_that_looks_like_a_magic_number_is_a_length(tmp_path, length):
    fl.write_tfrecords([bytes(length)], tmp_path / "a")
    assert len(fl.tfrecords(tmp_path / "a", parse=False)[0]["data"]) == length


def test_gzip_members_are_read_through_even_inside_a_record(tmp_path):
    data = framed(PAYLOADS)
    members = [gzip.compress(part) for part in (data[:5], b"", data[5:60], data[60:])]
    (tmp_path / "a").write_bytes(b"".join(members) + bytes(100))
    assert read(tmp_path / "a") == (PAYLOADS, [])


@COMPRESSIONS
def test_records_cross_blocks_and_exceed_them(tmp_path, compression):
    rng = random.Random(0)
    sizes = [70_000] * 3 + [10] * 100 + [2_500_000, 0, 1_048_560, 40_000, 5]
    payloads = [rng.randbytes(size // 10) * 10 for size in sizes]
    fl.write_tfrecords(payloads, tmp_path / "a", compression=compression)
    assert read(tmp_path / "a") == (payloads, [])


@COMPRESSIONS
def test_an_empty_shard_has_no_records(tmp_path, compression):
    write(tmp_path / "a", [], compression)
    write(tmp_path / "b", PAYLOADS)
    assert read(tmp_path / "a") == ([], [])
    assert read(tmp_path) == (PAYLOADS, [])
    assert list(fl.tfrecords(tmp_path / "a")) == []


def in_order(path):
    """What the sequential reader finds: the good payloads, and the errors."""
    blocks = list(tfrecord.read_records(str(path)))
    good = [p for b in blocks for row, p in enumerate(b.payloads) if row not in b.errors]
    return good, [str(error) for block in blocks for error in block.errors.values()]


def by_index(path):
    bounds = tfrecord.index_records(str(path))
    data = np.fromfile(path, np.uint8)
    records = fl.data.columns.Blobs(data, bounds[:-1], np.diff(bounds))
    payloads, errors = tfrecord.unframe(records, bounds, tfrecord.Limits())
    return [p for row, p in enumerate(payloads) if row not in errors], list(
        map(str, errors.values())
    )


@pytest.mark.parametrize("reader", [in_order, by_index])
def test_a_cut_at_any_byte_inside_a_record_is_an_error(tmp_path, reader):
    data = framed(PAYLOADS)
    for size in set(range(len(data))) - set(OFFSETS):
        (path := tmp_path / str(size)).write_bytes(data[:size])
        record = np.searchsorted(OFFSETS, size) - 1
        good, [error] = reader(path)
        assert good == PAYLOADS[:record]
        assert re.search(rf"offset {OFFSETS[record]}\b", error)


@pytest.mark.parametrize("reader", [in_order, by_index])
def test_any_flipped_bit_is_an_error_that_costs_only_what_it_must(tmp_path, reader):
    for bit in range(8 * len(framed(PAYLOADS))):
        data = bytearray(framed(PAYLOADS))
        data[bit // 8] ^= 1 << bit % 8
        (path := tmp_path / str(bit)).write_bytes(data)
        record = np.searchsorted(OFFSETS, bit // 8, "right") - 1
        in_header = bit // 8 < OFFSETS[record] + 12
        good, [error] = reader(path)
        assert good == PAYLOADS[:record] + ([] if in_header else PAYLOADS[record + 1 :])
        assert re.search(rf"offset {OFFSETS[record]}\b", error)
        assert ("rest of this file is lost" in error) == in_header


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_damage_to_a_compressed_file_never_gives_a_quiet_end_or_wrong_data(tmp_path, compression):
    whole = COMPRESS[compression](framed(PAYLOADS))
    cuts = [whole[:size] for size in range(1, len(whole))]
    flips = [
        whole[: bit // 8] + bytes([whole[bit // 8] ^ 1 << bit % 8]) + whole[bit // 8 + 1 :]
        for bit in range(8 * len(whole))
    ]
    for number, data in enumerate(cuts + flips):
        (path := tmp_path / str(number)).write_bytes(data)
        good, errors = in_order(path)
        assert good == [payload for payload in PAYLOADS if payload in good]
        assert errors or (good == PAYLOADS and data not in cuts)
        assert all("offset" in error for error in errors)


def test_records_before_the_damage_in_a_compressed_stream_arrive(tmp_path):
    data = bytearray(zlib.compress(framed(PAYLOADS)))
    data[-1] ^= 1
    (tmp_path / "a").write_bytes(data)
    good, [error] = read(tmp_path / "a")
    assert good == PAYLOADS
    assert "ZLIB stream is damaged" in error.reason and "rest of this file" in error.reason


@pytest.mark.parametrize("size", [50, 70])
def test_a_cut_file_fails_in_every_epoch_and_by_index(tmp_path, size):
    (tmp_path / "a").write_bytes(framed(PAYLOADS)[:size])
    write(tmp_path / "b", [b"other file"])
    dataset = fl.tfrecords(tmp_path, parse=False)
    assert len(dataset) == 4
    where = rf"{re.escape(str(tmp_path))}/a:2: .*cut short.* offset 44"
    with pytest.raises(fl.SampleError, match=where):
        dataset[2]
    with dataset.shuffle().batch(2).loader() as loader:
        for _ in range(3):
            with pytest.raises(fl.SampleError, match=where):
                list(loader)
    assert read(tmp_path)[0] == [*PAYLOADS[:2], b"other file"]


@pytest.mark.parametrize(
    ("content", "guess"),
    [
        (b"\xff\xd8\xff\xe0\0\x10JFIF" + b"\xff" * 500, "JPEG"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "Git LFS"),
        (b"<!DOCTYPE html><html>", "web page"),
        (gzip.compress(b"a,b\n1,2\n" * 9), "a,b"),
    ],
)
def test_another_kind_of_file_is_not_a_tfrecord_file(tmp_path, content, guess):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(fl.FeedlineError, match=f"a:0: Not a TFRecord file.*{guess}"):
        fl.tfrecords(tmp_path / "a")
    with pytest.raises(fl.SampleError, match="Not a TFRecord file"):
        read(tmp_path / "a")


@COMPRESSIONS
def test_a_record_past_the_limit_is_refused_by_name(tmp_path, compression):
    path = write(tmp_path / "a", PAYLOADS, compression)
    good, [error] = read(path, max_record_bytes=39)
    assert good == PAYLOADS[:2] + ([] if compression else PAYLOADS[3:])
    assert "max_record_bytes" in error.reason and "offset 44" in error.reason
    assert read(path, max_record_bytes=40) == (PAYLOADS, [])


def test_decompressing_past_the_limit_is_refused_by_name(tmp_path):
    path = write(tmp_path / "a", PAYLOADS, "gzip")
    good, [error] = read(path, max_decompressed_bytes=119)
    assert good == PAYLOADS[:3] and "max_decompressed_bytes" in error.reason
    assert read(path, max_decompressed_bytes=120) == (PAYLOADS, [])


CAPPED = """
import resource, sys
import feedline as fl
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
for path in sys.argv[1:]:
    try:
        list(fl.tfrecords(path, parse=False).loader(threads=1))
    except fl.SampleError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_huge_lengths_cost_no_memory(tmp_path):
    (tmp_path / "a").write_bytes(header(2**64 - 1))
    with open(tmp_path / "b", "wb") as sparse:
        sparse.write(header(2**31))
        sparse.truncate(2**31 + 16)
    (tmp_path / "c").write_bytes(gzip.compress(header(2**31)) + gzip.compress(bytes(2**20)) * 2048)
    (tmp_path / "d").write_bytes(gzip.compress(header(2**30) + b"within the limit, but absent"))
    command = [sys.executable, "-c", CAPPED, *sorted(tmp_path.iterdir())]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert ["max_record_bytes" in line for line in lines] == [True, True, True, False]
    assert "cut short" in lines[3]
