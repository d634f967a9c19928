"""Labels, IDs and further columns of lists, and the rules for classes that folders share."""

import os
import pickle
import unicodedata

import numpy as np
import pytest

import feedline as fl
from feedline.errors import DataError, LabelError, UsageError

pytestmark = pytest.mark.filterwarnings("ignore:.*seem to be missing")

NFC, NFD = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


def listing(labels, delimiter=","):
    return "".join(f"{n}.jpg{delimiter}{label}\n" for n, label in enumerate(labels))


def names(dataset):
    return [dataset.classes[sample["label"]] for sample in dataset]


def hot(dataset):
    (batch,) = dataset.batch(100)
    assert batch["label"].dtype == np.float32
    return batch["label"].tolist()


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["rust", "scab", "rust scab", "rot"], " "),
        (["a b", "b c", "a c", "a b c"], " "),
        (["2 0", "1 2 0", "1"], " "),
        (["cat|dog", "bird"], "|"),
        (["sea lion; dog", "dog"], ";"),
        (["cat,dog", "bird"], ","),
        (["0,2", "0", "2", "1"], ","),
    ],
)
@pytest.mark.parametrize("delimiter", ["\t", " "])
def test_several_labels_need_their_separator(load, cells, separator, delimiter):
    text = listing(cells, delimiter)
    with pytest.raises(LabelError, match=f"label_separator='[{separator}]'") as caught:
        load(text)
    assert caught.value.counts == {cell: 1 for cell in cells if separator in cell}
    series = pytest.importorskip("pandas").Series(cells).str.replace("; ", ";")
    expected, dataset = series.str.get_dummies(separator), load(text, label_separator=separator)
    assert (list(dataset.classes), hot(dataset)) == (list(expected), expected.values.tolist())
    assert names(load(text, classes=cells)) == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["cat", "tabby cat", "tiger cat"],
        ["golden retriever", "labrador retriever"],
        ["maillot", "maillot, tank suit", "tench, Tinca tinca"],
        ["Class 1", "Class 2", "Class 3"],
        ["a", "A", "b"],
    ],
)
def test_names_of_several_words_are_one_label(load, cells):
    assert names(load(listing(cells, "\t"))) == cells


def test_multi_hot_numbers_are_places_and_an_empty_cell_has_none(load):
    text = listing(["0 3", "", "1"])
    assert hot(load(text, label_separator=" ")) == [[1, 0, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0]]
    assert hot(load(text, label_separator=" ", classes=list("abcde")))[0] == [1, 0, 0, 1, 0]
    assert hot(load("1.jpg 0 1\n2.jpg 1 2\n", label_separator=" ")) == [[1, 1, 0], [0, 1, 1]]
    with pytest.raises(DataError, match=r":2: the class 'c' is not in"):
        load(listing(["a", "b c"]), label_separator=" ", classes=["a", "b"])


@pytest.mark.parametrize(("no", "yes"), [("0", "1"), ("-1", "1"), ("False", "True")])
def test_label_columns_give_a_multi_hot_label(load, no, yes):
    text = f"file,hat,beard\n1.jpg,{no},{yes}\n2.jpg,{yes},{yes}\n"
    dataset = load(text, columns={"image": "file", "label": ["beard", "hat"]})
    assert (list(dataset.classes), hot(dataset)) == (["beard", "hat"], [[1, 0], [1, 1]])


def test_label_columns_that_are_not_flags_are_refused(load):
    columns = {"image": 0, "label": [1, 2]}
    with pytest.raises(DataError, match=r":2: 1 row\(s\) have labels outside 0 to 1"):
        load("1.jpg,0,1\n2.jpg,-1,0\n", columns=columns)
    with pytest.raises(DataError, match="hold words"):
        load("1.jpg,a,b\n2.jpg,c,d\n", columns=columns)
    with pytest.raises(UsageError, match="classes="):
        load("file,a,b\n1.jpg,0,1\n", columns=columns, classes=["b", "a"])


