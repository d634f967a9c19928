"""Functions in worker processes give what they give on threads, and more is repeatable there."""

import os
import random
import re
import threading
import traceback
from dataclasses import dataclass
from random import choice

import numpy as np
import pytest
from batches import epochs, frozen, jpegs, numbers, sized, xs

import feedline as fl


def test_every_kind_of_function_gives_what_it_gives_on_threads():
    parent, used = os.getpid(), set()

    def noisy(sample, rng):
        if sample["label"] % 7 == 3:
            raise ValueError("unlucky")
        return sample | {"image": sample["image"] // 2 + rng.integers(9, dtype=np.uint8)}

    def mark(name):
        return lambda value: value | {name: np.array([os.getpid() != parent])}

    photos = jpegs(12).map(fl.Decode(), fl.Resize(160), noisy, mark("inner"))
    dataset = photos.concat(photos).shuffle().filter(lambda s: re.match("[^5]", s["key"]))
    dataset = dataset.map(fl.RandomFlip(), mark("outer")).batch(5).map(mark("late"))
    results = []
    for processes in (0, 2):
        with dataset.loader(seed=3, on_error="skip", processes=processes) as loader:
            batches = [batch for _ in range(2) for batch in loader]
        marks = [batch.pop(name) for batch in batches for name in ("inner", "outer", "late")]
        used.add((processes, *{bool(flag) for flags in marks for flag in flags.flat}))
        results.append((frozen(batches), sorted(map(str, loader.errors))))
    assert results[0] == results[1] and len(results[0][1]) == 2
    assert used == {(0, False), (2, True)}


def test_global_and_held_generators_repeat_at_any_count_and_after_a_resume(monkeypatch):
    class Noise:
        def __init__(self):
            self.own = np.random.default_rng(), random.Random(), np.random.RandomState()
            self.twins = random.Random(5), random.Random(5)

        def __len__(self):
            return 12

        def __getitem__(self, index):
            assert self.twins[0].random() == self.twins[1].random()
            drawn = [random.random(), np.random.rand(), choice(range(1 << 50))]
            drawn[0] += hash("text") % 1000
            return np.array(drawn + [generator.random() for generator in self.own])

    def more(sample):
        return sample | {f"more{len(sample)}": random.random()}

    def make():
        dataset = fl.from_dataset(Noise(), ["x"]).map(more, more).shuffle().batch(4)
        return dataset.map(lambda batch: batch | {"late": np.random.rand(1)})

    with make().loader(seed=0, processes=1) as loader:
        batches = [batch for _ in range(2) for batch in loader]
    drawn = np.concatenate([b[n].ravel() for b in batches for n in b if n != "key"])
    assert len(set(drawn)) == len(drawn) == 2 * (12 * 8 + 3)

    sized(monkeypatch, 1)
    assert epochs(make(), 2, processes=3) == frozen(batches)
    with make().loader(seed=0, processes=2) as loader:
        first = iter(loader)
        assert frozen(next(first)) == frozen(batches[0])
        loader.load_state_dict(loader.state_dict())
        assert frozen([*loader, *loader]) == frozen(batches[1:])


def test_a_cached_draw_does_not_depend_on_the_order():
    def drawn(seed):
        cached = numbers(9).map(lambda sample: sample | {"y": random.random()}).cache()
        with cached.shuffle().loader(seed=seed, processes=1) as loader:
            return {sample["key"]: sample["y"] for sample in loader}

    assert drawn(0) == drawn(1)


def test_errors_arrive_with_their_class_key_and_traceback():
    class Own(Exception):
        def where(self):
            return here

    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def fragile(sample):
        if sample["x"] == 2:
            raise Own("two")
        if sample["x"] == 3:
            raise Awkward(threading.Lock(), "three")
        if sample["x"] == 4:
            raise MemoryError
        return sample

    here, method = [], Own.where
    with pytest.raises(MemoryError, match="fragile at 4"):
        list(numbers(5).map(fragile).loader(processes=1, on_error="skip"))
    with numbers(4).map(fragile).loader(processes=1, on_error="skip") as loader:
        assert xs(loader) == [0, 1]
    own, awkward = loader.errors
    assert (own.key, type(own.__cause__), Own.where) == ("2", Own, method)
    assert 'raise Own("two")' in "".join(traceback.format_exception(own))
    assert awkward.key == "3" and "and three" in awkward.reason
    assert "raise Awkward" in "".join(traceback.format_exception(awkward))


def test_code_is_sent_once_and_again_when_it_changes(tmp_path):
    @dataclass
    class Note:
        offset: int

    class Shifted:
        def __init__(self):
            self.table, self.offset = np.arange(100_000), 0

        def __setstate__(self, state):
            vars(self).update(state)
            with open(tmp_path / "loads", "a") as log:
                log.write("x")

        def __call__(self, sample):
            return {"x": self.table[sample["x"]] + self.offset, "note": Note(self.offset)}

    shifted = Shifted()
    with numbers(300).map(shifted).loader(processes=1) as loader:
        assert xs(loader) == xs(loader) == list(range(300))
        assert (tmp_path / "loads").read_text() == "x"
        shifted.offset = 7
        samples = list(loader)
    assert xs(samples) == list(range(7, 307)) and samples[0]["note"] == Note(7)


def test_a_worker_maps_files_and_has_one_thread_and_pillows_settings(tmp_path, monkeypatch):
    monkeypatch.setattr("PIL.Image.MAX_IMAGE_PIXELS", 1234)
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    np.save(tmp_path / "table.npy", np.zeros(50_000))
    table = np.load(tmp_path / "table.npy", mmap_mode="r+")

    def look(sample):
        from PIL import Image

        return {"x": [table[0], Image.MAX_IMAGE_PIXELS, int(os.environ["OMP_NUM_THREADS"])]}

    with numbers(1).map(look).loader(processes=1) as loader:
        table[0] = 5
        assert xs(loader) == [[5, 1234, 1]]
        assert "1 process(es)" in str(loader.stats())


def test_large_results_after_small_ones_come_in_bounded_parts(tmp_path, monkeypatch):
    def grow(sample):
        if sample["x"] >= 64:
            (tmp_path / sample["key"]).touch()
        return sample | {"big": np.zeros(20 << 20 if sample["x"] >= 64 else 1, np.uint8)}

    sized(monkeypatch, 64)
    with numbers(128).map(grow).loader(processes=1, threads=1) as loader:
        for sample in loader:
            assert len(list(tmp_path.iterdir())) <= max(0, sample["x"] - 63) + 6
            if sample["x"] == 68:
                break
    assert sample["big"].flags.writeable and sample["big"].size == 20 << 20


def test_what_cannot_travel_is_named():
    lock = threading.Lock()

    def locked(sample):
        with lock:
            return sample

    with pytest.raises(fl.FeedlineError, match=r"locked is sent .* cannot be pickled"):
        numbers(2).map(dict, locked).loader(processes=1)
    assert xs(numbers(2).map(locked).loader()) == [0, 1]

    class Unloadable:
        def __reduce__(self):
            return __import__, ("no_such_module",)

        def __call__(self, sample):
            return sample

    for dataset, message in [
        (numbers(2).map(lambda s: {"x": threading.Lock()}), "returns .* cannot be pickled"),
        (fl.from_arrays(x=[lock]).map(dict), "gets .* cannot be pickled"),
        (numbers(2).map(Unloadable()), "could not unpickle .*no_such_module"),
    ]:
        with pytest.raises(fl.FeedlineError, match=message):
            list(dataset.loader(processes=1, on_error="skip"))
    with pytest.raises(fl.FeedlineError, match="processes"):
        numbers(2).loader(processes=-1)


def test_stats_name_processes_when_a_function_is_the_bottleneck():
    loader = numbers(20).map(lambda sample: sample | {"y": sum(range(50_000))}).loader()
    list(loader)
    assert "processes=" in loader.stats().bottleneck


@pytest.mark.large
def test_pytorch_and_albumentations_repeat_even_if_first_imported_by_the_function(monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    monkeypatch.setenv("PYTHONWARNINGS", "ignore")
    import torch

    def noise(**settings):
        import albumentations

        steps = [albumentations.GaussNoise(p=1), albumentations.RandomBrightnessContrast(p=1)]
        return albumentations.Compose(steps, **settings)

    class Draws:
        held = ()

        def __call__(self, sample):
            import torch

            grey = np.full((8, 8, 3), 128, np.uint8)
            made = noise(), noise(seed=1), noise().transforms[0]
            images = [transform(image=grey)["image"] for transform in (*made, *self.held)]
            assert torch.get_num_threads() == 1
            return {"tensor": torch.rand(200, 200), "images": np.stack(images)}

    draws = Draws()
    dataset = numbers(6).map(draws)
    with dataset.loader(seed=0, processes=1) as one, dataset.loader(seed=0, processes=2) as two:
        first = list(one)
        assert type(first[0]["tensor"]) is torch.Tensor
        for a, b in zip(first, two, strict=True):
            assert torch.equal(a["tensor"], b["tensor"]) and (a["images"] == b["images"]).all()
        draws.held = noise(), noise(seed=2), noise(seed=2)
        images, again = (np.stack([s["images"] for s in loader]) for loader in (one, two))
    np.testing.assert_array_equal(images, again)
    np.testing.assert_array_equal(images[:, 4], images[:, 5])
    assert [len(np.unique(images[:, i], axis=0)) for i in range(5)] == [6, 1, 6, 6, 6]
    assert len({sample["tensor"][0, 0].item() for sample in first}) == 6
