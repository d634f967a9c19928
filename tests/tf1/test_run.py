"""`feedline run`, and the flags of the scripts that it runs."""

import json

import pytest
from tf1 import behaviour, scripted

RECORDED = json.loads((behaviour.HERE / "recorded_scripts.json").read_text())


@pytest.fixture
def run(tmp_path):
    def run(text, *arguments):
        (script := tmp_path / "script.py").write_text(text)
        return scripted.feedline_run(script, *arguments)

    return run


@pytest.mark.parametrize("command", scripted.COMMANDS)
def test_script_prints_what_it_did_under_tensorflow(tf, command):
    # The photos' bytes depend on Pillow's encoder, so only the live comparison is exact.
    assert len(RECORDED[command]) >= 12
    assert behaviour.close(scripted.under_feedline(command), RECORDED[command], 2e-3)


def test_every_form_of_import_gives_feedline(run):
    done = run("""
import tensorflow
import tensorflow.compat.v1 as v1
import tensorflow.contrib.slim as slim
import tensorflow.python.platform
from tensorflow import gfile as short
from tensorflow.compat.v1.train import batch
from tensorflow.contrib import slim as also
from tensorflow.core.example import example_pb2
from tensorflow.python.framework import dtypes, ops
from tensorflow.python.ops import data_flow_ops, variables
from tensorflow.python.ops.control_flow_ops import cond
from tensorflow.python.platform import app, flags, gfile, tf_logging
import feedline.tf1 as tf
from feedline.tf1.python.platform import gfile as ported

assert tensorflow is v1 is tf and slim is also is tf.contrib.slim and gfile is short is ported
assert (batch, cond, ops.Tensor, dtypes.int32) == (tf.train.batch, tf.cond, tf.Tensor, tf.int32)
assert (data_flow_ops.FIFOQueue, variables.Variable) == (tf.FIFOQueue, tf.Variable)
assert example_pb2.Example is tf.train.Example and flags.FLAGS is app.flags.FLAGS
""")
    assert (done.returncode, done.stderr) == (0, "")


def test_script_is_run_as_python_would_run_it(run, tmp_path):
    (tmp_path / "neighbour.py").write_text("STATUS = 7")
    text = "import sys, neighbour; print(__name__, sys.argv[1:]); sys.exit(neighbour.STATUS)"
    done = run(text, "--help", "-x", "--", "a b")
    assert (done.returncode, done.stdout) == (7, "__main__ ['--help', '-x', '--', 'a b']\n")


def test_other_processes_are_left_alone(run):
    done = run("""
import subprocess, sys, tensorflow
check = "import sys, feedline.tf1; print('tensorflow' in sys.modules)"
subprocess.run([sys.executable, "-c", check])
""")
    assert done.stdout == "False\n"


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("open('nothing')", "FileNotFoundError"),
        ("import tensorflow.keras.layers", "has no `tf.keras`"),
        ("from tensorflow import layers", "layers and models are out of scope"),
        ("import tensorflow as tf; tf.train.AdamOptimizer", "optimisers are out of scope"),
    ],
)
def test_error_shows_the_scripts_own_traceback(run, line, ending):
    done = run(line)
    lines = done.stderr.splitlines()
    assert done.returncode == 1 and "script.py" in lines[1] and ending in lines[-1]


def test_missing_script_is_named():
    done = scripted.feedline_run("nothing.py")
    assert (done.returncode, done.stderr.strip()) == (2, "Error: nothing.py: no such file.")


FLAGS = """
import tensorflow as tf
flags = tf.app.flags
flags.DEFINE_integer("size", 1, "100% of a batch", lower_bound=1)
flags.DEFINE_boolean(flag_name="flip", default_value=True, docstring="")
flags.DEFINE_integer("limit", float("inf"), "")
flags.DEFINE_list("parts", ["a"], "")
first = flags.FLAGS.size
flags.DEFINE_string("late", None, "")
flags.FLAGS.own = 3
def main(argv):
    F = flags.FLAGS
    print(first, F.flip, F.limit, F.parts, late, F.own, argv[1:])
late = flags.FLAGS.late
tf.app.run()
"""


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ("", "1 True inf ['a'] None 3 []"),
        ("-size=5 --flip=0 --parts=x,y --late z", "5 False inf ['x', 'y'] z 3 []"),
        ("rest -noflip --size 2 --other=1", "2 False inf ['a'] None 3 ['rest', '--other=1']"),
    ],
)
def test_flags_take_abseils_forms(run, arguments, printed):
    assert run(FLAGS, *arguments.split()).stdout == printed + "\n"


def test_flags_are_listed_and_checked(run):
    assert "100% of a batch" in run(FLAGS, "--help").stdout
    done = run(FLAGS, "--size=0")
    assert done.returncode == 1 and "--size=0" in done.stderr
