import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from batches import epochs, jpegs, one, picture
from PIL import Image, ImageOps

import feedline as fl

large = pytest.mark.large
PIXELS = picture(0, 30, 40)


@pytest.fixture
def T():
    from torchvision.transforms import v2

    return v2


def test_a_pillow_function_needs_no_framework(paths):
    program = (
        "import sys, feedline as fl; from PIL import ImageOps\n"
        f"fl.from_arrays(image=[{paths[0]!r}]).map(fl.Decode(), fl.Apply(ImageOps.flip))[0]\n"
        "assert not {'torch', 'timm', 'transformers', 'albumentations'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., :1], picture(1, 9, 8, 4)])
def test_a_pillow_function_takes_and_gives_the_fields_pixels(pixels):
    sample = one(PIXELS, fl.Apply(ImageOps.mirror, "other"), other=pixels)
    assert np.array_equal(sample["other"], pixels[:, ::-1])
    assert np.array_equal(sample["image"], PIXELS)


def test_paths_are_decoded_without_their_orientation(folder):
    photos = fl.image_folder(folder)
    index = next(i for i in range(len(photos)) if photos[i]["key"].endswith("rotated.JPEG"))
    with Image.open(photos[index]["key"]) as image:
        expected = np.asarray(image)[::-1]
    assert np.array_equal(photos.map(fl.Apply(ImageOps.flip))[index]["image"], expected)
    upright = photos.map(fl.Decode()).map(fl.Apply(ImageOps.flip))[index]["image"]
    assert upright.shape[:2] == expected.shape[1::-1]


def test_a_mask_is_never_left_behind_in_silence():
    pairs = fl.from_arrays(image=[PIXELS], mask=[PIXELS[..., 0]])
    with pytest.raises(fl.FeedlineError, match=r"link\(mask=None\)"):
        pairs.map(fl.Apply(ImageOps.mirror))[0]
    inverted = pairs.link(mask=None).map(fl.Apply(ImageOps.invert))[0]
    assert np.array_equal(inverted["image"], 255 - PIXELS)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: fl.Apply([ImageOps.flip]), "Compose"),
        (lambda: fl.Apply(dict), "Call it"),
        (lambda: fl.Apply(fl.Resize(8)), "need no Apply"),
        (lambda: fl.Apply(ImageOps.flip, ["image", "mask"]), "one name"),
        (lambda: jpegs(2).batch(2).map(fl.Apply(ImageOps.flip)), "Move it before batch"),
        (lambda: one(PIXELS, fl.Apply(ImageOps.flip, "photo")), 'needs the field "photo"'),
    ],
)
def test_a_mistake_names_its_fix(mistake, message):
    with pytest.raises(fl.FeedlineError, match=message):
        mistake()


@large
def test_a_path_its_bytes_and_its_pillow_image_give_torchvisions_pixels(T, paths):
    from torchvision.datasets.folder import pil_loader

    applied = pickle.loads(pickle.dumps(fl.Apply(T.PILToTensor())))
    for path in paths:
        expected = T.PILToTensor()(pil_loader(path))
        for given in path, Path(path), Path(path).read_bytes(), pil_loader(path):
            assert applied(given).equal(expected), path


@large
@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "1", "F"])
def test_an_image_of_another_mode_keeps_it(T, mode):
    image, transform = Image.fromarray(PIXELS).convert(mode), T.Resize(11)
    assert fl.Apply(transform)(image) == transform(image)


@large
def test_tensors_and_several_inputs_go_to_the_transform_itself(T, paths):
    import torch
    from torchvision import tv_tensors

    applied, tensor = fl.Apply(T.RandomHorizontalFlip(1)), torch.rand(3, 4, 5)
    assert applied(tensor).equal(tensor.flip(2))
    assert applied(tv_tensors.Image(tensor), tv_tensors.Mask(tensor))[1].equal(tensor.flip(2))


@large
def test_a_call_is_seeded_from_pytorchs_generator(T, paths):
    import torch

    applied = fl.Apply(T.Compose([T.RandomResizedCrop(8), T.PILToTensor()]))

    def crops(seed):
        torch.manual_seed(seed)
        return [applied(paths[0]).numpy().tobytes() for _ in range(4)]

    assert crops(1) == crops(1)
    assert len({*crops(1), *crops(2)}) == 8


