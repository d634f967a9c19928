"""`column`, `mean_std`, `from_frame`, class names, and what functions and callers get."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from batches import encoded, frozen, numbers, picture, xs
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl


def test_a_column_needs_no_image():
    data = fl.from_arrays(image=["gone.jpg"] * 3, label=[2, 0, 1], name=list("abc"))
    mapped = data.map(fl.Decode(), fl.Resize(8))
    assert mapped.column("name").tolist() == list("abc")
    joined = mapped.cache().concat(data.select([1]).map(fl.Decode()))
    assert joined.column("label").tolist() == [2, 0, 1, 0]
    assert np.array_equal(mapped.map(fl.OneHot(3)).column("label"), np.eye(3)[[2, 0, 1]])
    assert data.map(lambda s: {"label": -s["label"]}).column("label").tolist() == [-2, 0, -1]
    data.column("label")[:] = 9
    assert data[0]["label"] == 2
    with pytest.raises(fl.FeedlineError, match='needs the field "nme"'):
        data.column("nme")


def test_a_column_follows_the_ops_that_change_it():
    data = fl.from_arrays(image=[encoded(picture(0, 10, 20))], boxes=[[[0, 0, 10, 5]]])
    data = data.map(fl.Decode(size_field="size"), fl.Resize(40))
    assert data.column("size").tolist() == [[10, 20]]
    assert data.column("boxes").tolist() == [[[0, 0, 20, 20]]]


@pytest.mark.parametrize(
    "finish",
    [
        lambda d: d,
        lambda d: d.shuffle().map(fl.ChannelsFirst()),
        lambda d: d.batch(2, "pad", pad_value=0),
        lambda d: d.filter(bool).batch(2),
    ],
)
def test_mean_and_std_are_numpys_over_all_pixels(finish):
    images = [picture(i, 3 + i, 9 - i) + 1e6 for i in range(5)]
    pixels = np.concatenate([image.reshape(-1, 3) for image in images])
    mean, std = finish(fl.from_arrays(image=images)).mean_std()
    assert mean.dtype == std.dtype == np.float64
    np.testing.assert_allclose([mean, std], [pixels.mean(0), pixels.std(0)], rtol=1e-10)


def test_mean_std_names_what_it_lacks():
    with pytest.raises(fl.FeedlineError, match=r"Add \.map\(Decode"):
        fl.from_arrays(image=["a.jpg"]).mean_std(on_error="skip")
    with pytest.raises(fl.FeedlineError, match="never ends"):
        numbers(2).repeat().mean_std()


def test_a_function_gets_the_epoch_unless_it_has_its_own():
    def add(sample, epoch):
        return {"x": sample["x"] + epoch}

    for data in numbers(1).map(add), numbers(1).batch(1).map(add), numbers(1).map(add).filter(bool):
        with data.loader(epoch=5) as loader:
            assert np.ravel(xs(loader) + xs(loader)).tolist() == [5, 6]
    for own in partial(add, epoch=0), lambda sample, epoch=2: add(sample, epoch - 2):
        assert xs(numbers(1).map(own).loader(epoch=5)) == [0]
    with pytest.raises(fl.FeedlineError, match=r"cache\(\) after add"):
        numbers(1).map(add).cache()


def test_a_dict_of_fields_renames_them():
    (batch,) = numbers(2).batch(2).loader(fields={"inputs": "x", "targets": "x"})
    assert frozen(batch) == frozen({"inputs": np.arange(2), "targets": np.arange(2)})


def test_one_hot_takes_class_names():
    op = fl.OneHot(["dog", "cat"])
    for labels in ["cat", "dog"], [b"cat", b"dog"], [1, 0]:
        assert fl.from_arrays(label=labels).map(op).batch(2)[0]["label"].tolist() == [
            [0, 1],
            [1, 0],
        ]
    with pytest.raises(fl.SampleError, match="name of one of its classes, not 'cow'"):
        fl.from_arrays(label=["cow"]).map(op)[0]


@pytest.fixture
def frame(tmp_path):
    for i, ending in enumerate(["jpg", "png", "jpg"]):
        (tmp_path / f"{i}.{ending}").write_bytes(encoded(picture(i, 8, 8)))
    columns = {"id": [2, 0, 1], "breed": ["pug", "akita ", "pug"], "tags": ["a b", "", "b"]}
    return pd.DataFrame(columns | {"p": [1, 0, 1], "q": [0.0, 1.0, 1.0]}, index=[7, 5, 6])


@pytest.mark.parametrize(
    "form", [pd.DataFrame, partial(pa.Table.from_pandas, preserve_index=False)]
)
@pytest.mark.parametrize(
    ("label", "options"),
    [
        ("breed", {}),
        ("breed", {"classes": ["pug", "collie", "akita"]}),
        ("q", {}),
        ("tags", {"label_separator": " "}),
        (["p", "q"], {}),
    ],
)
def test_a_frame_is_read_as_its_list_would_be(frame, tmp_path, form, label, options):
    frame.to_csv(tmp_path / "list.csv", index=False)
    listed = fl.image_list(
        tmp_path / "list.csv", columns={"image": "id", "label": label}, **options
    )
    found = pickle.loads(pickle.dumps(fl.from_frame(form(frame), "id", tmp_path, label, **options)))
    assert found.classes == listed.classes
    expected, batch = (data.map(fl.Decode()).batch(3)[0] for data in (listed, found))
    assert frozen({name: batch[name] for name in expected}) == frozen(expected)
    assert batch.keys() - expected.keys() == set(frame) - {"id", *np.ravel(label)}
    assert found.split(0.6, 0.4)[1].indices.tolist() == listed.split(0.6, 0.4)[1].indices.tolist()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda f: fl.from_frame(f, label="bred"), "'bred' is not among.*breed"),
        (
            lambda f: fl.from_frame(f.assign(p=[1, None, 1]), label="p"),
            "'p' has no value.*number 1",
        ),
        (lambda f: fl.from_frame(f.assign(label=1), label="p"), "would hide"),
        (lambda f: fl.from_frame(f, image="id"), "found no image at 2.*root="),
        (lambda f: fl.from_frame(f.to_dict()), "takes a pandas"),
        (lambda f: fl.from_frame(f, label="breed").concat(fl.from_frame(f)), "classes="),
    ],
)
def test_a_frames_mistakes_are_named(frame, mistake, message):
    with pytest.raises(fl.FeedlineError, match=message):
        mistake(frame)


@pytest.mark.parametrize(
    ("ids", "message"), [([0, 2], r"1\.png.* has 0"), ([0, 1, 2, 1], r"1\.png.* has 2")]
)
def test_an_id_needs_exactly_one_row(frame, tmp_path, ids, message):
    with pytest.raises(fl.FeedlineError, match=message):
        fl.image_folder(tmp_path, labels=None).join(fl.from_arrays(id=ids), on="id")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sets(st.text("007a.é", min_size=1, max_size=4), min_size=1),
    st.randoms(use_true_random=False),
)
def test_join_finds_each_file_by_its_stem_name_or_path(stems, random):
    stems = [
        *{stem.lstrip("0") if stem.isdigit() else stem: stem for stem in sorted(stems)}.values()
    ]
    forms = "{}", "{}.jpg", "f/{}.jpg"
    ids = [
        int(s) if s.isdigit() and random.random() < 0.5 else random.choice(forms).format(s)
        for s in stems
    ]
    files = fl.from_arrays(key=[f"f/{stem}.jpg" for stem in stems], stem=stems)
    order = random.sample(range(len(stems)), len(stems))
    joined = files.select(order).join(fl.from_arrays(id=ids, row=range(len(ids))), on="id")
    assert joined.column("row").tolist() == order


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("f/7.jpg", 7.0),
        ("f/7.jpg", b"7"),
        ("f/7.jpg", " 7.jpg "),
        ("f/7.jpg", "f\\7.jpg"),
        ("f\\7.jpg", "7"),
        ("f/e\u0301 1.jpg", "\xe9 1"),
        ("\xe9/1.jpg", "e\u0301/1.jpg"),
    ],
)
def test_an_id_may_be_spelled_as_another_system_does(name, given):
    table = fl.from_arrays(id=[given], row=[5])
    assert fl.from_arrays(key=[name], x=[0]).join(table, on="id")[0]["row"] == 5


def test_a_join_that_fails_says_what_to_mend(frame, tmp_path):
    files = fl.image_folder(tmp_path, labels=None)
    with pytest.raises(fl.FeedlineError, match=r'has 0\. Its first is "pug"'):
        files.join(fl.from_frame(frame), on="breed")
    with pytest.raises(fl.FeedlineError, match=r"fl\.from_frame\(frame\)"):
        files.join(frame, on="id")
    with pytest.raises(fl.FeedlineError, match=r"join\(\) have \['image'\]"):
        files.join(fl.from_frame(frame.assign(image=1)), on="id")[0]


def test_an_argument_applies_to_the_column_of_its_fields_name(frame, tmp_path):
    named = frame.rename(columns={"id": "image", "breed": "label"})
    dataset = fl.from_frame(named, root=tmp_path, classes=["pug", "akita"])
    assert dataset.column("image").tolist() == [
        str(tmp_path / name) for name in ("2.jpg", "0.jpg", "1.png")
    ]
    assert dataset.column("label").tolist() == [0, 1, 0]
    tagged = fl.from_frame(frame.rename(columns={"tags": "label"}), label_separator=" ")
    assert tagged.column("label").tolist() == [[1, 1], [0, 0], [0, 1]]
    for field, unused in {"image": {"root": tmp_path}, "label": {"label_separator": " "}}.items():
        with pytest.raises(fl.FeedlineError, match=f"{field}=.* not among"):
            fl.from_frame(frame, **unused)


def polars(table):
    return pytest.importorskip("polars").from_arrow(table)


@pytest.mark.parametrize(
    "form", [pa.table, pa.Table.to_pandas, pytest.param(polars, marks=pytest.mark.large)]
)
@pytest.mark.parametrize("image", [None, "image"])
@pytest.mark.parametrize("stored", ["bytes", "path"])
def test_a_frame_of_hugging_face_images_is_ready_for_decode(tmp_path, form, image, stored):
    (path := tmp_path / "1.png").write_bytes(data := encoded(picture(0, 8, 8), "PNG"))
    cell = {"bytes": data if stored == "bytes" else None, "path": str(path)}
    dataset = fl.from_frame(form(pa.table({"image": [cell] * 2})), image)
    assert np.array_equal(dataset.map(fl.Decode())[1]["image"], picture(0, 8, 8))


@pytest.mark.large
def test_a_polars_frame_is_read_once_it_is_in_memory(frame, tmp_path):
    table = polars(pa.Table.from_pandas(frame, preserve_index=False))
    ours, theirs = (fl.from_frame(each, "id", tmp_path, "breed") for each in (table, frame))
    assert frozen(list(ours)) == frozen(list(theirs))
    with pytest.raises(fl.FeedlineError, match=r"frame\.collect\(\)"):
        fl.from_frame(table.lazy())
