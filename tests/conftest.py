import errno
import os
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A background job starts with Ctrl-C ignored, which the tests' child processes would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """Real photos and other people's files, which are kept beside the checkout."""
    if not DATA.is_dir():
        if os.environ.get("FEEDLINE_REQUIRE_DATA"):
            pytest.fail(f"{DATA} is missing")
        pytest.skip("no real data beside the checkout")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEEDLINE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on the tests' names, and a file's bytes may hold the time of day."""
    return argname if isinstance(val, bytes) else None


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """macOS takes only UTF-8 as a file's name, so a test that makes another is skipped there."""
    try:
        return (yield)
    except OSError as error:
        if sys.platform == "darwin" and error.errno == errno.EILSEQ:
            pytest.skip("this file system takes only UTF-8 names")
        raise


@pytest.fixture
def quick_sync(monkeypatch):
    monkeypatch.setattr(os, "fsync", os.fstat)  # Still a call, but one that does not wait.
