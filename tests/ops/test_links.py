"""Fields that follow the image."""

import numpy as np
import pytest
from batches import encoded, frozen, one, picture
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import feedline as fl

sizes = st.tuples(st.integers(40, 70), st.integers(40, 70))
geometry = st.one_of(
    st.builds(fl.Resize, sizes),
    st.builds(fl.Letterbox, sizes, fill=st.just(0)),
    st.builds(fl.CenterCrop, sizes),
    st.builds(fl.RandomCrop, sizes, padding=st.integers(0, 9)),
    st.builds(fl.RandomResizedCrop, sizes, st.just((0.5, 1))),
    st.sampled_from(
        [
            fl.Crop(-3, 5, 50, 60),
            fl.RandomScale(0.8, 1.4),
            fl.RandomFlip(),
            fl.RandomFlip(direction="vertical"),
            fl.RandomRot90(),
            fl.RandomAffine(40, 0.1, (0.8, 1.3), 10, p=0.8),
            fl.Sharpness(1),
        ]
    ),
)
ROLES = {"points": "points", "large": "image", "depth": "depth", "matrix": "matrix"}


def drawn(orientation):
    """A white rectangle on black, with every kind of field on it."""
    shape = np.zeros((60, 80), np.uint8)
    shape[18:44, 22:54] = 1
    exif = Image.Exif()
    exif[0x112] = orientation
    stored = {1: shape, 3: shape[::-1, ::-1], 5: shape.T, 6: np.rot90(shape)}[orientation]
    fields = {
        "image": encoded(stored * 255, exif=exif, quality=100),
        "mask": shape * 7,
        "depth": shape * np.float32(2.5),
        "large": np.kron(shape, np.full((3, 3), 255, np.uint8)),
        "boxes": np.float32([[22, 18, 54, 44]]),
        "points": np.float32([[27, 23, 2], [49, 39, 2], [15, 30, 2]]),
    }
    return fl.from_arrays(**{name: [value] * 4 for name, value in fields.items()}).link(**ROLES)


@settings(max_examples=60)
@given(st.lists(geometry, min_size=1, max_size=4), st.sampled_from([1, 3, 5, 6]))
def test_every_role_stays_on_the_shape(ops, orientation):
    source = drawn(orientation).map(fl.Decode(orient=True))
    apart = source.map(*(step for op in ops for step in (op, dict)))
    for sample, other in zip(source.map(*ops), apart, strict=True):
        assert frozen(sample) == frozen(other)
        shape, mask = sample["image"][..., 0] > 127, sample["mask"] == 7
        assert set(np.unique(sample["mask"])) <= {0, 7, 255}
        assert_array_equal(sample["depth"], mask * 2.5)
        assert sample["large"].shape == (3 * shape.shape[0], 3 * shape.shape[1])
        assert (shape != mask).mean() < 0.05
        assert (shape != (sample["large"][1::3, 1::3] > 127)).mean() < 0.05

        rows, columns = np.nonzero(shape)
        extent = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        loose = (extent - sample["boxes"][0]) * [1, 1, -1, -1]
        assert loose.min() > -1.5
        assert loose.max() < 1.5 or any(isinstance(op, fl.RandomAffine) for op in ops)

        moved = sample["matrix"] @ np.float32([[27, 49, 15], [23, 39, 30], [1, 1, 1]])
        assert_allclose(sample["points"][:, :2], moved[:2].T, atol=1e-3)
        for (x, y, seen), white in zip(sample["points"], [True, True, False], strict=True):
            inside = 0 <= x < shape.shape[1] and 0 <= y < shape.shape[0]
            assert inside or not seen
            assert not seen or shape[int(y), int(x)] == white


