import pytest


@pytest.fixture
def touch(tmp_path):
    """Makes empty files below `tmp_path`, and returns that."""

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return make
