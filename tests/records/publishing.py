"""Two sets of records, ways to write and read them, and a hook on each file-system call."""

import errno
import io
import sys
from contextlib import contextmanager
from pathlib import Path

from records.helpers import example

import feedline as fl
import feedline.tf1 as tf

OLD, NEW = (["old"], [0, 1, 2, 3]), (["new"], [10, 11, 12, 13, 14, 15])
CALLERS = ("feedline", "os", "shutil", "genericpath", "posixpath", "pathlib")


def put(path, content, shards=1):
    classes, numbers = content
    return fl.write_tfrecords([{"n": n} for n in numbers], path, shards, classes=classes)


def got(path):
    try:
        dataset = fl.tfrecords(path)
    except FileNotFoundError:
        return None
    with dataset.loader(threads=1) as loader:
        return dataset.classes, sorted(int(sample["n"]) for sample in loader)


def tree(folder):
    paths = sorted(Path(folder).rglob("*"))
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in paths}


@contextmanager
def at_each_call(action, event="c_call"):
    """Runs `action` before, or after, each call that this thread makes to the file system."""

    def watch(frame, kind, function):
        if kind == event and function.__name__ not in ("fspath", "getpid", "_path_normpath"):
            owner = getattr(function, "__self__", None)
            if isinstance(owner, io.BufferedIOBase | io.FileIO | io.TextIOWrapper):
                is_disk = isinstance(owner, io.BufferedReader | io.BufferedWriter | io.FileIO)
                is_disk |= function.__name__ == "close" and not isinstance(owner, io.BytesIO)
            else:
                is_disk = function.__module__ in ("posix", "fcntl", "io", "_io")
            if is_disk and frame.f_globals["__name__"].startswith(CALLERS):
                action()

    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)


def with_writer(path):
    with fl.TFRecordWriter(path, classes=NEW[0]) as writer:
        for n in NEW[1]:
            writer.write({"n": n})


def with_tf1(path):
    with tf.python_io.TFRecordWriter(path) as writer:
        for n in NEW[1]:
            writer.write(example(n=[n]))


def lacking(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
