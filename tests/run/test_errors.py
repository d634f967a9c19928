import numpy as np
import pytest
from batches import encoded, epochs, numbers, picture, xs

import feedline as fl

BAD = {3: "No such file", 8: "empty", 9: "truncated|cut"}


@pytest.fixture
def photos(tmp_path):
    """Each photo is flat at ten times its label, which shows whether the two stay aligned."""
    paths = [tmp_path / f"{i}.jpg" for i in range(14)]
    for i, path in enumerate(paths):
        path.write_bytes(encoded(np.full((16, 16, 3), 10 * i, np.uint8)))
    paths[3].unlink()
    paths[8].write_bytes(b"")
    paths[9].write_bytes(encoded(picture(0, 64, 64))[:-400])
    source = fl.from_arrays(image=paths, label=range(14), key=paths)
    return source.map(fl.Decode(), fl.RandomCrop(8))


def labels(loader):
    batches = list(loader)
    for batch in batches:
        assert np.rint(batch["image"].mean(axis=(1, 2, 3)) / 10).tolist() == batch["label"].tolist()
    return [batch["label"].tolist() for batch in batches]


def failing(*bad):
    def check(sample):
        if np.isin(sample["x"], bad).any():
            raise KeyError("mine")
        return sample

    return check


@pytest.mark.parametrize("index", BAD)
def test_a_bad_file_is_named_with_its_cause(photos, index):
    with pytest.raises(fl.SampleError, match=rf"{index}\.jpg: .*({BAD[index]})") as caught:
        photos[index]
    assert caught.value.key.endswith(f"{index}.jpg")
    assert caught.value.__cause__ is not None


def test_the_error_comes_at_its_own_batch_and_is_never_taken_for_the_end(photos):
    batches = iter(photos.batch(1).loader())
    assert [next(batches)["label"][0] for _ in range(3)] == [0, 1, 2]
    for _ in range(2):
        with pytest.raises(fl.SampleError, match=r"3\.jpg"):
            next(batches)


def test_skip_shortens_batches(photos):
    loader = photos.batch(2).loader(on_error="skip")
    for _ in range(2):
        assert labels(loader) == [[0, 1], [2], [4, 5], [6, 7], [10, 11], [12, 13]]
    assert [error.key[-5:] for error in loader.errors] == ["3.jpg", "8.jpg", "9.jpg"]
    assert (loader.stats().errors, loader.stats().samples) == (3, 22)


def test_replace_keeps_shapes_and_good_samples_in_place(photos):
    got = np.ravel(labels(photos.batch(7).loader(on_error="replace")))
    assert len(got) == 14
    assert not set(got) & set(BAD)
    assert np.flatnonzero(got != np.arange(14)).tolist() == list(BAD)
    runs = [epochs(photos.shuffle().batch(4), 3, on_error="replace", threads=n) for n in (1, 4)]
    assert runs[0] == runs[1]


def test_replace_stays_inside_the_split_and_the_weights():
    for dataset in numbers(40).select(range(4)), numbers(40).sample([1] * 4 + [0] * 36, n=20):
        loader = dataset.map(failing(1)).loader(on_error="replace", max_errors=99)
        assert set(xs(loader)) == {0, 2, 3}


@pytest.mark.parametrize("policy", ["skip", "replace"])
def test_padded_batches_mark_bad_samples_invalid(photos, policy):
    batches = list(photos.batch(2, last="pad").loader(on_error=policy))
    assert labels(batches)[1::3] == [[2, 0], [0, 0]]
    valid = np.concatenate([batch["valid"] for batch in batches])
    assert np.flatnonzero(~valid).tolist() == list(BAD)


@pytest.mark.parametrize(
    ("bad", "most", "passes"),
    [
        (10, 0.01, True),
        (11, 0.01, False),
        (20, 0.1, True),
        (21, 0.1, False),
        (1, 1, True),
        (2, 1, False),
        (1, 0, False),
    ],
)
def test_max_errors_is_a_count_or_a_share_of_each_epoch(bad, most, passes):
    source = numbers(200).map(failing(*range(bad)))
    if passes:
        assert len(epochs(source, 2, on_error="skip", max_errors=most)) == 2 * (200 - bad)
        assert len(epochs(source.repeat(3), on_error="skip", max_errors=most)) == 3 * (200 - bad)
    else:
        with pytest.raises(fl.SampleError, match="max_errors"):
            epochs(source, on_error="skip", max_errors=most)


def test_replace_gives_up_when_everything_is_bad():
    with pytest.raises(fl.SampleError, match="bad too"):
        epochs(numbers(3).map(failing(0, 1, 2)), on_error="replace")


@pytest.mark.parametrize(
    "dataset",
    [
        numbers(9).map(failing(4)),
        numbers(9).filter(failing(4)),
        numbers(9).batch(2).map(failing(4)),
    ],
)
def test_the_users_own_error_is_the_cause(dataset):
    with pytest.raises(fl.SampleError, match=r"check\)? raised KeyError: 'mine'") as caught:
        list(dataset)
    assert (caught.value.key, type(caught.value.__cause__)) == ("4", KeyError)


@pytest.mark.parametrize("error", [StopIteration, SystemExit, KeyboardInterrupt])
def test_no_exception_in_a_function_looks_like_the_end(error):
    def stop(sample):
        raise error

    with pytest.raises(fl.SampleError if error is StopIteration else error):
        list(numbers(3).map(stop))


@pytest.mark.parametrize("filtered", [False, True])
def test_a_generators_error_comes_after_the_batches_before_it(filtered):
    def generate():
        yield from ({"x": i} for i in range(5))
        raise OSError("mine")

    source = fl.from_iterable(generate)
    batches = iter((source.filter(bool) if filtered else source).batch(2).loader(on_error="skip"))
    assert xs([next(batches), next(batches)]) == [[0, 1], [2, 3]]
    with pytest.raises(fl.SampleError, match=r"from_iterable\(generate\):5: OSError: mine"):
        next(batches)


def test_failures_survive_zip_concat_cache_and_a_window():
    left = numbers(6).map(failing(1)).cache().concat(numbers(2))
    right = fl.from_arrays(x=range(8)).map(failing(6), lambda s: {"y": s["x"]})
    loader = left.zip(right).filter(bool).shuffle(3).loader(on_error="skip")
    assert sorted((s["y"], s["x"]) for s in loader) == [
        (0, 0),
        (2, 2),
        (3, 3),
        (4, 4),
        (5, 5),
        (7, 1),
    ]
    assert len(loader.errors) == 2