@pytest.mark.large
@given(sizes, st.integers(0, 99))
def test_boxes_agree_with_torchvision(size, seed):
    import torch
    from torchvision import tv_tensors
    from torchvision.transforms import v2

    rng = np.random.default_rng(seed)
    boxes = np.sort(rng.uniform(0, size[::-1], (5, 2, 2)), axis=1).reshape(5, 4).astype("f4")
    angle, scale, shear = rng.uniform([-90, 0.5, -20], [90, 1.5, 20]).tolist()
    ranges = {"degrees": (angle, angle), "scale": (scale, scale), "shear": (shear, shear)}
    for op, transform in [
        (fl.Resize((33, 91)), v2.Resize((33, 91))),
        (fl.CenterCrop((31, 36)), v2.CenterCrop((31, 36))),
        (fl.Crop(9, -4, 20, 30), lambda b: v2.functional.crop(b, 9, -4, 20, 30)),
        (fl.RandomFlip(1), v2.RandomHorizontalFlip(1)),
        (fl.RandomFlip(1, "vertical"), v2.RandomVerticalFlip(1)),
        (fl.RandomAffine(**ranges), v2.RandomAffine(**ranges)),
        (fl.ConvertBoxes("xyxy", "cxcywh"), v2.ConvertBoundingBoxFormat("CXCYWH")),
    ]:
        theirs = tv_tensors.BoundingBoxes(torch.tensor(boxes), format="XYXY", canvas_size=size)
        ours = one(picture(0, *size), op, boxes=boxes)["boxes"]
        assert_allclose(ours, transform(theirs), atol=1e-3)


def linked(ops, roles, **fields):
    columns = {name: [value] for name, value in fields.items()}
    return fl.from_arrays(image=[picture(0, 10, 20)], **columns).link(**roles).map(*ops)[0]


@pytest.mark.parametrize("shape", [(2,), (4, 2), (4, 3), (2, 4, 3), (0, 4, 3), (0, 2)])
@pytest.mark.parametrize("stacked", [False, True])
def test_points_keep_their_shape_and_are_never_clipped(shape, stacked):
    points = np.arange(np.prod(shape), dtype=np.float32).reshape(shape) + 1
    column = np.array([points] * 2) if stacked else [points, points.tolist() or points]
    expected = points.copy()
    expected[..., :2] -= 3, 2
    expected[..., 2:] *= ((expected[..., :2] >= 0) & (expected[..., :2] <= 6)).all(-1)[..., None]
    dataset = fl.from_arrays(image=[picture(0, 30, 30)] * 2, eyes=column).link(eyes="points")
    got = dataset.map(fl.Crop(2, 3, 6, 6)).batch(2)[0]["eyes"]
    assert_array_equal(got, np.array([expected] * 2), strict=True)


@pytest.mark.parametrize("people", [(), (2,)])
def test_a_mirror_swaps_left_and_right_points(people):
    points = np.broadcast_to(np.float32([[10, 1, 2], [4, 2, 1], [15, 3, 2]]), (*people, 3, 3))
    for p, expected in (1, [[10, 1, 2], [5, 3, 2], [16, 2, 1]]), (0, points):
        got = linked([fl.RandomFlip(p, swap=[(1, 2)])], {"pose": "points"}, pose=points)["pose"]
        assert_array_equal(got, np.broadcast_to(expected, points.shape))
    with pytest.raises(fl.FeedlineError, match=r'3 points in "pose", but swap= names 3'):
        linked([fl.RandomFlip(swap=[(1, 3)])], {"pose": "points"}, pose=points)


def test_a_linked_image_is_cropped_alike_and_keeps_its_colours():
    image = picture(0, 20, 30)
    pairs = fl.from_arrays(
        image=[image] * 9, target=[encoded(image.repeat(2, 0).repeat(2, 1), "PNG")] * 9
    )
    steps = fl.RandomCrop(8, padding=3, padding_mode="reflect"), fl.Invert(), fl.RandomRot90()
    batch = pairs.link(target="image").map(fl.Decode(field="target"), *steps).batch(9)[0]
    assert len(np.unique(batch["image"], axis=0)) == 9
    inner = [
        (255 - a == b[::2, ::2]).all(axis=2).mean()
        for a, b in zip(batch["image"], batch["target"], strict=True)
    ]
    assert min(inner) > 0.3 and max(inner) == 1


def test_fields_with_their_own_fixed_ops_or_no_role_stay_as_they_are():
    image = picture(0, 10, 20)
    both = linked([fl.Resize(5), fl.Resize(5, field="twin")], {}, twin=image)
    assert_array_equal(both["image"], both["twin"])
    kept = linked([fl.RandomCrop(4)], {"whole": None, "mask": None}, whole=image, mask=image[:3])
    assert frozen([kept["whole"], kept["mask"]]) == frozen([image, image[:3]])


