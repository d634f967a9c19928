"""The cases, real images, the programs and the scripts against TensorFlow itself.

It starts once, in a process of its own, because `disable_v2_behavior` cannot be undone.
"""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from tf1 import behaviour, programs, scripted

pytestmark = pytest.mark.large

DATA = behaviour.HERE.parents[2] / "shared" / "data"


def _decodings(pattern, decoder, *options):
    paths = [str(path) for path in sorted(DATA.glob(pattern))]
    return [f"image({decoder!r}, {path!r}, {option})" for path in paths for option in options]


REAL_IMAGES = [
    *_decodings("pets/cat.1?.jpg", "decode_jpeg", "", "channels=1", "ratio=4"),
    *_decodings("imagenet/n01*", "decode_jpeg", "channels=3"),
    *_decodings("images/jpeg/*", "decode_jpeg", "", "channels=3, dct_method='INTEGER_ACCURATE'"),
    *_decodings("images/misnamed/*.JPEG", "decode_jpeg", "channels=3"),
    *_decodings("images/exif-orientation/*", "decode_jpeg", ""),
    *_decodings("images/pngsuite/*.png", "decode_png", "", "channels=3"),
    *_decodings("images/pngsuite/*[23][cp]??.png", "decode_png", "channels=4"),
    *_decodings("images/pngsuite/*[48].png", "decode_png", "channels=1"),
    *_decodings("images/gif/*", "decode_jpeg", ""),
    *_decodings("images/bmpsuite-good/*", "decode_bmp", ""),
]


@pytest.fixture(scope="module")
def tensorflow(sample_folder, tmp_path_factory):
    """TensorFlow's answers, by case or by the name of the program."""
    job = tmp_path_factory.mktemp("tensorflow") / "job"
    job.write_text(json.dumps(behaviour.cases() + REAL_IMAGES))
    command = [sys.executable, behaviour.__file__, "answer", job]
    done = subprocess.run(command, cwd=sample_folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr[-3000:]
    return pickle.loads(job.read_bytes())


@pytest.mark.parametrize("case", behaviour.cases())
def test_case_gives_what_tensorflow_gives(tf, tensorflow, case):
    ours = behaviour.outcome(tf, case)
    assert behaviour.agrees(case, ours, tensorflow[case]), f"{ours} is not {tensorflow[case]}"


def test_real_images_that_tensorflow_reads_have_its_pixels(tf, tensorflow, data):
    readable = [case for case in REAL_IMAGES if not tensorflow[case].endswith("Error")]
    assert len(readable) > 400
    assert [case for case in readable if behaviour.outcome(tf, case) != tensorflow[case]] == []


@pytest.mark.parametrize("old", [False, True], ids=["modern", "before-1.0"])
@pytest.mark.parametrize("program", programs.ALL)
def test_program_gives_tensorflows_examples(tf, tensorflow, program, old):
    for ours, theirs in zip(program(tf, old), tensorflow[program.__name__], strict=True):
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("command", scripted.COMMANDS)
def test_script_prints_what_it_does_under_tensorflow(tf, tensorflow, command):
    assert behaviour.close(scripted.under_feedline(command), tensorflow[command], 1e-5)
