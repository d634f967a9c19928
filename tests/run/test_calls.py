"""Kernel calls that a pool's threads make without Python."""

import sys
import threading
import time
import weakref

import numpy as np
import pytest
from batches import encoded, picture

from feedline._native.work import Bell, Queue
from feedline.data.buffers import BufferPool
from feedline.images.codecs import Decoding, Painting, open_images
from feedline.images.layout import Style
from feedline.images.views import Pass
from feedline.run.pool import Pool, join

FILES = [encoded(picture(i, 16, 24)) for i in range(7)]


def painting(files):
    opened = open_images(files, Decoding())
    return Painting(opened, Pass.whole(opened.sizes.T).table.T, Style(), np.dtype("u1"))


def blank(count):
    return np.zeros((count, 16, 24, 3), np.uint8)


@pytest.fixture
def pool():
    yield (pool := Pool(2, BufferPool(0)))
    pool.shut_down()
    join(pool.threads)


@pytest.mark.parametrize("parts", [1, 2, 5, 9])
def test_the_parts_of_a_call_fill_its_rows(pool, parts):
    expected, out, bell = blank(7), blank(5), Bell()
    painting(FILES).write(expected)
    pool.start(call := painting(FILES).call(out, 2, parts), bell, pytest.fail)
    bell.wait()
    assert (call.done, call.failed) == (True, False)
    np.testing.assert_array_equal(out, expected[2:])


def test_calls_end_while_another_thread_keeps_the_gil():
    queue, interval = Queue(), sys.getswitchinterval()
    calls = [painting(FILES).call(blank(7), 0, 2) for _ in range(3)]
    worker = threading.Thread(target=queue.get)
    sys.setswitchinterval(1000)
    try:
        worker.start()  # This returns once the worker has let go of the GIL, in `get`.
        for call in calls:
            queue.start(call, Bell(), pytest.fail)
        deadline = time.monotonic() + 60
        while not calls[-1].done and time.monotonic() < deadline:
            pass
        assert all(call.done for call in calls)
    finally:
        sys.setswitchinterval(interval)
        queue.close()
        worker.join()


@pytest.mark.parametrize("irregular", [False, True])
def test_python_follows_a_call_that_fails_or_has_no_bell(irregular):
    queue, files = Queue(), [*FILES[:6], FILES[6][: -20 if irregular else None]]
    call = painting(files).call(blank(7), 0, 3)
    queue.start(call, Bell() if irregular else None, print)
    queue.close()
    assert [queue.get(), queue.get()] == [print, None]
    assert (call.done, call.failed) == (False, irregular)


def test_a_dropped_call_does_not_run_and_holds_nothing():
    queue, pixels = Queue(), blank(7)
    view = pixels[:]
    alive = weakref.ref(view)
    queue.start(painting(FILES).call(view, 0, 2), None, print)
    del view
    queue.close()
    assert (alive(), queue.get(), pixels.any()) == (None, None, False)


def test_a_call_that_is_dropped_while_it_runs_is_freed_by_its_worker(pool):
    files = [encoded(picture(0, 600, 800))] * 40
    pixels = np.zeros((40, 600, 800, 3), np.uint8)
    freed = threading.Event()
    weakref.finalize(view := pixels[:], freed.set)
    pool.start(call := painting(files).call(view, 0, 1), Bell(), pytest.fail)
    while not (call.done or pixels[:, 0, 0].any()):
        time.sleep(0)
    del call, view
    assert freed.wait(60) and pixels[:, -1].any(axis=(1, 2)).all()


def test_a_closed_queue_gives_what_it_has_and_takes_no_more():
    queue = Queue()
    queue.put(print)
    queue.close()
    queue.put(input)
    assert [queue.get(), queue.get(), queue.get()] == [print, None, None]
