"""Each translation, against the transform itself."""

import numpy as np
import pytest
from batches import encoded, picture
from PIL import Image

import feedline as fl

pytestmark = pytest.mark.large

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
IMAGES = [Image.fromarray(picture(i, *size)) for i, size in enumerate([(61, 90), (83, 58)])]


def built(source, version="v1"):
    """Transforms are given as text, so that this file loads without their libraries."""
    import timm.data
    import torch
    import transformers
    from timm.data import auto_augment, random_erasing
    from torchvision import models, transforms
    from torchvision.transforms import v2

    names = vars(v2 if version == "v2" else transforms) | globals()
    names |= {"torch": torch, "timm": timm.data, "models": models, "hf": transformers}
    names |= {"policy": auto_augment.rand_augment_transform, "erasing": random_erasing}
    names |= {mode.name: mode for mode in transforms.InterpolationMode}
    made = eval(source, names)
    return names["Compose"](made) if isinstance(made, tuple) else made


def pixels(value):
    return np.atleast_3d(value["pixel_values"][0] if hasattr(value, "keys") else value)


def is_native(applied):
    return all(" is native: " in line for line in applied.explain().splitlines())


def assert_close(transform, tolerance, outliers=0.0, images=IMAGES):
    """Both when it is called and in a dataset."""
    applied = fl.Apply(transform)
    mapped = fl.from_arrays(image=[np.asarray(image) for image in images]).map(applied)
    for i, image in enumerate(images):
        called, expected = applied(image), transform(image)
        assert type(called) is type(expected)
        for got in pixels(called), mapped[i]["image"]:
            want = pixels(expected)
            assert (got.shape, got.dtype) == (want.shape, want.dtype)
            assert np.mean(np.abs(got.astype(float) - want) > tolerance + 1e-5) <= outliers


BOTH = [
    ("Resize(40)", 1),
    ("Resize([40], max_size=50)", 1),
    ("Resize((30, 100), BICUBIC)", 1),
    ("Resize(33, LANCZOS)", 1),
    ("Resize(33, NEAREST)", 0),
    ("Resize(33, Image.BICUBIC)", 1),
    ("CenterCrop(31)", 0),
    ("CenterCrop((70, 64))", 0),
    ("Pad((2, 5), fill=(1, 2, 3))", 0),
    ("Pad(3, padding_mode='reflect')", 0),
    ("CenterCrop(30), RandomCrop((34, 40), padding=(5, 2), fill=9)", 0),
    ("CenterCrop(30), RandomCrop((34, 40), padding=(5, 2, 5, 2), padding_mode='edge')", 0),
    ("RandomResizedCrop(24, scale=(1, 1), ratio=(3, 3))", 1),
    ("RandomHorizontalFlip(1), RandomVerticalFlip(0)", 0),
    ("RandomVerticalFlip(1)", 0),
    ("ColorJitter(brightness=(1.3, 1.3))", 1),
    ("ColorJitter(contrast=(0.6, 0.6))", 1),
    ("ColorJitter(saturation=(0.6, 0.6))", 1),
    ("Grayscale()", 0),
    ("Grayscale(3)", 0),
    ("RandomGrayscale(1)", 0),
    ("RandomSolarize(100, 1)", 0),
    ("RandomPosterize(3, 1)", 0),
    ("RandomEqualize(1)", 0),
    ("RandomAutocontrast(1)", 0),
    ("RandomInvert(1)", 0),
    ("RandomAdjustSharpness(2, 1)", 1),
    ("GaussianBlur((3, 7), 1.5)", 1),
    ("RandomApply([CenterCrop(20), RandomInvert(1)], 1)", 0),
    ("RandomApply([Grayscale(3)], 0)", 0),
    ("RandomChoice([CenterCrop(20), Grayscale(3)], p=[0, 1])", 0),
    ("PILToTensor(), ConvertImageDtype(torch.float32), Normalize(MEAN, STD)", 0),
    ("PILToTensor(), ConvertImageDtype(torch.float32), Normalize([120], [60])", 0),
    ("Grayscale(), PILToTensor(), ConvertImageDtype(torch.float), Normalize([0.5], [0.5])", 0),
    ("PILToTensor(), Resize(40), CenterCrop(30), ToPILImage()", 1),
    ("PILToTensor(), Resize(40, antialias=False)", 1),
    ("PILToTensor(), ConvertImageDtype(torch.float), Resize(40, BICUBIC), Pad(2, 0.5)", 1e-4),
    ("PILToTensor(), Grayscale(3)", 1),
    ("torch.nn.Sequential(CenterCrop(30), RandomInvert(1))", 0),
]
OTHERS = [
    ("v1", "Resize(40), CenterCrop(32), ToTensor(), Normalize(MEAN, STD)", 1 / 255 / min(STD)),
    ("v1", "models.ResNet50_Weights.DEFAULT.transforms()", 1 / 255 / min(STD)),
    ("v2", "Resize(None, max_size=50), RGB(), Identity()", 1),
    ("v2", "ToImage(), Resize(40, 'bicubic'), ToDtype(torch.float32, scale=True)", 2 / 255),
    ("v2", "ToImage(), ToDtype(torch.float32), Normalize(MEAN, [1] * 3), ToPureTensor()", 1e-4),
    ("v1", "timm.create_transform(32)", 1 / 255 / min(STD)),
    ("v1", "timm.create_transform((3, 32, 48), use_prefetcher=True)", 1),
    ("v1", "timm.create_transform(32, crop_mode='squash', normalize=False)", 1),
    ("v1", "timm.create_transform(33, crop_mode='border', normalize=False)", 1),
    ("v1", "timm.create_transform(32, is_training=True, no_aug=True, normalize=False)", 1),
    ("v1", "hf.CLIPImageProcessor(size=40, crop_size=33)", 2 / 255 / 0.26),
    ("v1", "hf.CLIPImageProcessorPil(size=40, crop_size=33)", 2 / 255 / 0.26),
    ("v1", "hf.SiglipImageProcessor(do_normalize=False)", 2 / 255),
    ("v1", "hf.DeiTImageProcessor(size=30, crop_size=33, do_rescale=False)", 4),
    ("v1", "hf.ConvNextImageProcessor(size=32)", 4 / 255),
    ("v1", "hf.ConvNextImageProcessorPil(size=384)", 4 / 255),
]


