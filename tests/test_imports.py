"""Every dependency but NumPy loads on first use."""

import subprocess
import sys

import pytest

PROBE = """
import sys, numpy
before = set(sys.modules)
import feedline as fl
{}
loaded = [sys.modules[name] for name in set(sys.modules) - before]
names = {{module.__name__.partition(".")[0] for module in loaded if getattr(module, "__file__", 0)}}
print(*(name for name in names - sys.stdlib_module_names if not name.startswith("_sysconfig")))
"""


PROGRAMS = [
    "",
    "fl.Dataset, fl.Decode, fl.RandAugment, fl.image_folder",
    "list(fl.from_arrays(x=numpy.arange(8)).shuffle().batch(4))",
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_only_numpy_is_loaded_until_more_is_needed(program):
    printed = subprocess.check_output([sys.executable, "-c", PROBE.format(program)], text=True)
    assert set(printed.split()) - {"numpy"} == {"feedline"}
