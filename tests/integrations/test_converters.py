import contextlib
import gc
import importlib
import sys
import threading
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from batches import encoded, picture, sized

import feedline as fl
from feedline.converters.base import converter

large = pytest.mark.large


@pytest.fixture
def dataset(photos):
    steps = fl.Decode(), fl.RandomResizedCrop(96), fl.Standardize(), fl.ChannelsFirst()
    return fl.image_folder(photos).shuffle().map(*steps).batch(4)


@pytest.fixture
def gpu():
    import torch

    if not torch.cuda.is_available():
        pytest.skip("no GPU")
    return torch


def assert_same(batches, expected, to_numpy=np.asarray):
    for batch, wanted in zip(batches, expected, strict=True):
        assert batch["key"] == wanted["key"]
        for name in ("image", "label"):
            np.testing.assert_array_equal(to_numpy(batch[name]), wanted[name])


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"framework": "pytorch"}, "'torch', 'jax'"), ({"device": "cuda"}, "needs framework=")],
)
def test_wrong_settings_name_the_fix(dataset, settings, message):
    with pytest.raises(fl.FeedlineError, match=message):
        dataset.loader(**settings)


@large
def test_the_callers_inference_mode_does_not_reach_the_tensors():
    import torch

    with torch.inference_mode():
        (batch,) = fl.from_arrays(x=np.zeros(3)).batch(3).loader(threads=1, framework="torch")
    assert not batch["x"].is_inference()


