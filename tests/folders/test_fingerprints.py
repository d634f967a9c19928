import hashlib
import struct

import numpy as np
import pytest

from feedline.formats.lists import open_rows
from feedline.sources.files import Files
from feedline.sources.image_folder import scan
from feedline.sources.image_list import read_list

pytestmark = pytest.mark.filterwarnings("ignore:.*seem to be missing")


@pytest.fixture
def listed(tmp_path):
    def listed(text, root=None):
        (path := tmp_path / "list.txt").write_text(text)
        with open_rows(str(path), "", "utf-8", None, 0, 1000) as rows:
            return read_list(str(path), rows, root, None, None, None, None)

    return listed


def test_fingerprints_never_change(touch, listed):
    root = touch("photos/cat/1.jpg", "photos/dog/é.jpg") / "photos"
    names = hashlib.sha256("\0cat/1.jpg\0dog/é.jpg".encode()).digest()
    spelled_out = b"images 1image" + names + b"label" + struct.pack("<2q", 0, 1)
    found = scan(str(root), "folder", None, None).fingerprint()
    assert found == hashlib.sha256(spelled_out).hexdigest()[:32]
    assert found == "c872cd848a6dddc2983ed1e4414d2609"
    assert listed("cat/1.jpg 0\ndog/é.jpg 1\n").fingerprint() == found
    assert listed("i/1.jpg m/1.png\n").fingerprint() == "0006f4725107aa2b4e91408ddd4d22f0"
    assert Files(["x/a.bin", "x/y/b.bin"]).fingerprint() == "c2562b956f24b4a5a0ad2c3037473b10"


def test_moved_data_is_the_same_data(listed):
    text = "{0}a/1.jpg 0\n{0}ab/2.jpg 1\n"
    sources = [listed(text.format(top)) for top in ("", "/", "/mnt/x/", "./", "s3://bucket/x/")]
    sources.append(listed(text.format("/mnt/x/"), root="/mnt"))
    assert len({source.fingerprint() for source in sources}) == 1
    assert Files(["/a/1", "/a/2"]).fingerprint() == Files(["b/c/1", "b/c/2"]).fingerprint()


def test_other_names_labels_or_order_are_other_data(listed):
    texts = [
        "1.jpg 0\n2.jpg 1\n",
        "1.jpg 0\n3.jpg 1\n",
        "1.jpg 0\n2.jpg 0\n",
        "2.jpg 1\n1.jpg 0\n",
        "1.jpg\n2.jpg\n",
        "a/1.jpg 0\nb/2.jpg 1\n",
    ]
    assert len({listed(text).fingerprint() for text in texts}) == len(texts)


def test_callers_cannot_change_a_source(listed):
    source = listed("1.jpg 4\n2.jpg 5\n")
    source.labels()[:] = 0
    source.read(np.arange(2)).columns["label"][:] = 0
    assert source.labels().tolist() == [4, 5]
