"""However a worker process or its parent ends, nothing hangs and nothing is left."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from contextlib import contextmanager

import pytest
from batches import numbers, xs

import feedline as fl


def gone(pid):
    for _ in range(500):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
        if state.strip()[:1] in (b"", b"Z"):
            return True
        time.sleep(0.02)
    return False


@contextmanager
def program(tmp_path, text):
    """A script without a main guard, in a process group of its own as in a terminal."""
    path = tmp_path / "script.py"
    path.write_text("import os, sys, time\nimport feedline as fl\n" + textwrap.dedent(text))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-u", path], process_group=0, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("end", "message"),
    [(lambda: os.kill(os.getpid(), signal.SIGKILL), "signal 9"), (lambda: os._exit(3), "status 3")],
)
def test_a_worker_that_dies_is_an_error_under_any_policy(tmp_path, end, message):
    def fatal(sample):
        if sample["x"] == 9 and not (tmp_path / "once").exists():
            (tmp_path / "once").touch()
            end()
        return sample

    with numbers(20).map(fatal).loader(processes=1, on_error="skip") as loader:
        with pytest.raises(fl.FeedlineError, match=f"{message}.* fatal on"):
            list(loader)
        assert xs(loader) == list(range(20))


def test_a_worker_that_is_killed_between_epochs_is_an_error():
    with numbers(3).map(lambda sample: {"x": os.getpid()}).loader(processes=1) as loader:
        os.kill(xs(loader)[0], signal.SIGTERM)
        with pytest.raises(fl.FeedlineError, match="signal 15"):
            list(loader)


def test_a_worker_that_cannot_start_is_an_error(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    with pytest.raises(fl.FeedlineError, match="Worker process"):
        list(numbers(3).map(dict).loader(processes=1))


def test_a_stuck_worker_is_replaced_in_the_next_epoch_and_killed_on_close(tmp_path, monkeypatch):
    monkeypatch.setattr("feedline.run.processes.pool._STUCK_SECONDS", 0.1)
    before, note = set(threading.enumerate()), tmp_path / "pid"

    def stuck(sample):
        if not note.exists():
            note.write_text(str(os.getpid()))
            time.sleep(600)
        return sample

    def stick():
        note.unlink(missing_ok=True)
        epoch = iter(loader)
        while not (note.exists() and note.read_text()):
            time.sleep(0.01)
        return epoch, note.read_text()

    with numbers(3).map(stuck).loader(processes=1) as loader:
        _, pid = stick()
        assert xs(loader) == [0, 1, 2] and gone(pid)
        _, pid = stick()
    assert gone(pid)
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


def test_a_dropped_loader_ends_its_workers():
    (pid,) = xs(numbers(1).map(lambda sample: {"x": os.getpid()}).loader(processes=1))
    assert gone(pid)


@pytest.mark.parametrize("sign", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_parent(tmp_path, sign):
    script = """
        def endless(sample):
            print(os.getpid(), flush=True)
            sum(range(10**15)) if sys.platform == "linux" else time.sleep(600)  # Holds the GIL.

        list(fl.from_arrays(x=[1]).map(endless).loader(processes=1))
    """
    with program(tmp_path, script) as process:
        pid = int(process.stdout.readline())
        (os.killpg if sign == signal.SIGINT else os.kill)(process.pid, sign)
        errors = process.communicate(timeout=60)[1]
    assert gone(pid) and errors.count("Traceback") == (sign == signal.SIGINT)


def test_the_loader_goes_on_after_ctrl_c_and_after_a_fork(tmp_path):
    script = """
        import signal
        signal.signal(signal.SIGINT, lambda *_: None)
        loader = fl.from_arrays(x=[1, 2]).map(lambda s: {"x": 2 * s["x"]}).loader(processes=1)
        for _ in range(2):  # While the worker starts, and once it runs.
            time.sleep(0.15)
            os.killpg(0, signal.SIGINT)
            print(sum(sample["x"] for sample in loader))
        if child := os.fork():
            os.waitpid(child, 0)
        print(sum(sample["x"] for sample in loader))
    """
    with program(tmp_path, script) as process:
        output, errors = process.communicate(timeout=60)
    assert (process.returncode, output.split()) == (0, ["6"] * 4) and "Traceback" not in errors
