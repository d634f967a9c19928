"""Three ordinary PyTorch programs. With the option `feedline`, each has its one line changed."""

from contextlib import contextmanager
from functools import partial

from torchvision.datasets import ImageFolder

from ..workloads import Job
from .dataloader import Samples, data_loader
from .pillow import IMAGENET, classify


def dataset(job: Job):
    if job.recipe == "script":
        return ImageFolder(job.path, IMAGENET)
    return Samples(partial(classify, IMAGENET), *job.photos())


@contextmanager
def pipeline(job: Job):
    if not job.options.get("feedline"):
        yield data_loader(job, dataset(job)).__iter__
        return

    import feedline as fl

    if job.recipe == "script":
        yield data_loader(job, dataset(job), kind=fl.DataLoader).__iter__
    elif job.recipe == "custom":
        transform = fl.Apply(IMAGENET)
        photos = Samples(lambda path, label: (transform(path), label), *job.photos())
        yield data_loader(job, photos).__iter__
    else:
        batches = fl.from_dataset(dataset(job)).shuffle().batch(job.batch)
        fields = ("image", "label")
        with batches.loader(processes=job.threads, fields=fields, framework="torch") as loader:
            yield lambda: loader
