"""Reading the start of each photo, and the rest when it is needed."""

import math

import pytest
from batches import encoded, picture
from hypothesis import given
from hypothesis import strategies as st

from feedline.data.buffers import Meter, OverLimit
from feedline.images import files
from feedline.io import storage

JPEG = encoded(picture(0, 64, 64), quality=98)
HEAD = JPEG.index(b"\xff\xda") + 14  # The start of scan, for three components.


def commented(length):
    return JPEG[:2] + b"\xff\xfe" + (length + 2).to_bytes(2) + bytes(length) + JPEG[2:]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("heads")


def read(folder, contents, slow_seconds=math.inf, most=1 << 30):
    paths = [folder / f"{i}.jpg" for i in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    with pytest.MonkeyPatch.context() as patch, Meter(most):
        patch.setattr(files, "_SLOW_SECONDS", slow_seconds)
        return files.read_heads(list(map(str, paths))).contents


@given(
    comments=st.lists(st.integers(0, 65533) | st.integers(1400, 1450), max_size=30),
    others=st.lists(st.binary() | st.just(bytes(40_000)) | st.just(JPEG[:300]), max_size=3),
)
def test_only_a_jpegs_header_is_held_and_every_file_comes_back_whole(folder, comments, others):
    contents = [*map(commented, comments), *others]
    heads = read(folder, contents)
    assert heads.files.nbytes == sum(HEAD + 4 + n for n in comments) + sum(
        min(len(other), 2048) for other in others
    )
    assert list(heads) == contents


def test_slow_files_are_held_whole_until_half_the_room_is_used(folder):
    heads = read(folder, [JPEG] * 5, slow_seconds=0, most=5 * len(JPEG))
    assert heads.files.nbytes == 2 * len(JPEG) + 3 * HEAD


def test_more_than_the_room_is_refused(folder):
    with pytest.raises(OverLimit):
        read(folder, [JPEG, commented(5000)], most=5000)


@pytest.mark.parametrize("content", [JPEG + b"\0", JPEG[:-1], JPEG[:12] + b"\2" + JPEG[13:]])
def test_a_file_with_another_size_or_head_is_stale(folder, content):
    heads = read(folder, [JPEG])
    (folder / "0.jpg").write_bytes(content)
    with pytest.raises(files.Changed):
        heads[0]


def test_errors_and_hashes_are_those_of_whole_files(tmp_path):
    (tmp_path / "a.jpg").write_bytes(JPEG)
    paths = [str(tmp_path / name) for name in ("a.jpg", "missing.jpg", "", "nul\0")]
    heads, errors, _, hashes, _ = files.read_heads(paths)
    blobs, expected_errors, expected_hashes = storage.read_identified(paths)
    assert list(heads) == list(blobs)
    assert (repr(errors), hashes.tolist()) == (repr(expected_errors), expected_hashes.tolist())
