"""What `unpack` leaves in its folder when it is killed or refused."""

import io
import os
import shutil

import pytest
from PIL import Image
from records.publishing import at_each_call, lacking, tree

import feedline as fl
from feedline.cli.unpack import unpack

pytestmark = pytest.mark.usefixtures("quick_sync")


@pytest.fixture
def pictures(tmp_path):
    """Records of three pictures, and the folder that they unpack into."""
    Image.new("L", (2, 2)).save(content := io.BytesIO(), "PNG")
    samples = [{"image": content.getvalue(), "label": n % 2} for n in range(3)]
    fl.write_tfrecords(samples, tmp_path / "pictures")
    files = dict.fromkeys(["0/000000.png", "1/000001.png", "0/000002.png"], content.getvalue())
    return str(tmp_path / "pictures"), files | {"0": False, "1": False}


@pytest.mark.parametrize("exists", [False, True])
def test_a_killed_unpack_leaves_whole_files_and_a_new_folder_whole(tmp_path, pictures, exists):
    (source, files), states, folder = pictures, [], tmp_path / "live"
    (folder / "back" if exists else folder).mkdir(parents=True)

    def kill():
        if (state := tree(folder)) not in states:
            shutil.copytree(folder, tmp_path / str(len(states)))
            states.append(state)

    with at_each_call(kill):
        unpack(source, folder / "back")
    assert len(states) > 10
    for copy in (tmp_path / str(number) for number in range(len(states))):
        left = {name: data for name, data in tree(copy / "back").items() if name[0] != "."}
        assert left.items() <= files.items() if exists else left in ({}, files)
        unpack(source, copy / "back", force=bool(left))
        assert tree(copy / "back") == files and os.listdir(copy) == ["back"]


def test_unpack_works_where_folders_cannot_be_renamed(tmp_path, pictures, monkeypatch):
    replace = os.replace
    monkeypatch.setattr(
        os, "replace", lambda a, b: (lacking if os.path.isdir(a) else replace)(a, b)
    )
    unpack(pictures[0], tmp_path / "back")
    assert tree(tmp_path / "back") == pictures[1]


def test_unpack_does_not_write_through_a_link(tmp_path, pictures):
    (tmp_path / "back/1").mkdir(parents=True)
    (tmp_path / "back/1/000001.png").symlink_to(pictures[0])
    before = tree(tmp_path)
    with pytest.raises(fl.FeedlineError, match="is a link"):
        unpack(pictures[0], tmp_path / "back", force=True)
    assert tree(tmp_path) == before
