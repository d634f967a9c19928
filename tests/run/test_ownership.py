"""What a function or the caller gets is theirs, and a source or a cache keeps its own."""

import pickle
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import feedline as fl


def tensor():
    import torch

    return torch.zeros(8)[:1]


def objects():
    array = np.empty(1, object)
    array[0] = [0]
    return array


def add(holder, key=0):
    holder[key] += 1
    return holder[key]


# How to make a value, and how to add 1 to it in place and read the sum.
KINDS = [
    pytest.param(lambda: np.zeros(1), add, id="array"),
    pytest.param(lambda: [0], add, id="list"),
    pytest.param(lambda: bytearray(1), add, id="bytearray"),
    pytest.param(lambda: {"a": ([np.zeros(1)],)}, lambda v: add(v["a"][0][0]), id="nested"),
    pytest.param(lambda: SimpleNamespace(n=0), lambda v: add(vars(v), "n"), id="object"),
    pytest.param(objects, lambda v: add(v[0]), id="objects in an array"),
    pytest.param(lambda: Image.new("L", (1, 1)), lambda v: add(v.load(), (0, 0)), id="Pillow"),
    pytest.param(tensor, add, id="tensor", marks=pytest.mark.large),
]
HOLDERS = {
    "from_arrays": lambda value: fl.from_arrays(v=[value] * 3),
    "generator": lambda value: fl.from_iterable(lambda: [{"v": value}] * 3),
    "function": lambda value: fl.from_arrays(x=range(3)).map(lambda _: {"v": value}),
    "cache": lambda value: HOLDERS["function"](value).cache(),
    "cached stream": lambda value: HOLDERS["generator"](value).cache(),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(("make", "bump"), KINDS)
def test_a_change_in_place_reaches_no_other_sample_or_epoch(holder, make, bump):
    dataset = HOLDERS[holder](make())
    mapped = dataset.map(lambda sample: {"sum": int(bump(sample["v"]))})
    for _ in range(2):
        assert [sample["sum"] for sample in mapped] == [1, 1, 1]
        assert [bump(sample["v"]) for sample in dataset] == [1, 1, 1]


@pytest.mark.parametrize(("make", "bump"), KINDS)
def test_a_generator_may_fill_the_same_value_again(make, bump):
    def generate():
        value = make()
        for _ in range(3):
            yield {"v": value}
            bump(value)

    assert [bump(sample["v"]) for sample in fl.from_iterable(generate)] == [1, 2, 3]


def test_a_value_that_has_no_copy_passes_as_it_is():
    lock = threading.Lock()
    assert fl.from_arrays(v=[lock]).map(dict).cache()[0]["v"] is lock


@pytest.mark.parametrize("view", [np.s_[:], np.s_[900:100:-3, 5:], np.s_[:, 7]])
def test_a_memory_map_is_pickled_without_its_content(tmp_path, view):
    values = np.random.default_rng(0).normal(size=(1000, 50))
    np.save(tmp_path / "values.npy", values)
    dataset = fl.from_arrays(x=np.load(tmp_path / "values.npy", mmap_mode="r")[view])
    stored = pickle.dumps(dataset)
    assert len(stored) < 2000
    again = pickle.loads(pickle.dumps(pickle.loads(stored)))
    np.testing.assert_array_equal(again.batch(1000)[0]["x"], values[view])
    np.save(tmp_path / "values.npy", values[:10])
    with pytest.raises(fl.FeedlineError, match=r"values\.npy.*another size"):
        pickle.loads(stored)


def test_a_memory_map_with_changes_of_its_own_is_pickled_with_them(tmp_path):
    np.save(tmp_path / "values.npy", np.zeros(4))
    values = np.load(tmp_path / "values.npy", mmap_mode="c")
    values[2] = 7
    assert pickle.loads(pickle.dumps(fl.from_arrays(x=values)))[2]["x"] == 7
