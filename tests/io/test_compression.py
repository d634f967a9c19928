import bz2
import gzip
import io
import lzma
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from records.helpers import framed

import feedline as fl
from feedline.io import compression

PACK = {"gzip": gzip.compress, "zlib": zlib.compress, "bzip2": bz2.compress, "xz": lzma.compress}
PARTS = [b"".join(b"%d\n" % n for n in range(start, start + 50)) for start in (0, 50, 100)]


def unpack(stored, kind, limit=compression.LIMIT):
    return b"".join(compression.decompress(io.BytesIO(stored), kind, limit))


@given(
    kind=st.sampled_from(list(PACK)),
    streams=st.lists(st.tuples(st.binary(max_size=40), st.integers(0, 3)), min_size=1, max_size=3),
    sizes=st.tuples(st.integers(1, 99), st.integers(1, 99)),
)
def test_streams_in_a_row_are_read_whole_wherever_the_pieces_end(kind, streams, sizes):
    stored = b"".join(PACK[kind](part * 9) + bytes(4 * padding) for part, padding in streams)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compression, "_PIECE", sizes[0])
        patch.setattr(compression, "_COMPRESSED_PIECE", sizes[1])
        assert unpack(stored, kind) == b"".join(part * 9 for part, _ in streams)


@pytest.mark.parametrize("kind", PACK)
def test_a_cut_or_damaged_later_stream_is_never_the_end(kind):
    first, second, third = map(PACK[kind], PARTS)
    for at in range(1, len(second)):
        with pytest.raises(compression.StreamError, match="cut short"):
            unpack(first + second[:at], kind)
    for at in range(len(second)):
        damaged = second[:at] + bytes([second[at] ^ 16]) + second[at + 1 :]
        try:
            found = unpack(first + damaged + third, kind)
        except compression.StreamError:
            continue
        assert found == b"".join(PARTS)  # No checksum covers a GZIP header's date.


@pytest.mark.parametrize("kind", PACK)
def test_the_limit_counts_all_streams(kind):
    stored, size = b"".join(map(PACK[kind], PARTS)), sum(map(len, PARTS))
    assert len(unpack(stored, kind, size)) == size
    with pytest.raises(compression.StreamError, match="max_decompressed_bytes"):
        unpack(stored, kind, size - 1)


@pytest.mark.parametrize("kind", ["bzip2", "xz"])
def test_sources_read_padded_streams_and_name_a_damaged_file(tmp_path, kind):
    streams = list(map(PACK[kind], PARTS))
    (tmp_path / "padded").write_bytes(bytes(4).join(streams))
    assert [int(s["text"]) for s in fl.text_lines(tmp_path / "padded")] == list(range(150))
    (tmp_path / "damaged").write_bytes(streams[0] + b"?" + streams[1][1:])
    with pytest.raises(fl.FeedlineError, match=f"damaged: the {kind.upper()} stream is damaged"):
        list(fl.text_lines(tmp_path / "damaged"))
    (tmp_path / "records").write_bytes(PACK[kind](framed(PARTS)))
    assert [s["data"] for s in fl.tfrecords(tmp_path / "records", parse=False)] == PARTS
