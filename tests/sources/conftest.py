import pytest

import feedline as fl


@pytest.fixture
def touch(tmp_path):
    """Makes empty files below `tmp_path`, and returns that."""

    def make(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return make


@pytest.fixture
def load(tmp_path):
    def load(content, **arguments):
        (tmp_path / "list.txt").write_bytes(content.encode() if type(content) is str else content)
        return fl.image_list(tmp_path / "list.txt", **arguments)

    return load


@pytest.fixture
def rows(load, tmp_path):
    def rows(content, **arguments):
        return [
            tuple(
                s[f].removeprefix(f"{tmp_path}/") if isinstance(s[f], str) else s[f]
                for f in ("image", "mask", "label")
                if f in s
            )
            for s in load(content, **arguments)
        ]

    return rows
