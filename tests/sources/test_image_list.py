import csv
import gzip
import os

import fsspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import feedline as fl
from feedline.errors import DataError, MissingError, UsageError

pytestmark = pytest.mark.filterwarnings("ignore:.*seem to be missing")

CLEAN = [("a/1.jpg", 3), ("a/my cat.jpg", 0), ("b/2.PNG", 3)]


SPELLINGS = {
    "clean": "a/1.jpg 3\na/my cat.jpg 0\nb/2.PNG 3\n",
    "tabs": "a/1.jpg\t3\na/my cat.jpg\t0\nb/2.PNG\t3",
    "tabs and spaces": "a/1.jpg\t3\na/my cat.jpg   0 \n  b/2.PNG \t 3\n",
    "crlf and bom": "\ufeffa/1.jpg 3\r\na/my cat.jpg 0\r\nb/2.PNG 3\r\n",
    "cr": "a/1.jpg 3\ra/my cat.jpg 0\rb/2.PNG 3\r",
    "joined": "\ufeffa/1.jpg 3\n\ufeffa/my cat.jpg 0\nb/2.PNG 3\n",
    "blank lines": "\n\na/1.jpg 3\n \t\na/my cat.jpg 0\nb/2.PNG 3\n\n",
    "comments": "# made from a.jpg, b.jpg\na/1.jpg 3\n#\na/my cat.jpg 0\nb/2.PNG 3\n",
    "backslashes": "a\\1.jpg 3\n.\\a\\my cat.jpg 0\n./b/2.PNG 3\n",
    "quotes": 'a/1.jpg 3\n"a/my cat.jpg" 0\nb/2.PNG 3\n',
    "floats": "a/1.jpg 3.000000\na/my cat.jpg 0.0\nb/2.PNG 3.000e+00\n",
    "label first": "3 a/1.jpg\n0 a/my cat.jpg\n3 b/2.PNG\n",
    "spaced header": "file label\na/1.jpg 3\na/my cat.jpg 0\nb/2.PNG 3\n",
    "mxnet": "7\t3.000000\ta/1.jpg\n2\t0.000000\ta/my cat.jpg\n5\t3.000000\tb/2.PNG\n",
    "mxnet with spaces": "7 3.0 a/1.jpg\n2 0.0 a/my cat.jpg\n5 3.0 b/2.PNG\n",
    "csv": "a/1.jpg,3\na/my cat.jpg,0\nb/2.PNG,3\n",
    "csv typed": "file, label\na/1.jpg, 3\na/my cat.jpg , 0\nb/2.PNG, 3\n",
    "csv quoted": '"file","label"\n"a/1.jpg","3"\n"a/my cat.jpg","0"\n"b/2.PNG","3"\n',
    "csv reordered": "Class,size,File Name\n3,9,a/1.jpg\n0,9,a/my cat.jpg\n3,8,b/2.PNG\n",
    "pandas": ",path,kind\n0,a/1.jpg,3\n1,a/my cat.jpg,0\n2,b/2.PNG,3\n",
    "spreadsheet": "文件;类别;;\r\na/1.jpg;3;;\r\n;;;\r\na/my cat.jpg;0;;\r\nb/2.PNG;3;;\r\n",
    "tsv": "file\tnote\tlabel\na/1.jpg\t\t3\na/my cat.jpg\tx, y\t0\nb/2.PNG\tz\t3\n",
    "title": "My photos\n\nfile,label\na/1.jpg,3\na/my cat.jpg,0\nb/2.PNG,3\n",
    "spaced title": "My photos\n\nfile label\na/1.jpg 3\na/my cat.jpg 0\nb/2.PNG 3\n",
    "sep line": "sep=;\nfile;label\na/1.jpg;3\na/my cat.jpg;0\nb/2.PNG;3\n",
    "two headers": "file,label\na/1.jpg,3\n\ufefffile,label\r\na/my cat.jpg,0\nb/2.PNG,3\n",
    "tight comments": "#name kind\na/1.jpg 3\n#a/old.jpg 1\na/my cat.jpg 0\n#end\nb/2.PNG 3\n",
    "counted": "#,file,label\n1,a/1.jpg,3\n2,a/my cat.jpg,0\n3,b/2.PNG,3\n",
    "ending in commas": "file,label\na/1.jpg,3,\na/my cat.jpg,0,\nb/2.PNG,3,\n",
    "aligned": "a/1.jpg       3\na/my cat.jpg  0\nb/2.PNG       3\n",
    "decimal commas": "a/1.jpg;3,0\na/my cat.jpg;0,0\nb/2.PNG;3,0\n",
    "padded quotes": 'a/1.jpg, "3"\n "a/my cat.jpg " , "0"\n"",""\nb/2.PNG, "3"\n',
    "compressed": gzip.compress(b"a/1.jpg 3\na/my cat.jpg 0\nb/2.PNG 3\n"),
    "quoted newline": 'file,note,label\na/1.jpg,"x\ny",3\na/my cat.jpg,,0\nb/2.PNG,,3\n',
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(rows, spelling):
    assert rows(SPELLINGS[spelling]) == CLEAN


names = st.text("ab1 ,;._-[]()é猫/", max_size=8).map(lambda middle: f"x{middle}.jpg")


@given(st.lists(st.tuples(names, st.integers(-1, 999)), min_size=1), st.sampled_from(" \t,;"))
def test_generated_lists_read_back(tmp_path_factory, entries, separator):
    path = tmp_path_factory.getbasetemp() / "generated.txt"
    with open(path, "w", newline="", encoding="utf-8") as file:
        if separator.isspace():
            file.writelines(f"{name}{separator}{label}\n" for name, label in entries)
        else:
            csv.writer(file, delimiter=separator).writerows(entries)
    found = [(s["image"], s["label"]) for s in fl.image_list(path, root="r")]
    assert found == [(f"r/{name}", label) for name, label in entries]


def test_a_long_list_keeps_rows_and_lines_aligned(load, tmp_path):
    dataset = load("".join(f"folder/{i}.jpg {i % 7}\n\n" for i in range(30_000)))
    (batch,) = dataset.batch(30_000)
    assert list(batch["image"]) == [f"{tmp_path}/folder/{i}.jpg" for i in range(30_000)]
    assert batch["label"].tolist() == [i % 7 for i in range(30_000)]
    with pytest.raises(fl.SampleError, match=r"list\.txt:59999\b"):
        dataset.map(fl.Decode())[29_999]


def test_text_labels_are_sorted_and_may_hold_spaces(load, rows):
    text = "1.jpg pug\n2.jpg golden retriever\n3 b.jpg pug\n"
    assert list(load(text).classes) == ["golden retriever", "pug"]
    assert rows(text) == [("1.jpg", 1), ("2.jpg", 0), ("3 b.jpg", 1)]
    assert rows("1.jpg pug\n", classes=load(text).classes) == [("1.jpg", 1)]
    with pytest.raises(DataError, match=r"list\.txt:2: the class 'golden retriever'"):
        load(text, classes=["pug"])


def test_numbers_are_kept_unless_they_are_the_given_names(load, rows):
    assert load("1.jpg 10\n2.jpg -1\n").classes is None
    assert rows("1.jpg 10\n2.jpg -1\n") == [("1.jpg", 10), ("2.jpg", -1)]
    assert rows("1.jpg 0.5\n2.jpg 2\n") == [("1.jpg", 0.5), ("2.jpg", 2.0)]
    assert rows("1.jpg 1\n", classes=["cat", "dog"]) == [("1.jpg", 1)]
    assert rows("1.jpg 10\n2.jpg 2.0", classes=["1", "2", "10"]) == [("1.jpg", 2), ("2.jpg", 1)]
    with pytest.raises(DataError, match=r":2: the label 2 is not one of the 2 classes"):
        load("1.jpg 1\n2.jpg 2\n", classes=["cat", "dog"])
    with pytest.raises(DataError, match=r":2: the class '0' is not in"):
        load("1.jpg 1\n2.jpg 0\n", classes=["1", "2"])


@pytest.mark.parametrize(
    "text",
    [
        "i/1.jpg m/1.png\ni/a b.jpg m/a b.png\n",
        "i/1.jpg\tm/1.png\ni/a b.jpg\tm/a b.png\n",
        "mask,photo\nm/1.png,i/1.jpg\nm/a b.png,i/a b.jpg\n",
    ],
)
def test_image_and_mask_pairs(rows, text):
    assert rows(text) == [("i/1.jpg", "m/1.png"), ("i/a b.jpg", "m/a b.png")]


def test_bare_paths_have_no_label(rows, touch):
    touch("my photos/1.jpg")
    assert rows("1.jpg\nmy cat.jpg\n") == [("1.jpg",), ("my cat.jpg",)]
    assert rows("my photos/1.jpg\nmy photos/2.jpg\n") == [
        ("my photos/1.jpg",),
        ("my photos/2.jpg",),
    ]
    assert rows("id,file\n1,a.jpg\n2,b.jpg\n") == [("a.jpg",), ("b.jpg",)]


def test_leading_slashes(rows, touch, tmp_path, monkeypatch):
    text = f"/images/1.jpg 0\n{tmp_path}/data/images/2.jpg 0\n{tmp_path}/database/3.jpg 0\n"
    under = [("data/images/1.jpg", 0), ("data/images/2.jpg", 0)]
    assert rows(text, root=tmp_path / "data") == [*under, (f"data{tmp_path}/database/3.jpg", 0)]
    monkeypatch.chdir(tmp_path)
    assert rows(text, root="data")[:2] == under
    assert rows(text) == [("/images/1.jpg", 0), under[1], ("database/3.jpg", 0)]
    touch("images/1.jpg")
    assert rows(text)[0] == ("images/1.jpg", 0)
    assert fl.image_list("list.txt")[0]["image"] == "images/1.jpg"


def test_home(rows, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert rows("~/1.jpg 0\n~2.jpg 0\n") == [("home/1.jpg", 0), ("~2.jpg", 0)]
    assert rows("1.jpg 0\n", root="~/data") == [("home/data/1.jpg", 0)]


@pytest.mark.parametrize("top", ["", "id,breed\n", "编号,类别\n"])
def test_ids_get_the_extension_of_the_first_image(rows, touch, tmp_path, top):
    text = top + "7,pug\n8,collie\n"
    with pytest.raises(DataError, match=r"root=.*extension=.*'pug'.*columns="):
        rows(text)
    assert rows(text, extension="png") == [("7.png", 1), ("8.png", 0)]
    touch("train/7.Bmp")
    assert rows(text, root=tmp_path / "train") == [("train/7.Bmp", 1), ("train/8.Bmp", 0)]


def test_ids_followed_by_several_numbers(rows):
    text = "Abyssinian_100 5 1 2\nbeagle_7 6 2 3\n"
    with pytest.raises(DataError, match="columns="):
        rows(text, extension="jpg")
    found = rows(text, extension="jpg", columns={"image": 0, "label": 1})
    assert found == [("Abyssinian_100.jpg", 5), ("beagle_7.jpg", 6)]


@given(st.lists(st.sampled_from(["a.jpg", "7", "id", "0.5", *' \t\n\n,;"#/\\.']), max_size=12))
def test_any_text_loads_or_gets_our_error(tmp_path_factory, pieces):
    (path := tmp_path_factory.getbasetemp() / "any.txt").write_text("".join(pieces))
    try:
        dataset = fl.image_list(path, extension=".jpg")
    except DataError as error:
        assert "any.txt" in str(error)
    else:
        assert 0 < len(list(dataset)) <= pieces.count("\n") + 1


def test_columns_by_name_or_number(rows):
    text = "file,age,sex\n1.jpg,30,f\n2.jpg,40,m\n"
    with pytest.raises(DataError, match=r"'age' \(such as '30'\).*columns=\{'image': 'file'"):
        rows(text)
    assert rows(text, columns={"image": "file", "label": "age"}) == [("1.jpg", 30), ("2.jpg", 40)]
    assert rows(text, columns={"image": 0, "label": -1}) == [("1.jpg", 0), ("2.jpg", 1)]
    assert rows(text, columns={"image": 0}) == [("1.jpg",), ("2.jpg",)]
    assert rows("a b.jpg 5 6\nc.jpg 7 8\n", columns={"image": 0, "label": 2})[0] == ("a b.jpg", 6)
    with pytest.raises(DataError, match=r"no column 'Age' among 'file'"):
        rows(text, columns={"image": "file", "label": "Age"})
    with pytest.raises(UsageError, match='maps "image"'):
        rows(text, columns={"label": "age"})


def test_the_boxes_of_an_image_are_gathered(load):
    text = "file,class,xmin,ymin,xmax,ymax\nb.jpg,x,1,2,3,4\na.jpg,y,0,0,9,9\nb.jpg,y,5,6,7,8.5\n"
    with pytest.raises(DataError, match=r"'boxes': \['xmin', 'ymin', 'xmax', 'ymax'\]"):
        load(text)
    (batch,) = load(text, columns={"image": 0, "label": 1, "boxes": [2, 3, 4, 5]}).batch(2)
    assert [os.path.basename(path) for path in batch["image"]] == ["b.jpg", "a.jpg"]
    assert [b.tolist() for b in batch["boxes"]] == [[[1, 2, 3, 4], [5, 6, 7, 8.5]], [[0, 0, 9, 9]]]
    assert [labels.tolist() for labels in batch["label"]] == [[0, 1], [1]]
    assert batch["boxes"][0].dtype == np.float32


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_other_encodings_need_the_argument(rows, encoding):
    name = "小狗.jpg"
    content = f"{name} 1\n".encode(encoding)
    assert rows(content, encoding=encoding) == [(name, 1)]
    with pytest.raises(DataError, match=r"list\.txt(:1)?: .*encoding="):
        rows(content)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "empty"),
        ("file,label\n", "no image is listed"),
        ("1.jpg 0\n2.jpg\n3.jpg 1\n", r":2: 1 of 3 rows have no label.*2.jpg"),
        ("1.jpg 0\nmy cat.jpg\n3.jpg 1\n", r":2: .*'my"),
        ("1.jpg,0\n2.jpg,\n3.jpg,1\n", r":2: 1 of 3 rows have no label"),
        ("1.jpg,a\n2.jpg,b,c\n3.jpg,a\n", r":2: .* has 3 cell"),
        ("1.jpg,0\n2.jpg,NA\n3.jpg,1\n", r":2: most labels are numbers.*'NA'.*classes="),
        ("1.jpg 0\n2.jpg 1 1\n3.jpg 1\n", r":2: "),
        ("1.jpg " + "9" * 30, r":1: .*64 bits"),
        ("1.jpg,a\n2.jpg,b\nTotal,2\n", r":3: 'Total' .* footer"),
        ("My photos\n1.jpg,a\n2.jpg,b\n", r":1: .*'My photos'.*skip=1"),
        ("first 3\n1.jpg 0\n", r":1: .*skip=1"),
        ("1.jpg 0 1\n2.jpg 1 1\n", "columns="),
        ("1 a.jpg\n2 b.jpg\n3 c.jpg\n4 d.jpg\n", "columns="),
        ('1.jpg,a\n2.jpg,"b\n3.jpg,c\n4.jpg,d\n', "quote"),
    ],
)
def test_what_is_broken_or_ambiguous_is_refused(load, text, words):
    with pytest.raises(DataError, match=words) as caught:
        load(text)
    assert "list.txt" in str(caught.value)


