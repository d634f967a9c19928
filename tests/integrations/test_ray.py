import tempfile
from pathlib import Path

import isolation
import pytest


@pytest.mark.large
def test_on_a_cluster_of_two_nodes():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # Short, as it will hold Unix sockets.
        # Even with usage statistics off, Ray's head asks three clouds' metadata servers where it
        # runs, unless it finds this file.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        variables = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On Linux too, this means loopback only.
        }
        isolation.run_tests(isolation.ROOT / "tests" / "integrations" / "inside_ray.py", variables)