def test_a_missing_library_says_how_to_install_it(dataset, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.delitem(sys.modules, "feedline.converters.jax", raising=False)
    with pytest.raises(fl.FeedlineError, match="pip install jax"):
        dataset.loader(framework="jax")


@large
@pytest.mark.parametrize("framework", ["torch", "jax"])
class TestEachFramework:
    def test_kept_batches_equal_numpy_and_never_change(self, dataset, framework):
        loader = dataset.loader(framework=framework)
        batches = list(loader)
        for _ in loader:  # A second epoch would reuse any buffer that was let go too early.
            pass
        assert type(batches[0]["image"]).__module__.startswith(framework)
        assert_same(batches, dataset.loader(seed=0))

    def test_nothing_is_copied_on_the_cpu(self, dataset, framework):
        addresses = []

        def note(batch):
            addresses.append(batch["image"].ctypes.data)
            return batch

        (batch,) = dataset.map(note).take(1).loader(framework=framework, device="cpu")
        image = batch["image"]
        address = image.data_ptr() if framework == "torch" else image.unsafe_buffer_pointer()
        assert address in addresses

    def test_awkward_fields_arrive(self, framework):
        def awkward(batch):
            grid = np.arange(6, dtype=np.int32).reshape(2, 3)
            odd = {"big": grid.astype(">u2"), "back": grid[::-1], "one": np.float32(2)}
            return batch | odd | {"fixed": np.broadcast_to(grid, (2, 2, 3))}

        boxes = [np.full((n, 4), 5, np.float32) for n in (0, 2)]
        dataset = fl.from_arrays(boxes=boxes, name=["a", "b"], flag=np.array([True, False]))
        dataset = dataset.batch(2).map(awkward)
        (batch,), (wanted,) = dataset.loader(framework=framework), dataset.loader()
        assert (batch["name"], batch["key"]) == (["a", "b"], ["0", "1"])
        pairs = [(batch[name], wanted[name]) for name in ("big", "back", "one", "fixed", "flag")]
        for got, expected in [*pairs, *zip(batch["boxes"], boxes, strict=True)]:
            assert type(got).__module__.startswith(framework)
            np.testing.assert_array_equal(np.asarray(got), expected)

    def test_an_unknown_device_is_refused_up_front(self, dataset, framework):
        with pytest.raises(fl.FeedlineError, match="device='abacus'"):
            dataset.loader(framework=framework, device="abacus")


@large
def test_torch_moves_tensors_to_the_device(dataset):
    batch = next(iter(dataset.loader(framework="torch", device="meta")))
    assert batch["image"].is_meta and batch["label"].is_meta


@pytest.fixture
def stand_ins(monkeypatch):
    """For CUDA. They note each call, with its thread's device and capture mode."""
    import torch

    notes = SimpleNamespace(calls=[], pinned=[], sent=[])

    class Thread(threading.local):
        mode, device = 0, "GPU 0"

    own, empty, from_numpy = Thread(), torch.empty, torch.from_numpy

    def note(call):
        notes.calls.append((call, own.device, own.mode))

    def exchange(pointer):
        own.mode, pointer._obj.value = pointer._obj.value, own.mode

    @contextlib.contextmanager
    def device(chosen):
        before, own.device = own.device, chosen
        yield
        own.device = before

    def pinned(size, dtype, device, pin_memory):
        assert device == "cpu" and pin_memory
        note("pin")
        notes.pinned.append(empty(size, dtype=dtype))
        return notes.pinned[-1]

    def event(blocking):
        return SimpleNamespace(record=lambda _: note("queue"), synchronize=lambda: note("wait"))

    cuda = {
        "is_available": lambda: True,
        "is_current_stream_capturing": lambda: False,
        "device": device,
        "stream": lambda _: contextlib.nullcontext(note("stream")),
        "current_stream": lambda _: None,
        "Stream": lambda _: SimpleNamespace(device="meta"),
        "Event": event,
    }
    importlib.import_module("feedline.converters.torch")
    for name, value in cuda.items():
        monkeypatch.setattr(torch.cuda, name, value)
    driver = SimpleNamespace(cuThreadExchangeStreamCaptureMode=exchange)
    monkeypatch.setattr("feedline.converters.torch._driver", lambda: driver)
    monkeypatch.setattr(torch, "empty", pinned)
    monkeypatch.setattr(torch.Tensor, "record_stream", lambda *_: None)
    monkeypatch.setattr(
        torch, "from_numpy", lambda a: notes.sent.append(a.ctypes.data) or from_numpy(a)
    )
    yield notes
    gc.collect()  # While a transfer that is left can still find them.


@large
def test_a_host_array_outlives_its_copy(stand_ins, monkeypatch):
    array = np.zeros(4)
    weakref.finalize(array, stand_ins.calls.append, ("release",))
    prepared = converter("torch", "cuda").prepare({"x": array})
    del array
    monkeypatch.setattr("torch.cuda.is_current_stream_capturing", lambda: True)
    with pytest.raises(fl.FeedlineError, match="outside the capture"):
        converter("torch", "cuda").deliver(prepared)
    del prepared
    assert [call[0] for call in stand_ins.calls] == ["stream", "queue", "wait", "release"]


@large
@pytest.mark.parametrize("after", [[], [lambda sample: sample], [fl.RandomFlip()]])
def test_only_batches_are_pinned_and_every_call_is_on_their_gpu(stand_ins, monkeypatch, after):
    sized(monkeypatch, 4)
    photos = fl.from_arrays(image=[encoded(picture(i, 300, 300)) for i in range(12)])
    steps = fl.Decode(), fl.Resize(200), fl.GaussianBlur(), fl.Resize(128), fl.Standardize()
    dataset = photos.map(*steps)
    dataset = (dataset.map(*after) if after else dataset).batch(4)
    with dataset.loader(framework="torch", device="cuda:1", threads=2) as loader:
        assert len(list(loader)) == 3
    assert {len(block) for block in stand_ins.pinned} == {4 * 128 * 128 * 3 * 4}
    assert set(stand_ins.sent) == {block.data_ptr() for block in stand_ins.pinned}
    assert {call[1:] for call in stand_ins.calls} == {("meta", 2)}


@large
def test_cuda_batches_equal_numpy_under_a_slow_step(gpu, dataset):
    copies = []
    for batch in dataset.loader(framework="torch", device="cuda", prefetch=4):
        gpu.cuda._sleep(20_000_000)  # The clones run long after the batch was let go.
        copies.append(batch | {name: batch[name].clone() for name in ("image", "label")})
    assert_same(copies, dataset.loader(seed=0), lambda tensor: tensor.cpu().numpy())


@large
def test_cuda_batches_are_made_in_pinned_memory(gpu, dataset):
    def note(batch):
        return batch | {"pinned": gpu.from_numpy(batch["image"]).is_pinned()}

    assert all(b["pinned"] for b in dataset.map(note).loader(framework="torch", device="cuda"))


@large
def test_a_cuda_graph_is_captured_while_the_loader_works(gpu, dataset):
    batches = iter(dataset.loader(framework="torch", device="cuda", prefetch=8))
    given, graph = next(batches)["image"].clone(), gpu.cuda.CUDAGraph()
    with gpu.cuda.graph(graph):
        time.sleep(0.3)  # The threads allocate and copy meanwhile.
        doubled = given * 2
    for batch in batches:
        given.copy_(batch["image"])
        graph.replay()
        assert gpu.equal(doubled, batch["image"] * 2)


@large
def test_jax_contexts_hold_from_when_the_loader_is_made():
    import jax

    dataset, second = fl.from_arrays(x=np.array([1, 2**40])).batch(2), jax.devices("cpu")[1]
    with jax.default_device(second), jax.enable_x64():
        loader = dataset.loader(framework="jax")
    (batch,) = loader
    assert batch["x"].devices() == {second} and np.asarray(batch["x"]).tolist() == [1, 2**40]


@large
@pytest.mark.parametrize("value", [np.int64(2**31), np.int64(-(2**31) - 1), np.uint64(2**32)])
def test_jax_cuts_no_whole_number_to_32_bits(value):
    dataset = fl.from_arrays(id=np.array([value]), x=np.array([-(2**31)])).batch(1)
    with pytest.raises(fl.FeedlineError, match=f'"id" holds {value}.*jax_enable_x64'):
        list(dataset.loader(framework="jax"))
    ((x,),) = dataset.loader(framework="jax", fields=["x"])
    assert x.tolist() == [-(2**31)]


@large
class TestJaxSharding:
    @pytest.fixture
    def sharding(self):
        import jax

        mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")[:2]), "batch")
        return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("batch"))

    def test_each_device_gets_its_half(self, dataset, sharding):
        batches = list(dataset.loader(framework="jax", device=sharding))
        assert [len(part.data) for part in batches[0]["image"].addressable_shards] == [2, 2]
        assert_same(batches, dataset.loader(seed=0))

    def test_one_device_can_be_chosen(self, dataset, sharding):
        second = sharding.mesh.devices[1]
        batch = next(iter(dataset.loader(framework="jax", device=second)))
        assert batch["image"].devices() == {second}

    def test_a_ragged_last_batch_names_the_fix(self, sharding):
        loader = fl.from_arrays(x=np.arange(7)).batch(4).loader(framework="jax", device=sharding)
        with pytest.raises(fl.FeedlineError, match='last="pad"'):
            list(loader)