def test_arguments_settle_the_layout(rows):
    assert rows("My photos\n\nfile,label\n1.jpg,4\n", skip=2) == [("1.jpg", 4)]
    assert rows("0,1\n1.jpg,4\n", header=True) == [("1.jpg", 4)]
    assert rows("file,4\n", header=False, extension=".jpg") == [("file.jpg", 4)]
    assert rows("1.jpg:4\n", delimiter=":") == [("1.jpg", 4)]


def test_a_line_past_the_limit_is_refused(load):
    with pytest.raises(DataError, match=r"list\.txt:2: .*1,048,576 bytes.*max_line_bytes"):
        load("1.jpg 0\n" + "x" * 5_000_000)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(MissingError, match=r"gone\.txt"):
        fl.image_list(tmp_path / "gone.txt")
    with pytest.raises(UsageError, match="image_folder"):
        fl.image_list(tmp_path)


def test_a_missing_file_gives_the_list_the_line_and_the_path(load, tmp_path):
    Image.new("RGB", (2, 2)).save(tmp_path / "1.png")
    with pytest.raises(fl.SampleError) as caught:
        list(load("file,label\n1.png,0\n\n2.png,1\n").shuffle().map(fl.Decode()))
    assert caught.value.key == str(tmp_path / "2.png")
    assert f"{tmp_path}/list.txt:4" in str(caught.value)


