"""No thread is left behind, no exit is dirty, and a stuck function is an error and not a hang."""

import subprocess
import sys
import textwrap
import threading

import pytest
from batches import numbers, xs

import feedline as fl


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
@pytest.mark.parametrize("nth", [1, 3, 4])
def test_a_failure_while_threads_start_leaves_none(monkeypatch, error, nth):
    before, start, calls = set(threading.enumerate()), threading.Thread.start, []

    def failing(thread):
        calls.append(thread)
        if len(calls) == nth:
            raise error
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", failing)
    loader = numbers(3).filter(bool).loader(threads=3)
    with pytest.raises(error):
        iter(loader)
    loader.close()
    assert set(threading.enumerate()) <= before
    with loader:
        assert xs(loader) == [0, 1, 2]


def test_a_function_that_is_stuck_in_an_earlier_epoch_is_an_error(monkeypatch):
    monkeypatch.setattr("feedline.run.executor._STUCK_SECONDS", 0.1)
    monkeypatch.setattr("feedline.run.pool._GRACE_SECONDS", 0.01)
    entered, released = threading.Event(), threading.Event()

    def stuck_once(sample):
        if not entered.is_set():
            entered.set()
            released.wait(60)
        return sample

    with numbers(3).map(stuck_once).loader(threads=1) as loader:
        abandoned = iter(loader)
        assert entered.wait(60)
        del abandoned
        with pytest.raises(fl.FeedlineError, match="not come back from your function"):
            list(loader)
        assert xs(loader) == [0, 1, 2]
    released.set()


def test_a_slow_function_in_the_same_epoch_is_awaited(monkeypatch):
    monkeypatch.setattr("feedline.run.executor._STUCK_SECONDS", 0.1)
    dataset = numbers(1).map(lambda sample: threading.Event().wait(0.3) or sample)
    assert xs(dataset.loader(threads=1)) == [0]


@pytest.mark.large
@pytest.mark.parametrize(
    "dataset",
    ["fl.from_arrays(x=[1]).map(compute)", "fl.from_iterable(lambda: [compute({})])"],
)
@pytest.mark.parametrize("ending", ["loader.close()", ""])
def test_exit_is_clean_while_a_thread_is_inside_pytorch(dataset, ending):
    program = f"""
        import threading, torch, feedline as fl
        entered, matrix = threading.Event(), torch.ones(200, 200)
        def compute(sample):
            entered.set()
            while True:
                matrix @ matrix
        loader = {dataset}.loader()
        samples = iter(loader)
        entered.wait()
        {ending}
    """
    command = [sys.executable, "-c", textwrap.dedent(program)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, "")
