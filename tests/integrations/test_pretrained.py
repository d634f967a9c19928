"""A model that was trained on other people's pixels must see the same thing in ours."""

import numpy as np
import pytest
from PIL import Image

import feedline as fl

pytestmark = pytest.mark.large

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RECIPE = [
    *(fl.Decode(), fl.Resize(shorter=235, method="bicubic"), fl.CenterCrop(224)),
    *(fl.Rescale(1 / 255), fl.Normalize(MEAN, STD), fl.ChannelsFirst()),
]


def pillow(path):
    with Image.open(path) as image:
        return image.convert("RGB")


@pytest.fixture(scope="module")
def model(data):
    import timm

    return timm.create_model("resnet18.a1_in1k", pretrained=True).eval().requires_grad_(False)


def test_top_1_classes_equal_those_on_the_models_own_transform(model, data):
    import timm
    import torch

    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    dataset = fl.image_list(data / "imagenet-labels.txt", root=data / "imagenet")
    ours, theirs, labels = [], [], []
    for batch in dataset.map(*RECIPE).batch(16).loader(framework="torch"):
        images = torch.stack([transform(pillow(key)) for key in batch["key"]])
        ours += model(batch["image"]).argmax(1).tolist()
        theirs += model(images).argmax(1).tolist()
        labels += batch["label"].tolist()
    agreed, right = np.equal(ours, theirs).sum(), np.equal(ours, labels).sum()
    print(f"{agreed} of {len(ours)} agree, and {right} are right")
    assert len(ours) == 143
    assert agreed >= 142
    assert right >= 100


def test_a_linear_probe_tells_cats_from_dogs(model, data):
    import torch

    def features(photos):
        loader = photos.map(*RECIPE).batch(16).loader(framework="torch", fields=("image", "label"))
        pooled = ((model.forward_features(x).mean((2, 3)), y) for x, y in loader)
        x, y = zip(*pooled, strict=True)
        return torch.cat(x), torch.cat(y)

    parts = fl.image_folder(data / "pets", labels="prefix").split(0.75, 0.25, stratify=True)
    (x, y), (held_x, held_y) = map(features, parts)
    ridge = torch.linalg.solve(x.T @ x + 10 * torch.eye(512), x.T @ (2.0 * y - 1))
    accuracy = ((held_x @ ridge > 0) == held_y).float().mean()
    print(f"accuracy {accuracy:.1%} on {len(held_y)} photos")
    assert accuracy > 0.9
