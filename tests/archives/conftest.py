import pytest


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def quick_files(monkeypatch):
    """For thousands of files that are each written once: no wait for the clock, and no cache."""
    monkeypatch.setattr("feedline.io.pinned._CLOCK_TICK_NS", 0)
    monkeypatch.setattr("feedline.io.offsets._store", lambda *_: None)
