"""The commonest training loops get a new epoch each time, or an error, and never nothing."""

import pickle

import pytest
from batches import numbers, xs

import feedline as fl


def shuffled():
    return numbers(24).shuffle().batch(4)


def reference(count, **options):
    with shuffled().loader(seed=0, **options) as loader:
        return [xs(loader) for _ in range(count)]


def test_a_dataset_and_its_loaders_go_on_to_the_next_epoch():
    dataset, expected = shuffled(), reference(6)
    early = dataset.loader()
    assert [xs(dataset), xs(dataset.loader()), xs(early), xs(early), xs(dataset)] == expected[:5]
    assert dataset.loader().epoch == dataset.loader().state_dict()["epoch"] == 5
    assert xs(pickle.loads(pickle.dumps(dataset.loader()))) == expected[5]
    assert dataset[0]["x"].tolist() == expected[0][0]


def test_a_seed_an_epoch_or_a_state_says_where_a_loader_starts():
    dataset, expected = shuffled(), reference(4)
    state = dataset.loader().state_dict()
    assert [xs(dataset.loader(seed=0)), xs(dataset), xs(dataset.loader(seed=0))] == [
        expected[0]
    ] * 3
    assert xs(dataset.loader(epoch=0)) == expected[0]
    assert xs(dataset.loader(seed=0, epoch=3)) == expected[3]
    (resumed := dataset.loader()).load_state_dict(state)
    assert xs(resumed) == expected[0]
    assert [xs(dataset.loader(epoch=2)), xs(dataset)] == expected[2:]


def test_epochs_are_counted_for_each_shard():
    dataset, shards = shuffled(), [(0, 2), (1, 2)]
    got = [[xs(dataset.loader(shard=shard)) for shard in shards] for _ in range(2)]
    assert [*map(list, zip(*got, strict=True))] == [reference(2, shard=shard) for shard in shards]


def test_writing_a_dataset_takes_epoch_0_each_time(tmp_path):
    dataset = numbers(9).shuffle()
    first, second = (fl.write_tfrecords(dataset, tmp_path / name) for name in "ab")
    assert xs(fl.tfrecords(first)) == xs(fl.tfrecords(second)) == xs(dataset)


def test_one_of_several_ranks_has_to_give_shard(monkeypatch):
    made_early = shuffled().loader()
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    for start in shuffled().loader, made_early.__iter__, shuffled().__iter__:
        with pytest.raises(fl.FeedlineError, match="shard="):
            start()
    assert xs(numbers(2)) == xs(numbers(2).loader(shard=(0, 1))) == [0, 1]


def test_a_generator_is_sharded_only_if_it_is_said_to_be_repeatable():
    def generate():
        return ({"x": x} for x in range(4))

    with pytest.raises(fl.FeedlineError, match="repeatable=True"):
        fl.from_iterable(generate).batch(1, "drop").loader(shard=(1, 2))
    dataset = fl.from_iterable(generate, repeatable=True).batch(1, "drop")
    assert xs(dataset.loader(shard=(1, 2))) == [[1], [3]]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (numbers(3).batch(8, "drop"), 'last="drop"'),
        (numbers(3).filter(bool).batch(8, "drop"), 'last="drop"'),
        (numbers(3).filter(lambda _: False).batch(8), "no samples"),
        (numbers(0).batch(8), "no samples"),
        (numbers(3).map(lambda sample: sample["y"]), "Every sample"),
        (numbers(3).map(lambda sample: sample["y"]).batch(2), "Every sample"),
    ],
)
def test_an_epoch_with_nothing_to_train_on_is_an_error(dataset, message):
    with pytest.raises(fl.FeedlineError, match=message):
        list(dataset.loader(on_error="skip"))


def test_asking_for_nothing_gives_nothing():
    assert list(numbers(3).take(0).batch(2)) == list(numbers(3).batch(2).take(0)) == []


@pytest.mark.large
@pytest.mark.filterwarnings("ignore:os.fork")  # From JAX, if an earlier test has loaded it.
def test_a_random_dataset_is_refused_inside_pytorchs_data_loader():
    from torch.utils import data

    class Wrapper(data.IterableDataset):
        def __iter__(self):
            return iter(numbers(4).shuffle())

    random = numbers(4).map(lambda sample, rng: sample)
    for loader in [
        data.DataLoader(random, batch_size=2),
        data.DataLoader(data.ConcatDataset([random]), batch_size=None),
        data.DataLoader(Wrapper(), num_workers=1, multiprocessing_context="fork"),
    ]:
        with pytest.raises(fl.FeedlineError, match=r"loader\("):
            list(loader)
    assert xs(data.DataLoader(numbers(4), batch_size=2)) == [[0, 1], [2, 3]]
