import pickle

import numpy as np
import pytest
from batches import epochs, frozen, jpegs, numbers, picture, xs
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl


def double(sample):
    return sample | {"x": sample["x"] * 2}


def odd(sample):
    return sample["x"] % 2


def test_indexing_and_the_first_pass_are_epoch_0_of_seed_0():
    dataset = jpegs(11).shuffle().map(fl.Decode(), fl.RandomResizedCrop(8)).batch(3)
    expected = epochs(dataset)
    assert len(dataset) == 4
    assert frozen(dataset) == [frozen(dataset[i]) for i in range(4)] == expected
    assert frozen(dataset[-1]) == expected[-1]
    with pytest.raises(IndexError):
        dataset[4]


def test_select_takes_indices_or_a_mask():
    assert xs(numbers(5).map(double).select([4, 0, -2, 0])) == [8, 0, 6, 0]
    assert xs(numbers(5).select(np.arange(5) > 2)) == [3, 4]
    assert xs(numbers(5).take(3).select([-1])) == [2]
    assert xs(numbers(5).select([])) == []


def test_concat_and_zip_keep_each_parts_transforms():
    joined = numbers(3).concat(numbers(0), numbers(2).map(double), numbers(1))
    assert (len(joined), xs(joined), joined[4]["key"]) == (6, [0, 1, 2, 0, 2, 0], "1")
    zipped = joined.zip(fl.from_arrays(y=[0, 1, 2, 0, 2, 0])).shuffle().batch(6)[0]
    assert zipped["x"].tolist() == zipped["y"].tolist() != [0, 1, 2, 0, 2, 0]


def test_the_sides_of_a_zip_draw_independently():
    image = [np.array([[0, 1]], np.uint8)] * 64
    a, b = (fl.from_arrays(**{n: image}).map(fl.RandomFlip(field=n)) for n in "ab")
    batch = a.zip(b).batch(64)[0]
    assert 16 < (batch["a"] == batch["b"])[:, 0, 0].sum() < 48


@given(st.integers(60, 300), st.lists(st.integers(1, 9), min_size=1, max_size=4), st.booleans())
def test_split_is_a_partition_of_the_right_sizes(count, weights, stratify):
    fractions = np.array(weights) / sum(weights)
    source = fl.from_arrays(x=np.arange(count), label=np.arange(count) ** 2 % 7)
    parts = [xs(part) for part in source.split(*fractions, stratify=stratify)]
    assert sorted(x for part in parts for x in part) == list(range(count))
    assert np.abs([len(part) for part in parts] - fractions * count).max() <= 1 + stratify


def test_stratify_divides_each_class_and_groups_stay_together():
    labels, patients = np.repeat([0, 1, 2], [500, 90, 10]), np.arange(600) // 5
    source = fl.from_arrays(label=labels, patient=patients)
    small = source.split(0.8, 0.2, stratify=True)[1].batch(600)[0]
    assert np.bincount(small["label"]).tolist() == [100, 18, 2]
    for groups in patients, "patient", lambda key: int(key) // 5:
        a, b = (part.batch(600)[0]["patient"] for part in source.split(0.8, 0.2, groups=groups))
        assert (len(a), len(b), set(a) & set(b)) == (480, 120, set())


@pytest.mark.parametrize("stream", [False, True])
def test_cache_runs_its_steps_once_and_is_safe_from_later_ones(stream):
    calls = []

    def load(sample):
        calls.append(sample["key"])
        return {"x": np.full(2, sample["x"])}

    def spoil(sample):
        sample["x"] += 1
        return sample

    source = numbers(20).filter(bool) if stream else numbers(20)
    dataset = source.map(load).cache().shuffle(50).map(spoil)
    with dataset.loader() as loader:
        for _ in range(3):
            assert sorted(xs(loader)) == [[i + 1] * 2 for i in range(20)]
    assert len(calls) == 20


@pytest.mark.parametrize("form", [np.array, list])
def test_the_users_arrays_are_never_changed(form):
    def spoil(sample):
        sample["x"][...] = 9
        return sample

    given = form([np.zeros(3), np.zeros(3)])
    list(fl.from_arrays(x=given).map(spoil))
    list(fl.from_arrays(x=given).batch(2).map(spoil))
    spoil(fl.from_arrays(x=given)[0])
    assert not np.any(given)


