from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def check(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2])
    from benchmarks import checks, workloads

    def check(recipe, good, *changes):
        """`good` passes, and fails with any one of the changes: a field's place, and its value."""
        job = workloads.Job(recipe, "", 2, 2, 1, {}, 0, 0)
        checks.check(job, *good)
        for place, value in changes:
            with pytest.raises(ValueError):
                checks.check(job, *good[:place], value, *good[place + 1 :])

    return check


def floats(*shape):
    return np.random.default_rng(0).random((2, *shape), np.float32) * 4 - 2


def test_wrong_values_are_refused(check):
    good = floats(32, 32, 3) / 4 + 0.5
    wrong = (good * 255, good / 255, good[:, :16], good[:1], good.astype(np.float64))
    check("cifar", (good, [0, 1]), *((0, values) for values in wrong))


def test_photos_are_normalised_with_channels_first_and_have_their_labels(check):
    good = floats(3, 224, 224)
    images = (0, good.transpose(0, 2, 3, 1)), (0, good / 4 + 0.5)
    check("tar", (good, [0, 1]), *images, (1, [0, 2]), (1, [0.0, 1.0]), (1, [0]))


def test_every_view_is_there_and_differs(check):
    big, small = floats(2, 3, 224, 224), floats(8, 3, 96, 96)
    check("dino", (big, small, [0, 1]), (1, small[:, :7]), (0, big[:, [0, 0]]), (1, small * 9))
    check("simclr", (big[:, 0], big[:, 1], [0, 1]), (1, big[:, 0]))


def test_mixed_labels_are_smoothed_vectors(check):
    hot = np.eye(2, 1000, dtype=np.float32)
    good = hot * 0.9 + 0.0001
    check("deit", (floats(3, 224, 224), good), (1, hot), (1, [0, 1]), (1, good + hot))


def test_boxes_lie_in_the_image_and_have_a_label_each(check):
    images = (floats(3, 640, 640) * 50 + 100).astype(np.uint8)
    boxes, labels = np.full((2, 3, 4), [10, 20, 600, 300], np.float32), np.int64([[0, 1, 2]] * 2)
    wrong = [(1, boxes * 2), (1, boxes / 640), (1, boxes[..., [2, 1, 0, 3]]), (2, labels[:, :2])]
    check("detect", (images, boxes, labels), *wrong, (2, labels + 1), (0, images / np.float32(1)))


def test_masks_keep_their_classes(check):
    masks = np.resize(np.uint8([0, 5, 10, 15, 255]), (2, 512, 512))
    wrong = (masks // 2, masks * 0, masks[:, :500], masks.astype(np.float32))
    check("segment", (floats(3, 512, 512), masks), *((1, mask) for mask in wrong))
