import numpy as np
import pytest

import feedline as fl
from feedline.sources import api
from feedline.sources.files import WholeFiles
from feedline.sources.image_folder import scan

pytestmark = pytest.mark.filterwarnings("ignore:.*seem to be missing")


@pytest.fixture
def listed(tmp_path, monkeypatch):
    monkeypatch.setattr(api, "Dataset", lambda source: source)

    def listed(text, root=None):
        (path := tmp_path / "list.txt").write_text(text)
        return fl.image_list(path, root)

    return listed


def test_fingerprints_never_change(touch, listed):
    root = touch("photos/cat/1.jpg", "photos/dog/é.jpg") / "photos"
    found = scan(str(root), "folder", None, None).fingerprint()
    assert found == "22c56f6d162435e1115f853860556994"
    assert listed("cat/1.jpg 0\ndog/é.jpg 1\n").fingerprint() == found
    assert listed("i/1.jpg m/1.png\n").fingerprint() == "4acf1efd0e1d869cf5257c9e3b3c9e9a"
    files = WholeFiles(touch("x/a.bin", "x/y/b.bin") / "x")
    assert files.fingerprint() == "9a1083e425c793552766cba530340651"


def test_moved_data_is_the_same_data(touch, listed):
    text = "{0}a/1.jpg 0\n{0}ab/2.jpg 1\n"
    sources = [listed(text.format(top)) for top in ("", "/", "/mnt/x/", "./", "s3://bucket/x/")]
    sources.append(listed(text.format("/mnt/x/"), root="/mnt"))
    assert len({source.fingerprint() for source in sources}) == 1
    root = touch("a/1", "a/2", "b/c/1", "b/c/2")
    assert WholeFiles(root / "a").fingerprint() == WholeFiles(root / "b").fingerprint()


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
