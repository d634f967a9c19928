import os
import shutil
import sys
from pathlib import Path

import isolation
import pytest


@pytest.mark.large
@pytest.mark.parametrize("name", ["jax", "torch"])
def test_two_processes_get_their_parts_of_each_global_batch(name):
    if not isolation.available():
        pytest.skip("PyTorch's store listens on every interface, so it needs a network namespace")
    program = Path(__file__).with_name("inside_ranks.py")
    variables = {"GLOO_SOCKET_IFNAME": "lo", "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    result = isolation.run(
        [sys.executable, program, name, *isolation.free_ports(1)], variables, 250
    )
    assert result.returncode == 0, result.stdout


@pytest.mark.large
def test_partitions_under_torchrun_from_s3():
    if not isolation.available():
        pytest.skip("torchrun's store listens on every interface, so it needs a network namespace")
    if not shutil.which("weed"):
        stop = pytest.fail if os.environ.get("FEEDLINE_REQUIRE_DATA") else pytest.skip
        stop("this needs SeaweedFS (`weed`) on the path")
    isolation.run_tests(Path(__file__).with_name("inside_partitions.py"))