def test_other_columns_are_typed_as_in_a_table(load, tmp_path):
    text = "file;age;site;x;y\n1.jpg;30;007;0,5;1\n2.jpg;;012;1,5;2\n"
    columns = {"age": "age", "site": "site", "point": ["x", "y"]}
    with pytest.raises(DataError, match=r":3: .*defaults="):
        load(text, columns={"image": "file", **columns})
    options = {"defaults": {"age": -1}, "dtypes": {"age": "int16"}}
    (batch,) = load(text, columns={"image": "file", **columns}, **options).batch(2)
    (theirs,) = fl.csv(tmp_path / "list.txt", columns, **options).batch(2)
    assert batch["site"] == theirs["site"] == ["007", "012"]
    assert batch["age"].tolist() == [30, -1] and batch["age"].dtype == np.int16
    assert batch["point"].tolist() == theirs["point"].tolist() == [[0.5, 1], [1.5, 2]]


def test_a_state_follows_the_text_of_other_columns(load):
    def loader(site):
        return load(f"1.jpg,{site}\n", columns={"image": 0, "site": 1}).loader()

    state = loader("north").state_dict()
    loader("north").load_state_dict(state)
    with pytest.raises(fl.FeedlineError):
        loader("south").load_state_dict(state)


@pytest.mark.parametrize("other", ["Sea Cat", "sea cat.", "sea\N{NO-BREAK SPACE}cat"])
def test_classes_that_look_alike_are_merged_or_kept_on_request(load, other):
    cells = ["sea cat", "dog", other, "sea cat"]
    with pytest.raises(LabelError, match="classes=") as caught:
        load(listing(cells))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.kind, error.counts) == ("alike_classes", {"sea cat": 2, other: 1})
    assert [s["label"] for s in load(listing(cells), classes=["sea cat", "dog"])] == [0, 1, 0, 0]
    assert names(load(listing(cells), classes=cells[:3])) == cells


def test_folders_follow_the_same_rules(touch):
    root = touch("a/cat/1.jpg", "a/Cat/2.jpg", f"b/{NFC}/1.jpg", f"b/{NFD}/2.jpg", "b/dog/3.jpg")
    if len(os.listdir(root / "a")) == 1:
        pytest.skip("this file system merges such folders itself")
    with pytest.raises(LabelError, match=r"'Cat'.*'cat'.*classes="):
        fl.image_folder(root / "a")
    assert names(fl.image_folder(root / "a", classes=["cat"])) == ["cat", "cat"]
    assert names(fl.image_folder(root / "a", classes=["cat", "Cat"])) == ["Cat", "cat"]
    assert names(fl.image_folder(root / "b")) == [NFC, NFC, "dog"]


def test_names_in_another_unicode_form_are_one_class_and_are_found(load, touch):
    touch(f"{NFD}/{NFC}.jpg", f"{NFD}/{NFD}2.jpg")
    for ending in (".jpg", ""):
        dataset = load(f"{NFC}/{NFD}{ending},{NFC}\n{NFC}/{NFC}2{ending},{NFD}\n")
        assert list(dataset.classes) == [NFC]
        assert [os.path.exists(sample["image"]) for sample in dataset] == [True, True]


def test_labels_that_differ_only_in_zeros_are_never_merged(load, rows):
    assert names(load(listing(["01", "1", "001"]))) == ["01", "1", "001"]
    assert names(load(listing(["01", "1", "2.0"]), classes=["1", "01", "2"])) == ["01", "1", "2"]
    with pytest.raises(LabelError, match=r"'1.1'.*'1.10'.*classes=.*decimal="):
        load(listing(["1.1", "1.10"]))
    assert rows(listing(["01", "1"]), decimal=".") == [("0.jpg", 1), ("1.jpg", 1)]
    assert rows(listing(["01", "02"])) == [("0.jpg", 1), ("1.jpg", 2)]


def test_fractional_labels_keep_their_value(rows):
    assert rows(listing(["0,5", "1,25"], ";")) == [("0.jpg", 0.5), ("1.jpg", 1.25)]
    assert float(rows(listing(["1700000000.5"]))[0][1]) == 1700000000.5


