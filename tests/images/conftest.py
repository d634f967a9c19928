import pytest

from feedline._native import images as native
from feedline.images.pixels import use_instruction_set


@pytest.fixture(params=native.instruction_sets())
def isa(request):
    """Runs the test on each instruction set that this machine has."""
    before = native.instruction_set()
    use_instruction_set(request.param)
    yield request.param
    use_instruction_set(before)