CROP = [fl.RandomCrop(8)]


@pytest.mark.parametrize(
    ("ops", "roles", "fields", "fix"),
    [
        (CROP, {}, {"target": picture(1, 10, 20)}, r'link\(target="image"\)'),
        (CROP, {}, {"masks": np.zeros((7, 10, 20))}, '"masks" would stay behind'),
        (CROP, {"b": "points"}, {"b": [[1, 2], [1, 2, 3]]}, "b must be"),
        (CROP, {}, {"flow": np.zeros((2, 10, 20))}, r'link\(flow="image"\)'),
        ([fl.Resize(8)], {}, {"keypoints": [[1, 2]]}, r'link\(keypoints="points"\)'),
        ([fl.RandomFlip()], {}, {"bboxes": [[1, 2, 3, 4]]}, r'link\(bboxes="boxes"\)'),
        ([*CROP, fl.RandomFlip(field="b")], {}, {"b": picture(0, 9, 9)}, r'link\(b="image"\)'),
        ([*CROP, fl.RandomFlip(field="b")], {"b": "image"}, {}, "move it again"),
        (CROP, {"b": "image"}, {"b": picture(0, 20, 30)}, "10x20 .* b is 20x30. .*multiple"),
        (CROP, {"b": "depth"}, {"b": np.zeros((20, 40))}, "10x20 .* b is 20x40"),
        (CROP, {"b": "image"}, {"b": "b.png"}, r'Decode\(field="b"\)'),
        (CROP, {"trget": "image"}, {}, r'link\(\) names "trget"'),
        (CROP, {"b": "keypoints"}, {}, "one of 'image', 'mask'"),
        (CROP, {"b": "points"}, {"b": np.ones((3, 4))}, r"\[\.\.\., 2\] or"),
        (CROP, {"b": "matrix"}, {"b": 1}, "new field"),
    ],
)
def test_a_field_that_would_part_from_the_image_is_refused_with_the_fix(ops, roles, fields, fix):
    with pytest.raises(fl.FeedlineError, match=fix):
        linked(ops, roles, **fields)


TWIN = fl.Decode(field="twin")
CORNERS = [fl.Crop(0, 0, 5, 5), fl.Crop(5, 5, 5, 5)]


@pytest.mark.parametrize("between", [[], [dict]])
@pytest.mark.parametrize(
    "ops",
    [
        [TWIN, fl.Decode(), fl.RandomFlip()],
        [fl.Decode(), TWIN, fl.Resize(6), fl.Resize(6, field="twin"), fl.RandomFlip()],
        [fl.Decode(), TWIN, fl.RandomCrop(6), fl.Resize(6, field="twin")],
        [fl.Decode(), TWIN, fl.RandomChoice(*CORNERS), fl.Resize(5, field="twin")],
        [fl.Decode(), TWIN, fl.RandomChoice(*CORNERS), fl.RandomChoice(*CORNERS, field="twin")],
    ],
)
def test_a_pair_is_never_parted_in_any_order_of_steps(ops, between):
    photo = encoded(picture(0, 10, 20))
    with pytest.raises(fl.FeedlineError, match=r'link\(twin="image"\)'):
        one(photo, *(step for op in ops for step in (op, *between)), twin=photo)


@pytest.mark.parametrize(
    ("before", "then"),
    [
        (fl.ConvertBoxes("xyxy", "xywh"), lambda cached: cached.map(fl.RandomFlip())),
        (fl.Resize(9), lambda cached: cached.map(fl.ConvertBoxes("xywh"))),
        (fl.Resize(9), lambda cached: cached.link(eyes="points")),
        (fl.ToBGR(), lambda cached: cached.map(fl.Grayscale())),
    ],
)
def test_a_cache_hides_no_step_from_the_rules(before, then):
    with pytest.raises(fl.FeedlineError, match=f"Move it before {type(before).__name__}"):
        then(fl.from_arrays(image=[b""]).map(before).cache())


def test_link_after_the_geometry_is_refused():
    with pytest.raises(fl.FeedlineError, match="Move it before RandomCrop"):
        fl.from_arrays(image=[b""]).map(*CROP).link(target="image")