@pytest.mark.parametrize(
    ("version", "source", "tolerance"), [(v, *case) for case in BOTH for v in ("v1", "v2")] + OTHERS
)
def test_a_listed_transform_is_native_and_gives_its_own_pixels(version, source, tolerance):
    transform = built(source, version)
    assert is_native(fl.Apply(transform)), fl.Apply(transform).explain()
    assert_close(transform, tolerance)


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize(
    "source",
    [
        "RandomRotation((20, 20), fill=(9, 99, 199))",
        "RandomRotation((-35, -35), BILINEAR)",
        "RandomAffine((20, 20), scale=(0.8, 0.8), shear=(5, 5, 9, 9), interpolation=BILINEAR)",
    ],
)
def test_warps_turn_the_same_way(source, version):
    transform = built(source, version)
    assert is_native(fl.Apply(transform))
    assert_close(transform, 1, outliers=0.005)


@pytest.mark.parametrize(
    ("version", "source", "reason"),
    [
        ("v1", "Resize(33, BOX)", "method must be"),
        ("v1", "PILToTensor(), Resize(33, NEAREST)", "nearest on a tensor"),
        ("v2", "ToImage(), Resize(33, BICUBIC, antialias=False)", "bicubic on a tensor"),
        ("v1", "RandomRotation((20, 20), expand=True), ToTensor()", "expand=True"),
        ("v2", "RandomAffine((20, 20), center=(0, 0))", "has a center"),
        ("v2", "CenterCrop(9), RandomCrop((15, 13), padding=(1, 2, 3, 4))", "opposite sides"),
        ("v2", "Pad(2, fill={'others': 7})", "fill is a dict"),
        ("v1", "Pad(-2)", "padding crops"),
        ("v1", "ToTensor(), RandomInvert(1), CenterCrop(9)", "it gets floats"),
        ("v2", "ToImage(), ToDtype(torch.float16, scale=True)", "uint8 to float32"),
        ("v2", "ToDtype(torch.float32, scale=True)", "takes a tensor"),
        (
            "v2",
            "Grayscale(), ToImage(), ToDtype(torch.float), Normalize(MEAN, STD)",
            "each channel",
        ),
        ("v1", "RandomApply([Grayscale()], 1)", "different kinds"),
        ("v1", "RandomApply([Lambda(lambda x: x)], 1)", "holds Lambda"),
        ("v1", "Lambda(lambda x: x.convert('L')), CenterCrop(9), ToTensor()", "exact type"),
        ("v1", "timm.create_transform(32, crop_border_pixels=2, normalize=False)", "TrimBorder"),
        ("v1", "hf.CLIPImageProcessorPil(size=20, crop_size=33)", "may pad"),
        ("v1", "hf.ViTImageProcessor(size={'shortest_edge': 20, 'longest_edge': 25})", "neither"),
    ],
)
def test_what_cannot_be_honoured_runs_as_it_is_and_says_why(version, source, reason):
    transform = built(source, version)
    assert reason in fl.Apply(transform).explain()
    assert_close(transform, 1 if "timm" in source else 0)


@pytest.mark.parametrize(
    "source",
    ["policy('rand-t3a')", "policy('rand', {'translate_pct': 0.1})", "RandAugment(2, 3, 11)"],
)
def test_a_policy_with_other_changes_is_not_translated(source):
    assert "runs as it is" in fl.Apply(built(source)).explain()


