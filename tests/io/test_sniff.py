"""A file that is given to the wrong source."""

import gzip
import io
import json
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from records.helpers import example, framed

import feedline as fl
from feedline.io import sniff


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def tar(file, format):
    with tarfile.open(fileobj=file, mode="w", format=format) as archive:
        archive.addfile(tarfile.TarInfo("cat/1.jpg"))


def zipped(file, name):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, "1,2\n")


RECORDS = framed([example(n=[n]) for n in range(30)])
SNAPPY = pa.compress(RECORDS, "snappy", asbytes=True)
FILES = [
    ("tar archive.*image_folder", written(lambda file: tar(file, tarfile.GNU_FORMAT))),
    ("tar archive", gzip.compress(written(lambda file: tar(file, tarfile.PAX_FORMAT)))),
    ("ZIP archive", written(lambda file: zipped(file, "a.csv"))),
    ("Excel.*fl.csv", written(lambda file: zipped(file, "[Content_Types].xml"))),
    ("Parquet.*fl.parquet", written(lambda file: pq.write_table(pa.table({"x": [1]}), file))),
    ("NumPy", written(lambda file: np.save(file, np.arange(9)))),
    ("JSON.*text_lines", json.dumps({"images": [{"id": 1}]}, indent=2).encode()),
    ("JSON", json.dumps([["a.jpg", 1], ["b.jpg", 2]]).encode()),
    ("Zstandard", pa.compress(RECORDS, "zstd", asbytes=True)),
    ("LZ4", pa.compress(RECORDS, "lz4", asbytes=True)),
]
SOURCES = {
    "tfrecords": fl.tfrecords,
    "payloads": lambda path: fl.tfrecords(path, parse=False),
    "fixed_records": lambda path: fl.fixed_records(path, {"x": "u1"}),
}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize(("named", "content"), FILES, ids=[named for named, _ in FILES])
def test_the_format_is_named(tmp_path, source, named, content):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(fl.FeedlineError, match=f"/a:.*this is.*{named}"):
        list(SOURCES[source](tmp_path / "a"))


@pytest.mark.parametrize("source", ["tfrecords", "payloads"])
@pytest.mark.parametrize("before", [b"", len(RECORDS).to_bytes(4)], ids=["TensorFlow", "Hadoop"])
def test_snappy_records_are_named(tmp_path, source, before):
    (tmp_path / "a").write_bytes(before + len(SNAPPY).to_bytes(4) + SNAPPY)
    with pytest.raises(fl.FeedlineError, match="compressed with Snappy"):
        list(SOURCES[source](tmp_path / "a"))


def test_records_are_sent_to_their_source(tmp_path):
    (tmp_path / "a").write_bytes(RECORDS)
    with pytest.raises(fl.FeedlineError, match=r"`fl\.tfrecords` reads it"):
        SOURCES["fixed_records"](tmp_path / "a")


def test_records_after_a_header_may_lie_in_another_format(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(5, dtype="<i2"))
    assert [s["x"] for s in fl.fixed_records(tmp_path, {"x": "<i2"}, 128)] == list(range(5))


@pytest.mark.parametrize(
    "text",
    [
        b"[[9:;<",
        b"PAR1,PAR2\n",
        b"PK,name\n",
        b"[2019] trip/a.jpg 0\n",
        b"{id},x\n",
        b"<s> a </s>",
        b"",
    ],
)
def test_text_that_only_begins_alike_is_no_other_format(text):
    assert sniff.format_of(text) is None