def test_a_quoted_line_break_stays_in_a_label_and_a_stray_quote_is_refused(load):
    assert names(load('1.jpg,"sea\nlion"\n2.jpg,pug\n')) == ["sea\nlion", "pug"]
    text = '1.jpg,"cat\n2.jpg,dog\n3.jpg,pug"\n'
    with pytest.raises(DataError, match=r":1: .*quoting=False"):
        load(text)
    assert names(load(text, quoting=False)) == ['"cat', "dog", 'pug"']


@pytest.mark.parametrize(
    "entries",
    [
        [("007.jpg", "Glider"), ("008.jpg", "Sky Hopper 2"), ("009.jpg", "Sea Hopper 2")],
        [("007.jpg", "Boeing 737")] * 150 + [("008.jpg", "A300")],
        [("007.jpg", "sea lion"), ("008.jpg", "tabby cat")],
        [("my id.jpg", "pug"), ("your id.jpg", "collie")],
        [("a.jpg", "pug"), ("b.PNG", "collie"), ("c.v2.webp", "pug")],
    ],
)
def test_the_disk_decides_where_an_id_ends_and_what_it_lacks(load, touch, entries):
    touch(*(file for file, _ in entries))
    dataset = load("".join(f"{file.rpartition('.')[0]} {name}\n" for file, name in entries))
    files = [os.path.basename(sample["image"]) for sample in dataset]
    assert list(zip(files, names(dataset), strict=True)) == entries


def test_the_disk_decides_between_other_readings(rows, touch):
    touch("#1.jpg", "a,b.jpg", "c,d.jpg", "x.jpg", "y.jpg")
    assert rows("#1.jpg 0\n#2.jpg 1\nx.jpg 2\n") == [("#1.jpg", 0), ("x.jpg", 2)]
    assert rows("a,b.jpg\nc,d.jpg\n") == [("a,b.jpg",), ("c,d.jpg",)]
    assert rows("pug x.jpg\nsea lion y.jpg\n") == [("x.jpg", 0), ("y.jpg", 1)]
    assert rows("picture,kind\nx,pug\ny,collie\n") == [("x.jpg", 1), ("y.jpg", 0)]
    assert rows("x,label\ny,name\n") == [("x.jpg", 0), ("y.jpg", 1)]
    with pytest.raises(DataError, match=r"found no image at .*gone"):
        rows("gone,pug\nx,pug\ny,collie\n")


@pytest.mark.parametrize(
    ("top", "bare", "labelled", "message"),
    [
        ("file,label\n", "a.jpg,\n", "b.jpg,cat\n", ":2: 150 of 160 rows have no label"),
        ("file,kind\n", "a.jpg\n", "b.jpg,cat\n", "line 2 has no label"),
        ("", "a.jpg,\n", "b.jpg,cat\n", "line 1 has no label"),
        ("", "a.jpg\n", "b.jpg 3\n", "line 1 has no label"),
        ("", "a.jpg\n", "b.jpg,3\n", "line 1 has no label"),
    ],
)
def test_labels_that_begin_late_are_an_error(load, top, bare, labelled, message):
    with pytest.raises(DataError, match=message):
        load(top + bare * 150 + labelled * 10)
    assert set(load(top + bare * 150)[0]) == {"key", "image"}


@pytest.mark.parametrize("header", ["hat beard \n", "hat beard\n"])
def test_a_header_one_name_short_is_refused(rows, header):
    text = header + "1.jpg -1  1\n2.jpg  1 -1\n"
    with pytest.raises(DataError, match=r"header .* fewer names.*skip=1"):
        rows(text, columns={"image": 0, "label": "beard"})
    assert rows(text, columns={"image": 0, "label": 2}, skip=1) == [("1.jpg", 1), ("2.jpg", -1)]


def test_the_line_limit_counts_bytes_and_a_label_may_fill_it(load):
    with pytest.raises(DataError, match="limit of 100 bytes"):
        load("1.jpg " + "猫" * 40, max_line_bytes=100)
    label = "1" * 500_000 + "x"
    assert names(load(f"1.jpg {label}\n")) == [label]
