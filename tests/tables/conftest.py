import pytest

import feedline as fl


@pytest.fixture
def table(tmp_path):
    def table(text, *arguments, pack=bytes, **options):
        (tmp_path / "t.csv").write_bytes(pack(text if isinstance(text, bytes) else text.encode()))
        return fl.csv(tmp_path / "t.csv", *arguments, **options)

    return table
