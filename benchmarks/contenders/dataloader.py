"""PyTorch's DataLoader: persistent workers, torchvision's decoder, v2 transforms on uint8."""

from contextlib import contextmanager

import torch
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

from ..workloads import MEAN, STD, Job, solarize


class Photos(torch.utils.data.Dataset):
    def __init__(self, job: Job) -> None:
        self.paths, self.labels = job.photos()
        augment = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()]
        steps = {
            "crop": [v2.CenterCrop(208)],
            "imagenet": augment,
            "function": [*augment, lambda image: torch.from_numpy(solarize(image.numpy()))],
            "resize": [v2.Resize((200, 200), antialias=False)],
        }[job.recipe]
        self.transform = v2.Compose(steps)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int):
        image = decode_image(self.paths[index], ImageReadMode.RGB)
        return self.transform(image), self.labels[index]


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
    workers = 0 if job.options.get("inline") else job.threads
    torch.set_num_threads(1 if workers else job.threads)
    loader = torch.utils.data.DataLoader(
        Photos(job), job.batch, shuffle=True, num_workers=workers, persistent_workers=workers > 0
    )
    yield lambda: ((finish(job.recipe, images), labels) for images, labels in loader)