@pytest.mark.parametrize(
    ("version", "source"),
    [
        ("v1", "RandomResizedCrop(16, (0.1, 0.5), (0.5, 1)), RandomHorizontalFlip(0.2)"),
        ("v2", "RandomCrop((30, 44), padding=(9, 1), pad_if_needed=True, fill=255)"),
        ("v1", "RandomAffine(5, translate=(0.5, 0.1))"),
        ("v2", "RandomApply([ColorJitter(0.8, 0.4, 0.4, 0.1)], 0.3), RandomGrayscale(0.3)"),
        ("v1", "RandomChoice([RandomInvert(1), RandomVerticalFlip(1)], p=[3, 1])"),
        ("v1", "RandAugment(3, 20, fill=255)"),
        ("v2", "TrivialAugmentWide(interpolation=BILINEAR)"),
        ("v1", "ToTensor(), RandomErasing(0.8, (0.2, 0.4), (2, 3), value=(1, 0, 1))"),
        ("v2", "ToImage(), ToDtype(torch.float, True), RandomErasing(value='random'), Pad(1)"),
        ("v1", "timm.create_transform(16, is_training=True, re_prob=0.7, grayscale_prob=0.2)"),
        ("v1", "policy('rand-m4-n3-p0.8-mstd101')"),
        (
            "v1",
            "timm.create_transform(16, is_training=True, auto_augment='rand-m9-mstd0.5-inc1', "
            "interpolation='random', re_prob=0.25, re_mode='pixel')",
        ),
    ],
)
def test_a_random_transform_draws_from_the_same_distribution(version, source):
    import random

    import torch

    torch.manual_seed(0), random.seed(0), np.random.seed(0)
    y, x = np.mgrid[:32, :40]
    ramps, count = np.uint8(np.stack([5 * y + 30, 4 * x + 60, y * x // 8], -1)), 500
    applied = fl.Apply(transform := built(source, version))
    assert is_native(applied)
    theirs = np.array([pixels(transform(Image.fromarray(ramps))) for _ in range(count)], float)
    photos = fl.from_arrays(image=[encoded(ramps, "BMP")] * count)
    ours = photos.map(fl.Decode(), applied).batch(count)[0]["image"].astype(float)
    centre = theirs.mean(axis=0)
    for moment in 1, 2:  # Of each pixel, in standard errors.
        a, b = (ours - centre) ** moment, (theirs - centre) ** moment
        error = np.sqrt((a.var(axis=0) + b.var(axis=0)) / count) + 1e-3 * np.abs(b).max()
        assert np.quantile(np.abs(a.mean(axis=0) - b.mean(axis=0)) / error, 0.99) < 4


@pytest.mark.parametrize(
    ("source", "tolerance"),
    [
        ("ToImage(), Resize(30, BICUBIC), CenterCrop(28)", 2),
        ("Resize(30, BICUBIC), CenterCrop(28)", 2),
        ("hf.SiglipImageProcessor(size={'height': 30, 'width': 30})", 4 / 255),
        ("hf.BitImageProcessor(size=30, crop_size=28, resample=1, do_normalize=False)", 2 / 255),
    ],
)
def test_hard_edges_in_tall_images_overshoot_as_in_the_transforms_own_library(source, tolerance):
    rng, transform = np.random.default_rng(0), built(source, "v2")
    blocks = [255 * rng.integers(2, size=(rows, 14, 3), dtype=np.uint8) for rows in (50, 12, 41)]
    images = [Image.fromarray(own.repeat(3, 0).repeat(3, 1)) for own in blocks]
    assert_close(transform, tolerance, images=images)
    together = fl.from_arrays(image=images).map(fl.Decode(), fl.Apply(transform))
    assert np.array_equal(together.batch(3)[0]["image"], [together[i]["image"] for i in range(3)])


@pytest.mark.parametrize("name", ["facebook/dinov2-small", "google/vit-base-patch16-224"])
def test_a_pretrained_models_processor_is_native_and_within_two_levels(name, data):
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(name)
    applied, paths = fl.Apply(processor), sorted(map(str, data.glob("imagenet/*")))[::12]
    mapped = fl.from_arrays(image=paths).map(fl.Decode(orient=False), applied)
    assert is_native(applied) and "Python" not in mapped.explain()
    level = 1 / 255 / np.reshape(processor.image_std, (3, 1, 1))
    for i, path in enumerate(paths):
        expected = processor(Image.open(path).convert("RGB"), return_tensors="pt").pixel_values
        called = applied(images=path, return_tensors="pt").pixel_values
        assert (called.shape, called.dtype) == (expected.shape, expected.dtype)
        for got in called.numpy(), mapped[i]["image"]:
            assert np.max(np.abs(got - expected.numpy()) / level) < 2.01
