"""A model that was trained on other people's pixels must see the same thing in ours."""

import numpy as np
import pytest
from PIL import Image

import feedline as fl

pytestmark = pytest.mark.large

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RECIPE = [
    *(fl.Decode(), fl.Resize(shorter=256), fl.CropOrPad(224)),
    *(fl.Rescale(1 / 255), fl.Normalize(MEAN, STD), fl.ChannelsFirst()),
]


class ResNet18:
    """Inference only, straight from the weights' names."""

    def __init__(self, weights):
        self.weights = weights

    def _layer(self, x, conv, norm, stride):
        from torch.nn import functional

        kernel = self.weights[f"{conv}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(self.weights[f"{norm}.{part}"] for part in parts))

    def features(self, x):
        from torch.nn import functional

        x = functional.max_pool2d(self._layer(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
        for block in (f"layer{stage}.{i}" for stage in range(1, 5) for i in range(2)):
            stride = 2 if f"{block}.downsample.0.weight" in self.weights else 1
            y = self._layer(x, f"{block}.conv1", f"{block}.bn1", stride).relu()
            y = self._layer(y, f"{block}.conv2", f"{block}.bn2", 1)
            if stride == 2:
                x = self._layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
            x = (x + y).relu()
        return x.mean((2, 3))

    def top1(self, x):
        logits = self.features(x) @ self.weights["fc.weight"].T + self.weights["fc.bias"]
        return logits.argmax(1).tolist()


@pytest.fixture(scope="module")
def model(data):
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    return ResNet18(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))


def through_pillow(path):
    """The usual validation recipe, with torchvision's rounding of the size and of the centre."""
    image = Image.open(path).convert("RGB")
    width, height = (int(256 * side / min(image.size)) for side in image.size)
    left, top = round((width - 224) / 2), round((height - 224) / 2)
    image = image.resize((width, height), Image.BILINEAR).crop((left, top, left + 224, top + 224))
    return ((np.asarray(image) / 255 - MEAN) / STD).astype(np.float32).transpose(2, 0, 1)


def test_top_1_classes_equal_those_through_pillow(model, data):
    import torch

    dataset = fl.image_list(data / "imagenet-labels.txt", root=data / "imagenet")
    ours, theirs, labels = [], [], []
    for batch in dataset.map(*RECIPE).batch(16).loader(framework="torch"):
        ours += model.top1(batch["image"])
        theirs += model.top1(torch.from_numpy(np.stack([through_pillow(k) for k in batch["key"]])))
        labels += batch["label"].tolist()
    agreed, right = np.equal(ours, theirs).sum(), np.equal(ours, labels).sum()
    print(f"{agreed} of {len(ours)} agree, and {right} are right")
    assert len(ours) == 143
    assert agreed >= 141
    assert right >= 100  # Agreement would mean nothing if the model were wired wrongly.


def test_a_linear_probe_tells_cats_from_dogs(model, data):
    import torch

    def features(photos):
        loader = photos.map(*RECIPE).batch(16).loader(framework="torch", fields=("image", "label"))
        x, y = zip(*((model.features(images), labels) for images, labels in loader), strict=True)
        return torch.cat(x), torch.cat(y)

    parts = fl.image_folder(data / "pets", labels="prefix").split(0.75, 0.25, stratify=True)
    (x, y), (held_x, held_y) = map(features, parts)
    ridge = torch.linalg.solve(x.T @ x + 10 * torch.eye(512), x.T @ (2.0 * y - 1))
    accuracy = ((held_x @ ridge > 0) == held_y).float().mean()
    print(f"accuracy {accuracy:.1%} on {len(held_y)} photos")
    assert accuracy > 0.9
