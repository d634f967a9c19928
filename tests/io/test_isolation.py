import sys

import isolation
import pytest


def test_a_command_sees_only_loopback():
    if not isolation.available():
        pytest.skip("this machine allows no network namespace")
    code = "import socket; print([name for _, name in socket.if_nameindex()])"
    assert isolation.run([sys.executable, "-c", code]).stdout.strip() == "['lo']"


def test_status_and_output_come_back():
    result = isolation.run(["sh", "-c", "echo out; echo err >&2; exit 3"])
    assert (result.returncode, result.stdout) == (3, "out\nerr\n")


def test_a_command_that_runs_too_long_is_stopped():
    result = isolation.run(["sleep", "30"], timeout=0.1)
    assert result.returncode != 0
    assert "Stopped after" in result.stdout