def test_from_arrays_takes_memory_maps_text_and_keys(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(12).reshape(4, 3))
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    batch = fl.from_arrays(x=mapped[:, 1], name=np.array(list("abcd")), key=[9, 8, 7, 6]).batch(3)[
        0
    ]
    assert (batch["x"].tolist(), batch["name"], batch["key"]) == (
        [1, 4, 7],
        ["a", "b", "c"],
        ["9", "8", "7"],
    )


@pytest.mark.large
def test_pandas_columns_are_taken_by_position():
    import pandas as pd

    table = pd.DataFrame({"x": [5, 6, 7], "name": list("abc")}, index=[2, 0, 1])
    batch = fl.from_arrays(**table).batch(3)[0]
    assert (batch["x"].tolist(), batch["name"]) == ([5, 6, 7], ["a", "b", "c"])


def test_a_generator_may_reuse_its_array():
    def generate():
        buffer = np.zeros(1, int)
        for i in range(5):
            buffer[0] = i
            yield {"x": buffer}

    assert xs(fl.from_iterable(generate).batch(5)) == [[[0], [1], [2], [3], [4]]]


def test_a_used_up_iterator_is_not_taken_for_an_empty_epoch():
    samples = iter([{"x": 1}])
    loader = fl.from_iterable(lambda: samples).loader()
    assert xs(loader) == [1]
    with pytest.raises(fl.FeedlineError, match="used up"):
        xs(loader)


def test_filter_sees_transformed_samples_and_fills_batches():
    dataset = numbers(20).map(double).filter(lambda s: s["x"] % 3 == 0).map(double).batch(3)
    assert xs(dataset) == [[0, 12, 24], [36, 48, 60], [72]]


def test_last_keeps_drops_or_pads():
    assert xs(numbers(5).batch(3)) == [[0, 1, 2], [3, 4]]
    assert xs(numbers(5).batch(3, last="drop")) == [[0, 1, 2]]
    first, last = numbers(5).batch(3, last="pad")
    assert first["valid"].tolist() == [True] * 3
    assert (last["x"].tolist(), last["key"], last["valid"].tolist()) == (
        [3, 4, 0],
        ["3", "4", ""],
        [True, True, False],
    )


def test_varying_shapes_are_padded_listed_or_named():
    source = fl.from_arrays(x=[[1], [2, 3], []], boxes=[np.ones((n, 4), "f4") for n in (1, 0, 2)])
    with pytest.raises(fl.FeedlineError, match=r'"x": 0 has the shape \(1,\), but 1 has \(2,\)'):
        source.batch(3)[0]
    batch = source.batch(3, pad_value={"x": -1})[0]
    assert (batch["x"].tolist(), batch["x"].dtype) == ([[1, -1], [2, 3], [-1, -1]], np.int64)
    assert [boxes.shape for boxes in batch["boxes"]] == [(1, 4), (0, 4), (2, 4)]
    assert source.batch(3, pad_value=0)[0]["boxes"].sum(axis=2).tolist() == [[4, 0], [0, 0], [4, 4]]
    with pytest.raises(fl.FeedlineError, match="does not fit"):
        jpegs(2).map(fl.Decode()).batch(2, pad_value=-1)[0]


def test_a_function_after_batch_gets_the_batch():
    assert xs(numbers(5).batch(3).map(lambda batch: {"x": batch["x"].sum()})) == [3, 7]


def test_a_dataset_and_a_loader_can_be_pickled():
    dataset = jpegs(6).map(fl.Decode()).cache().shuffle().map(fl.RandomCrop(9)).batch(2)
    loader = dataset.loader()
    expected = frozen(loader)
    assert epochs(pickle.loads(pickle.dumps(dataset))) == expected
    assert frozen(pickle.loads(pickle.dumps(loader))) == frozen(loader)


