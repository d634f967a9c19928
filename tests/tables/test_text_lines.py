import bz2
import gzip
import io
import lzma
import os
import pickle
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline.io import compression


def texts(dataset):
    return [sample["text"] for sample in dataset]


@given(st.text('ab é\t"\n\r\x0c\u2028', max_size=40), st.integers(0, 2), st.booleans())
def test_lines_equal_pythons(tmp_path, monkeypatch, text, skip, packed):
    monkeypatch.setattr(compression, "_PIECE", 3)
    path = tmp_path / "x.txt"
    path.write_bytes((gzip.compress if packed else bytes)(text.encode("utf-8-sig")))
    lines = list(enumerate(io.StringIO(text, newline=None), 1))[skip:]
    expected = [{"key": f"{path}:{n}", "text": line.removesuffix("\n")} for n, line in lines]
    assert list(fl.text_lines(path, skip)) == expected


def test_random_access_across_files(tmp_path):
    for name, text in {"a": "title\n0\n1", "b": "", "c": "title\n", "d": "title\r\n2\r\n"}.items():
        (tmp_path / name).write_bytes(text.encode())
    dataset = fl.text_lines(tmp_path, skip=1)
    assert len(dataset) == 3
    assert dataset[2] == {"key": f"{tmp_path}/d:2", "text": "2"}
    assert texts(pickle.loads(pickle.dumps(dataset)).select([1, 2, 1, 0])) == list("1210")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_compressed_files_are_a_stream_whatever_their_names(tmp_path, pack):
    (tmp_path / "a.txt").write_bytes(b"plain\n")
    (tmp_path / "b.txt").write_bytes(pack(b"one\ntw") + pack(b"o\n"))
    assert texts(fl.text_lines(tmp_path)) == ["plain", "one", "two"]
    with pytest.raises(TypeError, match=r"b\.txt is compressed"):
        len(fl.text_lines(tmp_path))
    (tmp_path / "b.txt").write_bytes(pack(b"one\ntwo\n" * 50)[:-9])
    with pytest.raises(fl.FeedlineError, match=r"b\.txt: the \w+ stream is cut short"):
        list(fl.text_lines(tmp_path).loader(on_error="skip"))


def test_a_shuffled_stream_is_the_same_at_any_thread_count(tmp_path):
    for file in range(12):
        lines = "".join(f"{file * 100 + n}\n" for n in range(100))
        (tmp_path / str(file)).write_bytes(gzip.compress(lines.encode()))
    dataset = fl.text_lines(tmp_path).shuffle(window=50)
    one, four = (texts(dataset.loader(0, threads=threads)) for threads in (1, 4))
    assert one == four
    assert sorted(map(int, one)) == list(range(1200))
    assert len({int(text) // 100 for text in one[:300]}) > 4


@pytest.mark.parametrize("encoding", ["gbk", "shift_jis", "utf-16", "utf-16-be", "utf-32"])
def test_another_encoding_works_when_given_and_is_asked_for_otherwise(tmp_path, encoding):
    (tmp_path / "x.txt").write_bytes("猫 1\r\n上 2\r\n".encode(encoding))
    assert texts(fl.text_lines(tmp_path, encoding=encoding)) == ["猫 1", "上 2"]
    with pytest.raises(fl.FeedlineError, match=r"x\.txt.*encoding="):
        list(fl.text_lines(tmp_path))


def test_an_undecodable_line_fails_alone(tmp_path):
    (tmp_path / "x.txt").write_bytes(b"one\ncaf\xe9\nthree\n")
    with fl.text_lines(tmp_path).loader(on_error="skip") as loader:
        assert texts(loader) == ["one", "three"]
        assert [error.key for error in loader.errors] == [f"{tmp_path}/x.txt:2"]


def test_a_rewritten_file_is_indexed_again(tmp_path):
    (path := tmp_path / "x.txt").write_text("a\nbcd\n")
    dataset = fl.text_lines(path)
    assert texts(dataset) == ["a", "bcd"]
    os.utime(path)
    assert texts(dataset) == ["a", "bcd"]
    path.write_text("abcd\ne\n")
    assert texts(fl.text_lines(path)) == ["abcd", "e"]
    path.write_text("a\nb\nc\n")
    assert texts(fl.text_lines(path)) == ["a", "b", "c"]
    with pytest.raises(fl.FeedlineError, match=r"x\.txt has changed"):
        list(dataset.loader(on_error="skip"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_saved_state_follows_a_copy_and_refuses_other_data(tmp_path, pack):
    (tmp_path / "a").write_bytes(pack(b"1\n2\n3\n"))
    (tmp_path / "other").write_bytes(pack(b"1\n5\n3\n"))
    shutil.copy(tmp_path / "a", tmp_path / "copy")
    with fl.text_lines(tmp_path / "a").loader() as loader:
        next(iter(loader))
        state = loader.state_dict()
    with fl.text_lines(tmp_path / "copy").loader() as loader:
        loader.load_state_dict(state)
        assert texts(loader) == ["2", "3"]
    with pytest.raises(fl.FeedlineError):
        fl.text_lines(tmp_path / "other").loader().load_state_dict(state)


def test_a_line_may_reach_its_limit_but_not_pass_it(tmp_path):
    (tmp_path / "x").write_text("short\n" + "x" * 99 + "\nshort\n")
    assert len(fl.text_lines(tmp_path, max_line_bytes=100)) == 3
    with pytest.raises(fl.FeedlineError, match=r"x:2: .*limit of 99 bytes.*max_line_bytes"):
        len(fl.text_lines(tmp_path, max_line_bytes=99))


def test_an_endless_line_is_refused_without_being_read(tmp_path):
    (tmp_path / "x").write_text("a line that runs on")
    os.truncate(tmp_path / "x", 1 << 36)
    with pytest.raises(fl.FeedlineError, match="limit of 33,554,432 bytes"):
        len(fl.text_lines(tmp_path))


def test_decompression_stops_at_its_limit(tmp_path):
    (tmp_path / "x").write_bytes(gzip.compress(b"123456789\n" * 100))
    assert len(texts(fl.text_lines(tmp_path, max_decompressed_bytes=1000))) == 100
    with pytest.raises(fl.FeedlineError, match=r"x: .*limit of 999 .*max_decompressed_bytes"):
        list(fl.text_lines(tmp_path, max_decompressed_bytes=999))