def test_roles_hold_through_splits_caches_and_joins():
    image = picture(0, 10, 20)
    pairs = fl.from_arrays(image=[image] * 4, twin=[image] * 4).link(twin="image")
    for dataset in pairs.split(0.5, 0.5)[0], pairs.cache(), pairs.concat(pairs.map(dict)):
        batch = dataset.map(*CROP).batch(2).map(fl.RandomRot90())[0]
        assert_array_equal(batch["image"], batch["twin"])


BINARY = np.pad(np.full((2, 2), 255, np.uint8), ((0, 8), (0, 18)))


@pytest.mark.parametrize("op", [fl.Crop(5, 5, 9, 9), fl.Letterbox(8), fl.RandomAffine(9)], ids=str)
@pytest.mark.parametrize("mask", [BINARY, BINARY.astype("i8"), encoded(BINARY, "PNG")])
def test_padding_a_mask_of_0_and_255_is_refused_with_the_fix(op, mask):
    with pytest.raises(fl.SampleError, match=r"values=.*mask_fill="):
        one(picture(0, 10, 20), *[fl.DecodeMask()] * isinstance(mask, bytes), op, mask=mask)


@pytest.mark.parametrize("between", [dict, fl.Rescale(2)])
def test_an_earlier_op_hides_no_foreground_and_its_padding_is_none(between):
    steps = fl.Crop(-1, -1, 12, 22, mask_fill=0), between, fl.CropOrPad(30)
    with pytest.raises(fl.SampleError, match="only 0 and 255"):
        one(picture(0, 10, 20), *steps, mask=np.roll(BINARY, (4, 4), (0, 1)))
    got = one(picture(0, 10, 20), fl.RandomAffine(45), *steps[1:], mask=BINARY * 0)["mask"]
    assert (got[0, 0], got[15, 15]) == (255, 0)


@pytest.mark.parametrize(("dtype", "fill"), [("uint8", -1), ("int8", None), ("bool", None)])
def test_a_fill_that_the_mask_cannot_hold_is_refused_where_it_pads(dtype, fill):
    mask = np.ones((10, 20), dtype)
    assert one(picture(0, 10, 20), fl.CropOrPad(9, mask_fill=fill), mask=mask)["mask"].all()
    with pytest.raises(fl.FeedlineError, match=r'Cast\("int64", field="mask"\)'):
        one(picture(0, 10, 20), fl.CropOrPad(11, mask_fill=fill), mask=mask)


@pytest.mark.parametrize(("format", "options"), [("WEBP", {}), ("TIFF", {"compression": "jpeg"})])
def test_a_lossy_mask_needs_its_values_whatever_its_format(format, options):
    masks = fl.from_arrays(
        mask=[encoded(np.kron(BINARY, np.ones((5, 5), "u1")), format, **options)]
    )
    with pytest.raises(fl.SampleError, match=f"lossy {format}.*values="):
        masks.map(fl.DecodeMask())[0]
    assert masks.map(fl.DecodeMask([0, 255]))[0]["mask"].sum() == 100
    exact = fl.from_arrays(mask=[encoded(BINARY, "WEBP", lossless=True)])
    assert_array_equal(exact.map(fl.DecodeMask())[0]["mask"], BINARY)


def test_255_pads_a_mask_where_it_is_no_foreground(tmp_path):
    Image.fromarray(BINARY).convert("P").save(tmp_path / "palette.png")
    classes = BINARY.copy()
    classes[1, 1] = 3
    for mask, decoding, fill in [
        (tmp_path / "palette.png", fl.DecodeMask(), None),
        (encoded(BINARY, "PNG"), fl.DecodeMask({0: 0, 255: 1}), None),
        (encoded(BINARY, "PNG"), fl.DecodeMask(), 255),
        (encoded(classes, "PNG"), fl.DecodeMask(), None),
        (encoded(BINARY * 0, "PNG"), fl.DecodeMask(), None),
    ]:
        got = one(picture(0, 10, 20), decoding, fl.Crop(9, 5, 2, 1, mask_fill=fill), mask=mask)
        assert got["mask"].tolist() == [[0], [255]]
    assert one(picture(0, 10, 20), fl.CropOrPad((10, 20)), mask=BINARY)["mask"].max() == 255
