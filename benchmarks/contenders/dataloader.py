"""PyTorch's DataLoader: persistent workers, torchvision's decoder, v2 transforms on uint8."""

from collections.abc import Callable
from contextlib import contextmanager

import torch
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

from ..recipes import MEAN, STD, solarize
from ..workloads import Job


class Samples(torch.utils.data.Dataset):
    """Sample `i` is `load` of row `i` of the columns."""

    def __init__(self, load: Callable, *columns: list) -> None:
        self.load, self.rows = load, list(zip(*columns, strict=True))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int):
        return self.load(*self.rows[index])


def data_loader(job: Job, samples, kind=torch.utils.data.DataLoader, shuffle=True, **options):
    """The loader of every PyTorch contender. PyTorch gives each worker one thread."""
    workers = 0 if job.options.get("inline") else job.threads
    torch.set_num_threads(1 if workers else job.threads)
    options |= {"num_workers": workers, "persistent_workers": workers > 0}
    return kind(samples, job.batch, shuffle=shuffle, **options)


def boxes_as_lists(samples: list):
    """Boxes and labels stay NumPy arrays: each tensor would get shared memory of its own."""
    images, boxes, labels = zip(*samples, strict=True)
    return torch.utils.data.default_collate(images), boxes, labels


def photos(job: Job) -> Samples:
    augment = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
    steps = {
        "crop": [v2.CenterCrop(208)],
        "function": [*augment, lambda image: torch.from_numpy(solarize(image.numpy()))],
        "resize": [v2.Resize((200, 200), antialias=False)],
    }
    transform = v2.Compose(steps.get(job.recipe, augment))

    def load(path, label):
        return transform(decode_image(path, ImageReadMode.RGB)), label

    return Samples(load, *job.photos())


def finish(recipe: str, images: torch.Tensor) -> torch.Tensor:
    """Floats are made after collation, so that a quarter of the bytes cross between processes."""
    images = images.float()
    if recipe == "resize":
        return images
    if recipe == "crop":
        rows = images.flatten(1)
        rows.sub_(rows.mean(1, keepdim=True))
        std = torch.linalg.vector_norm(rows, dim=1, keepdim=True) / rows.shape[1] ** 0.5
        return rows.div_(std.clamp_(min=rows.shape[1] ** -0.5)).view(images.shape)
    return v2.functional.normalize(images, MEAN, STD, inplace=True)


@contextmanager
def pipeline(job: Job):
    loader = data_loader(job, photos(job))
    yield lambda: ((finish(job.recipe, images), labels) for images, labels in loader)
