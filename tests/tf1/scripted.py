"""Runs the programs in scripts/, which import `tensorflow` and print their examples as JSON."""

import contextlib
import io
import json
import runpy
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "scripts"
COMMANDS = [
    "boxes_and_colours.py --side=24",
    "boxes_and_colours.py -side 20 --distort",
    "captions.py",
    "checked_crops.py",
    "picture_pairs.py",
    "preloaded.py",
    "stereo_list.py",
    "word_windows.py",
]


def feedline_run(*arguments):
    command = [sys.executable, "-m", "feedline", "run", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def under_feedline(command):
    name, *arguments = command.split()
    done = feedline_run(FOLDER / name, *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def under_tensorflow(tf, command):
    """In this process, since TensorFlow takes seconds to start."""
    name, *arguments = command.split()
    sys.argv, earlier = [str(FOLDER / name), *arguments], set(tf.flags.FLAGS)
    sys.path.append(str(FOLDER))
    with (
        tf.Graph().as_default(),
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.suppress(SystemExit),
    ):
        runpy.run_path(sys.argv[0], run_name="__main__")
    for flag in set(tf.flags.FLAGS) - earlier:
        delattr(tf.flags.FLAGS, flag)
    return json.loads(output.getvalue())
