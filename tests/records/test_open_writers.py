"""What becomes of the records of a writer that is flushed, interrupted or never closed."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import pytest
from records.helpers import example, framed
from records.publishing import NEW, OLD, at_each_call, got, put, tree, with_tf1, with_writer

import feedline as fl
import feedline.tf1 as tf

pytestmark = pytest.mark.usefixtures("quick_sync")


def run_script(folder, code):
    start = "import os, feedline as fl, feedline.tf1 as tf\n"
    command = [sys.executable, "-c", start + code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


LEFT_OPEN = f"""
ours, theirs = fl.TFRecordWriter("a", "gzip", classes=["new"]), tf.io.TFRecordWriter("b")
for n, record in {[(n, example(n=[n])) for n in NEW[1]]}:
    ours.write({{"n": n}})
    theirs.write(record)
os.chdir("/")
"""


def test_a_writer_that_is_never_closed_is_published(tmp_path):
    put(tmp_path / "a", OLD)
    assert run_script(tmp_path, LEFT_OPEN).stderr == ""
    assert got(tmp_path / "a") == NEW and got(tmp_path / "b") == (None, NEW[1])
    fl.TFRecordWriter(tmp_path / "a").write({"n": 5})
    assert got(tmp_path / "a") == (None, [5])


@pytest.mark.parametrize("ending", ["1 / 0", "raise KeyboardInterrupt"])
def test_after_an_exception_its_records_get_a_name_that_is_printed(tmp_path, ending):
    put(tmp_path / "a", OLD)
    inside = "".join(f"    {line}\n" for line in (LEFT_OPEN + ending).splitlines())
    printed = run_script(tmp_path, f"def main():\n{inside}main()").stderr
    assert got(tmp_path) == OLD
    put(tmp_path / "a", OLD, 2)
    ours, theirs = sorted(re.findall(r"records so far are in (.*)", printed))
    assert got(ours) == NEW and got(theirs) == (None, NEW[1])


def test_a_killed_writers_files_go_with_the_next_run(tmp_path):
    run_script(tmp_path, LEFT_OPEN + "os.kill(os.getpid(), 9)")
    assert sorted(os.listdir(tmp_path)) == [".a.partial", ".b.partial"]
    with_writer(tmp_path / "a")
    with_tf1(tmp_path / "b")
    assert sorted(os.listdir(tmp_path)) == [".a.feedline.json", "a", "b"]


def test_a_forgotten_writer_does_not_replace_a_later_ones_file(tmp_path, capsys):
    forgotten = fl.TFRecordWriter(tmp_path / "a")
    forgotten.write({"n": 1})
    with_writer(tmp_path / "a")
    del forgotten
    assert got(tmp_path) == NEW
    assert got(capsys.readouterr().err.split()[-1]) == (None, [1])


def test_a_write_that_was_interrupted_is_not_published(tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    put(tmp_path / "a", OLD)
    writer = fl.TFRecordWriter(tmp_path / "a")
    writer.write({"n": 1})
    with suppress(KeyboardInterrupt), at_each_call(interrupt):
        writer.write({"n": 2})
    with pytest.raises(fl.FeedlineError, match="interrupted") as caught:
        writer.close()
    assert got(tmp_path) == OLD and got(str(caught.value).split()[-1]) == (None, [1])


def test_tf1_records_can_be_read_after_each_flush(tmp_path):
    put(tmp_path / "a", OLD)
    with tf.io.TFRecordWriter(tmp_path / "a") as writer:
        writer.flush()
        for count, n in enumerate(NEW[1]):
            writer.write(example(n=[n]))
            assert got(tmp_path) == ((None, NEW[1][:count]) if count else OLD)
            writer.flush()
    assert tree(tmp_path) == {"a": framed([example(n=[n]) for n in NEW[1]])}


def test_a_tf1_block_may_end_with_its_input_but_not_in_another_error(tmp_path, capsys):
    for n, error in enumerate([tf.errors.OutOfRangeError("no more"), KeyError()]):
        with suppress(type(error)), tf.io.TFRecordWriter(tmp_path / "a") as writer:
            writer.write(example(n=[n]))
            raise error
    assert got(tmp_path) == (None, [0])
    assert got(capsys.readouterr().err.split()[-1]) == (None, [1])
