import pytest
from tf1 import samples

import feedline.tf1


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tf1")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        samples.write_all()
    return folder


@pytest.fixture
def tf(sample_folder, monkeypatch):
    """`feedline.tf1` with a new graph, in the folder of samples."""
    monkeypatch.chdir(sample_folder)
    feedline.tf1.reset_default_graph()
    return feedline.tf1
