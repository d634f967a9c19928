"""Runs services, and the tests that use them, where nothing but loopback can be reached.

Where the machine allows, a command gets a network namespace with only loopback, and a process
namespace, so that whatever it started ends with it. Elsewhere it runs as it is, so every service
must still be told to bind to 127.0.0.1 and to leave its telemetry off.
"""

import contextlib
import functools
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

_INSIDE = "FEEDLINE_ISOLATED"
_NO_CALLS_OUT = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RES_OPTIONS": "attempts:0",  # The C library asks no name server.
    "GRPC_DNS_RESOLVER": "native",
}
# The shell stays as the namespace's first process, which reaps orphans.
_UNSHARE = [
    *("unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"),
    *("sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"),
]


@functools.cache
def available():
    """Whether this machine lets us make the namespaces."""
    try:
        return subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0
    except OSError:
        return False


def inside():
    """Whether `run` started this process, or one above it."""
    return _INSIDE in os.environ


def run(command, env=None, timeout=240, cwd=None):
    """Runs a command in isolation. The result has `returncode`, and both outputs in `stdout`."""
    prefix = _UNSHARE if not inside() and available() else []
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment |= _NO_CALLS_OUT | {_INSIDE: "1"} | (env or {})
    # A file, since a process left behind would keep a pipe open.
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        process = subprocess.Popen(
            [*prefix, *map(str, command)],
            env=environment,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            process.wait(timeout)
        except subprocess.TimeoutExpired:
            print(f"\nStopped after {timeout} seconds.", file=output, flush=True)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, output.read())


def run_tests(path, env=None, timeout=240):
    """Runs a file of tests in isolation, and fails unless all of them pass.

    Name the file so that pytest does not collect it by itself, such as `inside_ray.py`.
    """
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-m", "", path]
    result = run(command, env, timeout, cwd=ROOT)
    if result.returncode:
        pytest.fail(result.stdout, pytrace=False)


def free_ports(count):
    """Different loopback ports that were free a moment ago."""
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]
