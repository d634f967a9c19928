"""Every case against the answer that TensorFlow gave when it was recorded."""

import json

import pytest
from tf1 import behaviour

RECORDED = json.loads((behaviour.HERE / "recorded.json").read_text())


# JPEG samples are left to the live comparison, since their bytes depend on Pillow's encoder.
@pytest.mark.parametrize("case", [case for case in behaviour.cases() if '.jpg"' not in case])
def test_case_gives_what_tensorflow_gave(tf, case):
    ours = behaviour.outcome(tf, case)
    assert behaviour.agrees(case, ours, RECORDED[case]), f"{ours} is not {RECORDED[case]}"


def test_no_case_is_a_slip_of_the_pen():
    assert list(RECORDED) == behaviour.cases()
    slips = ("SyntaxError", "NameError", "AttributeError", "ModuleNotFoundError")
    assert [case for case, answer in RECORDED.items() if any(s in str(answer) for s in slips)] == []
