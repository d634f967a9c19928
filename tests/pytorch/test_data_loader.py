"""`fl.DataLoader` beside PyTorch's."""

import gc
import itertools
import pickle
import threading
from types import SimpleNamespace

import pytest
from batches import encoded, picture
from PIL import ImageFile, ImageOps

import feedline as fl

pytestmark = [
    pytest.mark.large,
    pytest.mark.filterwarnings("ignore:.*(fork|pin_memory|worker processes)"),
]


@pytest.fixture
def pt(folder):
    """The libraries, a deterministic transform, and the folder under it."""
    import torch
    from torchvision import transforms as T
    from torchvision.datasets import ImageFolder

    transform = T.Compose([T.Resize(24), T.CenterCrop(20), T.ToTensor()])
    photos = ImageFolder(folder, transform)
    return SimpleNamespace(**locals(), data=torch.utils.data)


def assert_same(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for pair in zip(got, expected, strict=True):
            assert_same(*pair)
    elif hasattr(expected, "dtype"):
        assert (got.dtype, got.shape, got.stride()) == (
            expected.dtype,
            expected.shape,
            expected.stride(),
        )
        level = 1.001 / 255 if got.ndim > 2 else 0
        assert (got.double() - expected.double()).abs().max() <= level
    else:
        assert got == expected


def compare(pt, dataset, why="native", options=dict, **fixed):
    """Two epochs of each loader, from one seed. `options` makes the arguments that have a state."""
    results = []
    for kind in pt.data.DataLoader, fl.DataLoader:
        pt.torch.manual_seed(5)
        loader = kind(dataset, **fixed, **options())
        results.append([*loader, *loader, pt.torch.rand(1)])
    assert why in loader.explain().splitlines()[0]
    assert loader.explain().startswith("native") == (why == "native")
    assert_same(results[1], results[0])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"batch_size": 40, "pin_memory": True},
        {"batch_size": 5, "shuffle": True, "drop_last": True},
        {"batch_size": 5, "shuffle": True, "num_workers": 2},
        {"batch_size": 5, "shuffle": True, "num_workers": 1, "persistent_workers": True},
        {"batch_sampler": [[3, 3, -1], [0], range(9)]},
    ],
    ids=str,
)
def test_an_image_folder_gives_pytorchs_batches(pt, options):
    compare(pt, pt.photos, **options)


def test_samplers_and_generators_give_pytorchs_order(pt):
    def ranked():
        sampler = pt.data.DistributedSampler(pt.photos, 3, 1)
        sampler.set_epoch(4)
        return {"sampler": sampler}

    weighted = pt.data.WeightedRandomSampler(range(28), 11)
    for options in (
        ranked,
        lambda: {"sampler": weighted},
        lambda: {"shuffle": True, "generator": pt.torch.Generator().manual_seed(3)},
    ):
        compare(pt, pt.photos, options=options, batch_size=4)


def test_subsets_and_concatenations_keep_each_folders_transforms(pt, folder):
    from torchvision.transforms import v2

    steps = [v2.Resize((20, 20)), v2.ToImage(), v2.ToDtype(pt.torch.float32, scale=True)]
    other = pt.ImageFolder(folder, v2.Compose(steps), target_transform=lambda label: 7 + label)
    part = pt.data.Subset(other, pt.torch.tensor([27, 0, -3, 5]))
    compare(pt, part, batch_size=3)
    joined = pt.data.ConcatDataset([part, pt.data.Subset(other, []), pt.photos, part])
    compare(pt, pt.data.random_split(joined, [0.8, 0.2])[0], batch_size=9, shuffle=True)


def test_labels_of_any_kind_and_edited_samples_are_kept(pt, folder):
    pt.photos.samples = [(folder / path, f"class {n}") for path, n in pt.photos.samples[::3]]
    compare(pt, pt.photos, batch_size=4)
    pt.photos.target_transform = lambda name: {"name": name, "weight": len(name) / 2}
    compare(pt, pt.photos, batch_size=4)


def test_all_else_is_left_to_pytorch(pt, folder):
    class Custom(pt.data.Dataset):
        def __len__(self):
            return 7

        def __getitem__(self, index):
            return {"image": applied(pt.photos.samples[index][0]), "index": index}

    class Stream(pt.data.IterableDataset):
        def __iter__(self):
            return (pt.photos[i] for i in range(7))

    class Indexed(pt.ImageFolder):
        def __getitem__(self, index):
            return *super().__getitem__(index), index

    class Mirrored(pt.T.Resize):
        def forward(self, image):
            return ImageOps.mirror(super().forward(image))

    applied, subclassed = fl.Apply(pt.transform), pt.T.Compose([Mirrored(30), pt.transform])
    grey = pt.ImageFolder(folder, pt.transform, loader=lambda p: pt.photos.loader(p).convert("L"))
    for dataset, why, options in [
        (Custom(), "Custom is no ImageFolder", {}),
        (Stream(), "Stream is no ImageFolder", {}),
        (Indexed(folder, pt.transform), "its own __getitem__", {}),
        (pt.ImageFolder(folder, subclassed), "Mirrored runs as it is", {}),
        (pt.ImageFolder(folder, fl.Apply(pt.transform, native=False)), "native=False", {}),
        (grey, "its own loader", {}),
        (pt.photos, "collate_fn", {"collate_fn": lambda batch: tuple(zip(*batch, strict=True))}),
        (pt.photos, "batch_size is None", {"batch_size": None}),
        (pt.photos, "worker_init_fn", {"worker_init_fn": abs, "num_workers": 1}),
    ]:
        compare(pt, dataset, why, **{"batch_size": 4} | options)