@large
def test_known_steps_are_the_ops_that_one_would_write(T):
    import torch

    steps = [T.RandomResizedCrop(8), T.ToImage(), T.ToDtype(torch.float32, scale=True)]
    applied = jpegs(9).map(fl.Decode(), fl.Apply(T.Compose(steps))).batch(4)
    ops = [fl.Decode(), fl.RandomResizedCrop(8), fl.Rescale(1 / 255), fl.ChannelsFirst()]
    assert epochs(applied, 2) == epochs(jpegs(9).map(*ops).batch(4), 2)
    assert applied.explain().count("fused native step") == 1


@large
def test_a_subclass_runs_as_it_is_between_native_steps_that_stay_repeatable(T):
    seen = set()

    class Mirrored(T.CenterCrop):
        def forward(self, image):
            seen.add(type(image))
            return ImageOps.mirror(super().forward(image))

    transform = T.Compose([T.Resize(20), Mirrored(16), T.RandomCrop(8), T.PILToTensor()])
    photos = jpegs(9).map(fl.Decode(), fl.Apply(transform))
    assert epochs(photos.batch(4), threads=1) == epochs(photos.batch(4), threads=3)
    assert seen == {Image.Image} and photos[0]["image"].shape == (3, 8, 8)
    lines = photos.concat(jpegs(1)).explain()
    assert "Resize is native: Resize(shorter=20)" in lines and "Mirrored runs as it is" in lines


@large
def test_native_false_and_hooks_keep_a_known_transform_as_it_is(T):
    image, resize = Image.fromarray(PIXELS), T.Resize(11)
    for applied in fl.Apply(resize, native=False), fl.Apply(fl.Apply(resize, native=False)):
        assert "native=False" in applied.explain()
        assert applied(image) == resize(image)
        assert np.array_equal(one(PIXELS, applied)["image"], resize(image))
    resize.register_forward_hook(lambda module, inputs, output: ImageOps.invert(output))
    assert fl.Apply(resize)(image) == resize(image)


@large
def test_native_steps_refuse_pixels_that_pillow_would_treat_otherwise(T):
    for pixels, message in (PIXELS / 255, "uint8"), (picture(0, 9, 9, 4), "native=False"):
        with pytest.raises(fl.FeedlineError, match=message):
            one(pixels, fl.Apply(T.Resize(4)))


@large
def test_floats_reach_a_transform_as_a_tensor(T):
    sample = one(PIXELS, fl.Rescale(1 / 255), fl.Apply(T.Normalize([0.5], [0.25])))
    assert np.allclose(sample["image"], (PIXELS.transpose(2, 0, 1) / 255 - 0.5) * 4, atol=1e-5)


@large
def test_a_mask_follows_native_steps_and_another_field_leaves_it(T):
    flip = T.RandomChoice([T.RandomHorizontalFlip(1)] * 2)
    fields = fl.from_arrays(image=[PIXELS], mask=[PIXELS[..., 0]], b=[PIXELS]).link(b=None)
    sample = fields.map(fl.Apply(flip), fl.Apply(flip, "b"))[0]
    assert np.array_equal(sample["mask"], PIXELS[:, ::-1, 0])
    assert np.array_equal(sample["b"], PIXELS[:, ::-1])


@large
def test_albumentations_gets_arrays_and_moves_the_mask(paths, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    import albumentations

    applied = fl.Apply(albumentations.Compose([albumentations.HorizontalFlip(p=1)]))
    sample = one(PIXELS, applied, mask=PIXELS[..., 0])
    assert np.array_equal(sample["image"], PIXELS[:, ::-1])
    assert np.array_equal(sample["mask"], PIXELS[:, ::-1, 0])
    with Image.open(paths[1]) as image:
        expected = np.asarray(image.convert("RGB"))[:, ::-1]
    assert np.array_equal(applied(paths[1]), expected)
    assert np.array_equal(applied(image=paths[1])["image"], expected)


@large
def test_a_preview_shows_what_the_transform_gives(T):
    one_colour = fl.from_arrays(image=[np.full((20, 20, 3), (200, 30, 90), np.uint8)])
    sheet = one_colour.map(fl.Apply(T.Compose([T.Resize(16), T.PILToTensor()]))).preview()
    assert (np.asarray(sheet)[..., :3] == (200, 30, 90)).all(axis=2).sum() >= 16 * 16