def test_a_wrong_root_gets_a_warning(load):
    with pytest.warns(UserWarning, match=r"1\.jpg.*root="):
        load("1.jpg 0\n")


def test_a_list_at_a_url_and_urls_in_a_list(rows, tmp_path):
    top = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe(f"{top}/list.txt", b"a/1.jpg 5\n")
    assert fl.image_list(f"{top}/list.txt")[0]["image"] == f"{top}/a/1.jpg"
    assert rows(f"{top}/1.jpg 5\n2.jpg 6\n") == [(f"{top}/1.jpg", 5), ("2.jpg", 6)]


@pytest.mark.parametrize(
    ("name", "separator", "image", "label", "arguments"),
    [
        ("caffe-office-dslr.txt", " ", 0, 1, {}),
        ("dali-image_list.txt", " ", 0, 1, {}),
        ("imagenet-val-synsets.lst", " ", 0, 1, {}),
        ("cifar-trainLabels-noheader.csv", ",", 0, 1, {}),
        ("mxnet-faces-train.lst", "\t", 2, 1, {}),
        ("kaggle-chars-trainLabels-crlf.csv", ",", 0, 1, {"extension": ".Bmp"}),
        ("raccoon_labels.csv", ",", 0, 3, {"columns": {"image": "filename", "label": "class"}}),
    ],
)
def test_real_lists(data, name, separator, image, label, arguments):
    path = data / "lists" / name
    lines = [line.split(separator) for line in path.read_text().splitlines()]
    for argument in arguments:  # Both of these lists have a header.
        del lines[0]
        with pytest.raises(DataError, match=f"{argument}="):
            fl.image_list(path)
    dataset = fl.image_list(path, **arguments)
    for sample, cells in zip(dataset, lines, strict=True):
        assert sample["image"] == str(path.parent / cells[image]) + arguments.get("extension", "")
        if dataset.classes:
            assert dataset.classes[sample["label"]] == cells[label]
        else:
            assert sample["label"] == float(cells[label])


def test_real_pairs(data):
    path = data / "lists/deeplab-voc-train.txt"
    expected = [["voc" + name for name in line.split()] for line in path.read_text().splitlines()]
    assert [[s["image"], s["mask"]] for s in fl.image_list(path, root="voc")] == expected