def test_preview_undoes_normalisation():
    source = fl.from_arrays(image=[picture(i, 32, 32) for i in range(4)], label=range(4))
    styled = source.map(fl.ToBGR(), fl.Standardize(), fl.ChannelsFirst(), fl.OneHot(4)).batch(2)
    assert styled.preview().tobytes() == source.preview().tobytes()
    assert jpegs(3).preview().tobytes() == jpegs(3).map(fl.Decode()).preview().tobytes()


def test_a_notebook_shows_steps_length_and_fields_as_text():
    page = fl.from_arrays(**{"<b>": np.zeros((6, 2), "f4")}).shuffle().batch(4)._repr_html_()
    assert all(part in page for part in ("shuffle()", "length  2", "&lt;b&gt;: float32 [4, 2]"))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda d: d.shuffle().select([0]), r"Move it before shuffle\(\)"),
        (lambda d: d.shuffle().split(0.5, 0.5), r"Move it before shuffle\(\)"),
        (lambda d: d.concat(d.shuffle()), r"Move it before shuffle\(\)"),
        (lambda d: d.shuffle().cache(), r"Move it before shuffle\(\)"),
        (lambda d: d.repeat().shuffle(), r"Move it before repeat\(\)"),
        (lambda d: d.batch(2).shuffle(), r"Move it before batch\(2\)"),
        (lambda d: d.batch(2).filter(odd), r"Move it before batch\(2\)"),
        (lambda d: d.batch(2).batch(2), "Keep one"),
        (lambda d: d.sample([1] * 4).shuffle(), "Keep one"),
        (lambda d: d.map(fl.RandomFlip()).cache(), r"after RandomFlip\(\)"),
        (lambda d: d.filter(odd).shuffle(), r"filter\(odd\).*window="),
        (lambda d: len(d.filter(odd)), r"filter\(odd\)"),
        (lambda d: d.filter(odd)[0], r"filter\(odd\)"),
        (lambda d: len(d.repeat()), "never ends"),
        (lambda d: list(d.take(0).repeat()), "never yield"),
        (lambda d: list(d.filter(lambda s: False).repeat()), "never yield"),
        (lambda d: d.split(0.8), "add up to 1"),
        (lambda d: d.select([4]), "out of range"),
        (lambda d: d.zip(d.take(2)), "4 samples.* 2"),
        (lambda d: d.zip(d)[0], r"Both sides .*\['x'\]"),
        (lambda d: d.concat(fl.from_arrays(y=[1])).batch(5)[0], "same fields"),
        (lambda d: d.sample("balanced"), '"label"'),
        (lambda d: d.map(fl.Decode), r"Call it: Decode\("),
        (lambda d: d.map(lambda image, label: image), "one argument"),
        (lambda d: d.map(lambda sample: None)[0], "return sample"),
        (lambda d: fl.from_arrays(x=[1], y=[1, 2]), "one length"),
        (lambda d: fl.from_iterable(iter([])), "lambda: samples"),
    ],
)
def test_mistakes_are_refused_with_the_fix(make, message):
    with pytest.raises(fl.FeedlineError, match=message):
        make(numbers(4))


@pytest.mark.parametrize("ids", [[2**63 + 12345, 12345678901234567], [2**63 + 1, -(2**53) - 1]])
def test_whole_numbers_on_both_sides_of_int64_stay_exact(ids, tmp_path):
    def listed(dataset):
        return np.array(dataset.batch(2)[0]["x"], object).tolist()

    assert listed(fl.from_arrays(x=ids)) == ids
    assert listed(numbers(2).map(lambda sample: {"x": ids[sample["x"]]})) == ids
    assert listed(numbers(2).map(lambda sample: {"x": ids})) == [ids, ids]
    assert listed(fl.from_arrays(x=ids[:1]).concat(fl.from_arrays(x=ids[1:]))) == ids
    if min(ids) >= 0:
        fl.write_tfrecords([{"x": ids}] * 2, tmp_path / "records")
        assert listed(fl.tfrecords(tmp_path / "records")) == [ids, ids]


def test_groups_that_differ_only_past_53_bits_are_different_groups():
    groups = [5, 2**63 + 1, 2**63 + 2, 2**63 + 3]
    assert [len(part) for part in numbers(4).split(0.5, 0.5, groups=groups)] == [2, 2]