def test_a_folder_that_passes_its_paths_to_apply_is_native_too(pt, folder):
    compare(pt, pt.ImageFolder(folder, fl.Apply(pt.transform), loader=str), batch_size=8)


def test_random_transforms_follow_pytorchs_seed_at_any_number_of_workers(pt):
    pt.photos.transform = pt.T.Compose([pt.T.RandomResizedCrop(8), pt.T.ToTensor()])

    def crops(seed, **options):
        pt.torch.manual_seed(seed)
        loader = fl.DataLoader(pt.photos, 3, sampler=[0] * 7, **options)
        return [x.numpy().tobytes() for _ in range(2) for images, _ in loader for x in images]

    assert crops(1) == crops(1, num_workers=2)
    assert len({*crops(1), *crops(2, num_workers=1, persistent_workers=True)}) == 28


def test_a_changed_transform_holds_from_the_next_epoch(pt):
    loader = fl.DataLoader(pt.photos, 4)
    assert next(iter(loader))[0].shape == (4, 3, 20, 20)
    pt.transform.transforms[1].size = (9, 9)
    assert next(iter(pickle.loads(pickle.dumps(loader))))[0].shape == (4, 3, 9, 9)
    assert next(iter(loader))[0].shape == (4, 3, 9, 9)


def test_without_workers_a_users_sampler_sees_the_step_before(pt):
    labels = [0]
    sampler = (27 * (1 - labels[-1]) for _ in range(5))
    for _, label in fl.DataLoader(pt.photos, sampler=sampler):
        labels.append(int(label))
    assert labels == [0, 1, 0, 1, 0, 1]


def test_leaving_an_endless_epoch_ends_its_threads(pt):
    before = set(threading.enumerate())
    batches = iter(fl.DataLoader(pt.photos, 4, sampler=itertools.cycle(range(28)), num_workers=2))
    assert len(list(itertools.islice(batches, 9))) == 9
    started = set(threading.enumerate()) - before
    del batches
    gc.collect()
    for thread in started:
        thread.join(30)
    assert started and not any(thread.is_alive() for thread in started)


def test_a_bad_file_raises_pillows_error_at_its_batch_unless_pillow_allows_it(
    pt, tmp_path, monkeypatch
):
    (cut := tmp_path / "cut.jpg").write_bytes(encoded(picture(0, 90, 90))[:-900])
    pt.photos.samples[5] = (str(cut), 0)
    batches = iter(fl.DataLoader(pt.photos, 4))
    assert len(next(batches)[0]) == 4
    with pytest.raises(OSError, match=r"(?s)truncated.*cut\.jpg"):
        next(batches)
    assert len(list(batches)) == 5
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    compare(pt, pt.photos, batch_size=4)


def test_images_of_several_sizes_fail_as_in_pytorch(pt):
    pt.photos.transform = pt.T.ToTensor()
    compare(pt, pt.photos)
    with pytest.raises(RuntimeError, match="equal size"):
        next(iter(fl.DataLoader(pt.photos, 4)))


def test_pinned_batches_reach_the_gpu(pt):
    if not pt.torch.cuda.is_available():
        pytest.skip("needs a GPU")
    compare(pt, pt.photos, batch_size=4, pin_memory=True)
    assert all(x.is_pinned() for x in next(iter(fl.DataLoader(pt.photos, 4, pin_memory=True))))


@pytest.mark.filterwarnings("ignore")
def test_lightning_trains_on_it_and_can_swap_its_sampler(pt):
    import lightning
    from lightning.pytorch.utilities.data import _update_dataloader

    seen = []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = pt.torch.nn.Parameter(pt.torch.ones(()))

        def train_dataloader(self):
            return fl.DataLoader(pt.photos, 8, num_workers=1)

        def training_step(self, batch, index):
            assert self.trainer.train_dataloader.explain().startswith("native")
            seen.append(batch)
            return self.weight * batch[0].sum()

        def configure_optimizers(self):
            return pt.torch.optim.SGD(self.parameters(), 0.1)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PL_SEED_WORKERS", "1")
        lightning.Trainer(max_epochs=2, barebones=True, accelerator="cpu").fit(Model())
    assert_same(seen, list(pt.data.DataLoader(pt.photos, 8)) * 2)
    sampler = pt.data.DistributedSampler(pt.photos, 2, 1)  # As it does on each rank.
    ranked = _update_dataloader(fl.DataLoader(pt.photos, 8), sampler)
    assert ranked.explain().startswith("native")
    assert_same(list(ranked), list(pt.data.DataLoader(pt.photos, 8, sampler=sampler)))


@pytest.mark.filterwarnings("ignore")
def test_accelerate_prepares_it(pt):
    from accelerate import Accelerator

    loader = fl.DataLoader(pt.photos, 8)
    assert isinstance(loader, pt.data.DataLoader)
    prepared = Accelerator(cpu=True).prepare(loader)
    assert prepared is not loader
    assert_same(list(prepared), list(loader))
