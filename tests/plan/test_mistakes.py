"""A newcomer's mistakes are named, and the programs that resemble them still run."""

import functools
import inspect
import pickle
from types import FunctionType

import numpy as np
import pytest
from batches import encoded, jpegs, numbers, picture
from PIL import Image, ImageOps

import feedline as fl


class Flip:
    def __init__(self, axis):
        self.axis = axis

    def __call__(self, sample):
        return sample | {"image": np.flip(sample["image"], self.axis)}


class Foreign(Flip):
    __module__ = "torchvision.transforms.v2._geometry"


def decoded():
    return jpegs(4).map(fl.Decode())


def pairs():
    mask = encoded(np.eye(8, dtype=np.uint8) * 9, "PNG")
    source = fl.from_arrays(image=[encoded(picture(0, 8, 8))], mask=[mask])
    return source.map(fl.Decode(), fl.DecodeMask())


@pytest.fixture
def photos(tmp_path):
    for i in range(4):
        (tmp_path / f"{'cat' if i < 2 else 'dog'}.{i}.jpg").write_bytes(encoded(picture(i, 8, 8)))
    return fl.image_folder(tmp_path, "prefix")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: fl.CropOrPad(208, 208), r"CropOrPad\(\(208, 208\)\)"),
        (lambda: fl.Resize(240, 320), r"Resize\(\(240, 320\)\).*240 high and 320 wide"),
        (lambda: fl.Resize(width=32, height=24), r"Resize\({'height': 24, 'width': 32}\)"),
        (lambda: fl.Resize({"width": 32}), "whole number"),
        (lambda: numbers(50).shuffle(42), r"loader\(seed=42\).*shuffle\(window=42\)"),
        (lambda: numbers(50).shuffle(0), r"loader\(seed=0\)\.$"),
        (lambda: numbers(50).shuffle(seed=7), r"loader\(seed=7\)"),
        (lambda: fl.RandomResizedCrop(24, 32), r"RandomResizedCrop\(\(24, 32\)\)"),
        (lambda: fl.RandomResizedCrop(8, scale=(8, 100)), "share of the area"),
        (lambda: fl.Resize(8, antialias="no"), "antialias must be"),
        (lambda: fl.Decode(dtype="float16"), "dtype must be"),
        (lambda: fl.Decode(dtype=object()), "dtype must be"),
        (lambda: fl.Resize(8)(np.zeros((9, 9))), r"\.map\(Resize\(size=8\)\)"),
        (lambda: decoded().map(fl.Resize(8, field=["image", "mask"])), "one name"),
        (lambda: decoded().map(Flip), r"Call it: Flip\(\.\.\.\)"),
        (lambda: decoded().map(Foreign(0)), r"Foreign from torchvision works.*fl\.Apply\("),
        (lambda: decoded().map(ImageOps.mirror), "mirror from PIL"),
        (lambda: decoded().map(functools.partial(np.flip, axis=1)), "flip from numpy"),
        (lambda: decoded().filter(lambda image, label: True), "one argument"),
        (lambda: pairs().map(fl.RandomFlip(), fl.RandomFlip(field="mask")), "move it again"),
        (lambda: pairs().map(fl.RandomCrop(4, field="mask")).map(fl.RandomCrop(4)), "again"),
        (lambda: pairs().map(fl.Resize(4, field="mask")), 'method="nearest"'),
        (lambda: pairs().map(fl.OneHot(2, field="mask"))[0], "mask 9 is not one of 0 to 1"),
        (lambda: numbers(2).sample({"cat": 1, "dog": 2}), "each of the 2 samples"),
        (lambda: numbers(2).sample(["cat", "dog"]), "each of the 2 samples"),
        (lambda: numbers(2).select([[0], [0, 1]]), "whole numbers"),
        (lambda: numbers(2).batch(1).loader(fields={"key", "x"}), "in order"),
        (lambda: numbers(2).batch(1).loader(fields=2), "in order"),
        (lambda: list(fl.from_iterable(lambda: None)), "returned None"),
        (lambda: fl.image_folder("no/such/*/*.jpg"), "not a glob"),
        (lambda: fl.write_tfrecords("train", numbers(2)), "samples first"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(mistake, message):
    with pytest.raises(fl.FeedlineError, match=message):
        mistake()


@pytest.mark.parametrize("op", [fl.Rescale(1 / 255), fl.Normalize(116, 58), fl.Cast("uint8")])
def test_an_op_for_bytes_is_refused_on_pixels_that_were_scaled_down(op):
    with pytest.raises(fl.FeedlineError, match="has scaled them down"):
        decoded().map(fl.Rescale(1 / 255), fl.RandomFlip(), op)
    with pytest.raises(fl.FeedlineError, match="has scaled them down"):
        decoded().cache().map(fl.Rescale(1 / 255), op)
    decoded().map(fl.Rescale(1 / 255), fl.Cast("float32"), op)
    decoded().map(op)
    decoded().map(fl.Rescale(1 / 255), fl.Rescale(255), op)
    decoded().map(fl.Rescale(1 / 255), Flip(0), op)


def test_a_range_is_followed_through_other_value_ops_and_joins():
    unit = decoded().map(fl.Rescale(1 / 255))
    for scaled in decoded().map(fl.Standardize()), unit.map(fl.ToBGR()), unit.concat(decoded()):
        with pytest.raises(fl.FeedlineError, match="has scaled them down"):
            scaled.map(fl.Rescale(1 / 255))
    with pytest.raises(fl.FeedlineError, match=r"Rescale\(1 / 255\)"):
        unit.map(fl.Rescale(255), fl.Normalize(0.5, 0.25))


def test_multiplying_bytes_by_255_is_refused():
    for dataset in decoded(), decoded().cache(), decoded().map(dict):
        with pytest.raises(fl.FeedlineError, match=r"Rescale\(1 / 255\)"):
            dataset.map(fl.Rescale(255))[0]
        image = dataset.map(fl.Cast("float32"), fl.Rescale(255))[0]["image"]
        assert np.array_equal(image, dataset[0]["image"] * 255.0)


def test_a_loader_warns_of_batches_of_paths(photos):
    with pytest.warns(fl.FeedlineWarning, match='Nothing decodes "image"') as caught:
        photos.split(0.5, 0.5)[0].shuffle().batch(2).loader()
    assert caught[0].filename == __file__
    photos.batch(2).loader(fields=("key", "label"))
    photos.batch(2).map(fl.Decode()).loader()
    photos.map(fl.Decode()).cache().batch(2).loader()
    assert next(iter(photos.batch(2)))["image"][0].endswith("cat.0.jpg")


def test_a_loader_that_is_set_up_for_training_warns_without_batch():
    with pytest.warns(UserWarning, match=r"no batch\(\)"):
        decoded().loader(fields=("image", "label"))
    decoded().loader()


def test_an_empty_part_of_a_split_is_refused():
    with pytest.raises(fl.FeedlineError, match=r"\[10, 0\] samples"):
        numbers(10).split(0.99, 0.01)


def test_a_padding_that_looks_like_a_width_is_refused():
    with pytest.raises(fl.FeedlineError, match=r"RandomCrop\(\(256, 128\)\).*padding=128"):
        fl.RandomCrop(256, 128)


def test_what_resembles_a_mistake_still_works():
    assert fl.RandomCrop(32, 4) == fl.RandomCrop(32, padding=4)
    wide = fl.RandomCrop(32, padding=32)
    assert pickle.loads(pickle.dumps(wide)) == wide
    assert (
        fl.Decode(dtype=np.uint16)
        == fl.Decode(dtype=np.dtype("u2"))
        == fl.Decode(None, None, "uint16")
    )
    both = pairs().map(fl.Resize(8))
    small = both.map(fl.Resize(4, method="nearest", field="mask"))[0]["mask"]
    assert np.array_equal(small, np.eye(4) * 9)
    soft = both.map(fl.Cast("float32", field="mask"), fl.Resize(4, field="mask"))[0]["mask"]
    assert 0 < soft.max() < 9


@pytest.mark.parametrize(
    "op",
    [fl.Resize, fl.CenterCrop, fl.CropOrPad, fl.RandomCrop, fl.RandomResizedCrop, fl.Letterbox],
)
def test_the_sides_of_a_size_can_be_named_and_explain_names_them(op):
    dataset = decoded().map(op({"width": 12, "height": 8}))
    assert dataset[0]["image"].shape == (8, 12, 3)
    assert "(8 high, 12 wide)" in dataset.explain()


def test_a_name_from_torchvision_leads_to_ours():
    with pytest.raises(AttributeError, match=r"Rescale\(1 / 255\), ChannelsFirst"):
        fl.ToTensor()


def test_the_labels_of_boxes_are_not_taken_for_missing_strata():
    objects = fl.from_arrays(label=[[1], [0, 1], [], [1]])
    with pytest.raises(fl.FeedlineError, match="has an array"):
        objects.split(0.5, 0.5, stratify=True)
    assert [*map(len, objects.split(0.5, 0.5, stratify=[0, 1, 0, 1]))] == [2, 2]


def test_a_number_is_a_window_where_it_cannot_be_mistaken():
    def order(dataset):
        return [sample["key"] for sample in dataset.loader(seed=0)]

    stream = numbers(50).filter(bool)
    assert order(stream.shuffle(42)) == order(stream.shuffle(window=42))
    assert order(numbers(50).shuffle(50)) == order(numbers(50).shuffle())
    assert order(numbers(50).shuffle(8, 2)) == order(numbers(50).shuffle(8, partitions=2))


def test_a_loop_that_would_unpack_field_names_is_refused():
    batches = numbers(4).batch(2)
    for dicts in batches, batches.loader(), batches.loader(fields={"a": "key", "b": "x"}):
        with pytest.raises(fl.FeedlineError, match=r'fields=\("image", "label"\)'):
            for _first, _second in dicts:
                pass
        for number, batch in enumerate(dicts):
            assert type(batch) is dict and number < 2
    seen = []
    for _keys, values in batches.loader(fields=("key", "x")):
        seen += values.tolist()
    assert seen == [0, 1, 2, 3]


def test_preview_shows_a_pillow_image_as_it_shows_the_array():
    as_pillow = decoded().map(lambda sample: sample | {"image": Image.fromarray(sample["image"])})
    assert as_pillow.preview().tobytes() == decoded().preview().tobytes()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: fl.Loader(numbers(2), batch_size=2), "makes its loader"),
        (lambda: decoded().map(lambda image: image / 255)[0], "dict of fields.*image: ndarray"),
        (lambda: jpegs(1).map(lambda sample: sample["img"])[0], "'img'.*image: bytes"),
        (lambda: decoded().map(lambda sample: (sample["image"], 0))[0], "pass fields="),
        (lambda: list(decoded().filter(lambda sample: sample["image"] > 0)), "no truth value"),
        (lambda: numbers(2).map(fl.Standardize(field="x"))[0], "Use Normalize"),
    ],
)
def test_a_mistake_that_shows_in_the_run_is_named(mistake, message):
    with pytest.raises(fl.FeedlineError, match=message):
        mistake()


def test_an_impossible_size_is_a_memory_error():
    with pytest.raises(MemoryError, match="image size"):
        list(decoded().map(fl.Resize(1 << 26)))


@pytest.mark.parametrize("name", fl.__all__)
def test_every_public_name_has_an_example_or_a_pointer(name):
    public = getattr(fl, name)
    assert ">>>" in public.__doc__
    for member_name, member in vars(public).items():
        if not member_name.startswith("_") and isinstance(member, FunctionType | property):
            text = inspect.getdoc(getattr(public, member_name)) or ""
            assert any(sign in text for sign in (">>>", "docs/", "Internal", f"`{name}`")), (
                member_name
            )
