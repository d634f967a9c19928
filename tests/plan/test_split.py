"""A sample stays on its side of a split when others come and go."""

import shutil

import numpy as np
import pytest
from batches import encoded, numbers, picture
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl


def sides(parts, field="key"):
    found = {}
    for number, part in enumerate(parts):
        for sample in part:
            assert found.setdefault(sample[field], number) == number
    return found


def touch(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(b"")


NAMES = [f"{'abc'[i % 7 % 3]}/{i}.jpg" for i in range(90)]


def listed(root, absolute=False):
    names = sorted(str(p if absolute else p.relative_to(root)) for p in root.glob("*/*.jpg"))
    (root / "list.txt").write_text("".join(f"{n} {n.split('/')[-2]}\n" for n in names))
    return fl.image_list(root / "list.txt")


SOURCES = {
    "folder": fl.image_folder,
    "list": listed,
    "absolute list": lambda root: listed(root, absolute=True),
    "files": lambda root: fl.files(root / "*/*.jpg"),
}


@settings(max_examples=25)
@given(
    source=st.sampled_from(list(SOURCES)),
    changes=st.lists(st.tuples(st.sampled_from("0abcd"), st.integers(0, 99)), max_size=5),
    fractions=st.sampled_from([(0.8, 0.2), (0.5, 0.3, 0.2), (0.25,) * 4]),
    stratify=st.booleans(),
    seed=st.integers(0, 9),
)
def test_one_file_more_or_less_moves_at_most_one_other_for_each_cut(
    tmp_path_factory, source, changes, fractions, stratify, seed
):
    def split():
        dataset = SOURCES[source](root)
        parts = dataset.split(*fractions, seed=seed, stratify=stratify and source != "files")
        slack = len(dataset.classes or ()) * stratify or 1
        assert np.abs([*map(len, parts)] - np.array(fractions) * len(dataset)).max() <= slack
        return sides(parts)

    touch(root := tmp_path_factory.mktemp("photos"), NAMES)
    before = split()
    for folder, number in changes:
        path = root / folder / f"{number}.jpg"
        path.unlink() if path.exists() else touch(root, [path])
        after = split()
        moved = [key for key in before.keys() & after.keys() if before[key] != after[key]]
        assert len(moved) < len(fractions)
        before = after


def test_a_split_is_the_same_wherever_and_however_the_files_are_listed(tmp_path):
    def names(dataset):
        return [sorted(s["key"].split("/")[-1] for s in part) for part in dataset.split(0.7, 0.3)]

    touch(tmp_path / "here", NAMES)
    expected = names(fl.image_folder(tmp_path / "here"))
    root = shutil.move(tmp_path / "here", tmp_path / "there")
    assert all(names(make(root)) == expected for make in SOURCES.values())
    assert names(fl.from_arrays(key=NAMES[::-1], x=range(90))) == expected
    paths = fl.from_arrays(image=[root / name for name in NAMES])
    assert names(paths.map(lambda sample: {"key": sample["image"]})) == expected


def mix(x):
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
        x = (x ^ x >> shift) * factor % 2**64
    return x


def combine(key, counter, golden=0x9E3779B97F4A7C15):
    return mix((mix((key + golden) % 2**64) + (counter + 1) * golden) % 2**64)


def test_the_ranking_is_the_one_that_the_manual_defines():
    def rank(name):
        key = len(data := name.encode())
        for start in range(0, len(data), 8):
            key = combine(key, int.from_bytes(data[start : start + 8], "little"))
        return combine(combine(3, 5), key)

    keys = [f"é{'x' * i}" for i in range(40)]
    first, _ = fl.from_arrays(key=keys, x=range(40)).split(0.25, 0.75, seed=3)
    assert {sample["key"] for sample in first} == set(sorted(keys, key=rank)[:10])


def test_equal_names_and_groups_stay_together_through_each_other():
    keys, groups = np.arange(200) // 2, (np.arange(200) + 1) // 2 + np.arange(200) // 10 * 100
    dataset = fl.from_arrays(key=keys, group=groups, label=np.arange(200) % 3)
    assert len(sides(dataset.split(0.5, 0.5, stratify=True))) == 100
    parts = dataset.split(0.8, 0.2, groups="group")
    assert (len(sides(parts)), len(sides(parts, "group"))) == (100, 120)
    assert [*map(len, parts)] == [160, 40]


def test_by_names_a_field_whose_values_keep_their_sides():
    def split(ids):
        return sides(fl.from_arrays(id=ids).split(0.5, 0.5, by="id"), "id")

    whole = split(np.arange(100))
    assert split(np.arange(100.0)[::-1]) == whole
    assert sum(whole[id] != side for id, side in split(np.arange(1, 100)).items()) <= 1


def test_a_state_of_a_split_by_position_names_the_argument_that_loads_it():
    dataset = fl.from_arrays(key=list("abcdefgh"), x=range(8))
    old = dataset.split(0.5, 0.5, by="position")[0]
    assert [sample["x"] for sample in old] == [s["x"] for s in numbers(8).split(0.5, 0.5)[0]]
    with pytest.raises(fl.FeedlineError, match='by="position"'):
        dataset.split(0.5, 0.5)[0].take(3).select([0]).loader().load_state_dict(
            old.loader().state_dict()
        )


SITES = np.repeat(np.arange(20), 10)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("stratify", ["site", SITES, SITES.tolist(), [f"s{n}" for n in SITES]])
def test_stratify_takes_a_field_or_values(stratify, named):
    keys = {"key": range(200)} if named else {}
    dataset = fl.from_arrays(label=np.arange(200) % 2, site=SITES, **keys)
    held = dataset.split(0.8, 0.2, stratify=stratify)[1]
    assert np.bincount([sample["site"] for sample in held]).tolist() == [2] * 20


def test_many_small_classes_add_up_to_the_shares():
    dataset = fl.from_arrays(key=range(3000), label=np.arange(3000) // 3)
    assert abs(len(dataset.split(0.9, 0.1, stratify=True)[1]) - 300) < 50


@pytest.mark.parametrize("argument", ["groups", "stratify"])
@pytest.mark.parametrize(
    "values",
    [["a", "b", float("nan"), "c"], np.array(["a", "b", None, "c"]), np.array([1, 2, np.nan, 3])],
)
def test_a_missing_value_is_named(argument, values):
    for given_ in values, "v":
        with pytest.raises(fl.FeedlineError, match=f"{argument}= has no value.*number 2"):
            fl.from_arrays(v=values).split(0.5, 0.5, **{argument: given_})


def coarse(sample):
    return sample | {"label": int(sample["label"] < 10)}


@pytest.mark.parametrize(
    "relabel",
    [
        lambda d: d.map(coarse),
        lambda d: d.map(coarse).cache(),
        lambda d: d.map(coarse, fl.OneHot(2), lambda s: s).map(
            lambda s: s | {"label": s["label"].argmax()}
        ),
        lambda d: d.take(500).map(coarse).concat(d.select(range(500, 1000)).map(dict, coarse)),
    ],
)
def test_balance_and_strata_follow_the_label_that_a_function_makes(relabel):
    dataset = relabel(fl.from_arrays(label=np.arange(1000) % 100))
    assert abs(dataset.sample("balanced", 2000).batch(2000)[0]["label"].mean() - 0.5) < 0.05
    assert dataset.split(0.97, 0.03, stratify=True)[1].batch(30)[0]["label"].sum() == 3


def test_labels_that_a_function_keeps_or_spreads_out_are_the_sources_even_of_a_bad_photo():
    images = [b"" if i == 3 else encoded(picture(i, 4, 4)) for i in range(20)]
    source = fl.from_arrays(image=images, label=np.arange(20) // 15)
    expected = [sample["key"] for sample in source.split(0.6, 0.4, stratify=True)[1]]
    for steps in [fl.Decode(), dict], [fl.OneHot(2)], [fl.OneHot(2), dict]:
        with source.map(*steps).split(0.6, 0.4, stratify=True)[1].loader(on_error="skip") as loader:
            keys = [sample["key"] for sample in loader] + [error.key for error in loader.errors]
        assert sorted(keys) == sorted(expected)


@pytest.mark.parametrize("ids", [["c", "a", "b"], ["c.jpg", "a.jpg", "b.jpg"], ["2", "10", "001"]])
def test_zip_refuses_rows_that_name_the_files_in_another_order_and_join_matches_them(tmp_path, ids):
    touch(tmp_path / "photos", [id if "." in id else f"{id}.jpg" for id in ids])
    (tmp_path / "t.csv").write_text(
        "id,row\n" + "".join(f"{id},{7 + i}\n" for i, id in enumerate(ids))
    )
    photos, table = fl.image_folder(tmp_path / "photos", labels=None), fl.csv(tmp_path / "t.csv")
    for left, right in (photos, table), (table, photos):
        with pytest.raises(fl.FeedlineError, match=r'join\(table, on="id"\)'):
            left.zip(right)
    order = np.argsort(ids)
    assert [sample["row"] - 7 for sample in photos.join(table, on="id")] == order.tolist()
    assert len(photos.zip(table.select(order))) == 3


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["a/x"], "b/x.jpg needs exactly one row.* has 0"),
        (["x", "x"], "has 2"),
        (["x"], "could mean"),
    ],
)
def test_join_needs_exactly_one_row_for_each_file(tmp_path, ids, message):
    touch(tmp_path, ["a/x.jpg", "b/x.jpg"])
    photos = fl.image_folder(tmp_path, labels=None)
    with pytest.raises(fl.FeedlineError, match=message):
        photos.join(fl.from_arrays(id=ids), on="id")
    joined = photos.join(fl.from_arrays(id=["b/x.jpg", "data/a/x"], n=[2, 1]), on="id")
    assert [sample["n"] for sample in joined] == [1, 2]


def test_copies_of_a_row_without_a_name_stay_on_one_side():
    rows = numbers(20)
    for repeated in rows.concat(rows), rows.select([*range(20), *range(10)]):
        assert len(sides(repeated.split(0.5, 0.5), "x")) == 20


def test_a_file_has_one_name_however_the_list_spells_it(tmp_path):
    touch(tmp_path, NAMES)
    lines = [*NAMES, *(f"{tmp_path}/{name}" for name in NAMES)]
    (tmp_path / "list.txt").write_text("\n".join(lines))
    parts = fl.image_list(tmp_path / "list.txt").split(0.5, 0.5)
    assert len(sides(parts)) == len(NAMES)


def test_groups_may_be_tuples_but_not_empty_cells():
    groups = [("site", n // 2) for n in range(20)]
    found = sides(numbers(20).split(0.5, 0.5, groups=groups), "x")
    assert all(found[n] == found[n + 1] for n in range(0, 20, 2))
    with pytest.raises(fl.FeedlineError, match="groups="):
        numbers(3).split(0.5, 0.5, groups=["a", "", "b"])
