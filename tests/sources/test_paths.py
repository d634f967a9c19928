import glob
import os

import fsspec
import pytest

from feedline.errors import MissingError, UsageError
from feedline.io.paths import expand

JUNK = [
    ".DS_Store",
    "._a.bin",
    "Thumbs.db",
    "desktop.ini",
    "_SUCCESS",
    ".a.bin.feedline.json",
    ".ipynb_checkpoints/a.bin",
    "__MACOSX/a.bin",
]


def below(root, paths):
    return [os.path.relpath(path, root) for path in expand(paths)]


def test_a_folder_is_searched_recursively_and_sorted(touch):
    root = touch("b.bin", "a/z.bin", "a/deep/y.bin", *JUNK)
    assert below(root, root) == ["a/deep/y.bin", "a/z.bin", "b.bin"]


@pytest.mark.parametrize("pattern", ["*.bin", "*/*.bin", "**/*.bin", "?/[xy].*", "a/**/y.bin"])
def test_globs_match_as_the_standard_library_does(touch, pattern):
    root = touch("b.bin", "c.txt", "a/y.bin", "a/z.bin", "a/deep/y.bin", ".hidden.bin")
    assert expand(root / pattern) == sorted(glob.glob(str(root / pattern), recursive=True))


def test_junk_counts_only_when_it_is_named(touch):
    root = touch("a.bin", *JUNK)
    assert below(root, root / "*") == below(root, root / "**") == ["a.bin"]
    assert below(root, root / "._a.bin") == ["._a.bin"]


def test_a_list_keeps_its_order_and_a_set_is_sorted(touch):
    root = touch("a", "b", "c1", "c2")
    assert below(root, [root / "c*", str(root / "b"), root / "a"]) == ["c1", "c2", "b", "a"]
    assert below(root, {root / "b", root / "c1", root / "a"}) == ["a", "b", "c1"]


def test_a_name_that_exists_is_not_a_glob(touch):
    root = touch("set[1]/a[2].bin", "set[1]/a2.bin", "set1/a2.bin")
    assert below(root, root / "set[1]/a[2].bin") == ["set[1]/a[2].bin"]
    assert below(root, root / "set[1]/*.bin") == ["set[1]/a2.bin", "set[1]/a[2].bin"]


def test_home_and_relative_paths(touch, monkeypatch):
    root = touch("data/a.bin")
    monkeypatch.setenv("HOME", str(root))
    monkeypatch.chdir(root)
    assert expand("~/data") == [str(root / "data/a.bin")]
    assert expand("**/*.bin") == expand("data/") == ["data/a.bin"]


def test_links_are_followed_and_loops_end(touch):
    root = touch("data/a/x.bin", "elsewhere/y.bin") / "data"
    (root / "b").symlink_to("../elsewhere")
    (root / "a/top").symlink_to(root)
    (root / "a/above").symlink_to(root.parent)
    (root.parent / "elsewhere/back").symlink_to(root / "a/..")
    assert below(root, root) == below(root, root / "**/*.bin") == ["a/x.bin", "b/y.bin"]


@pytest.mark.parametrize(
    ("name", "words"),
    [("gone", "no such file"), ("*.gone", "no file matches"), ("empty", "holds no files")],
)
def test_no_match_is_an_error(touch, name, words):
    root = touch("a.bin", "empty/.keep")
    with pytest.raises(MissingError, match=words) as caught:
        expand([root / "a.bin", root / name])
    assert name in str(caught.value)


def test_what_is_no_path_is_refused():
    with pytest.raises(MissingError, match="empty"):
        expand([])
    with pytest.raises(MissingError):
        expand("")
    with pytest.raises(UsageError, match="None"):
        expand(None)


def test_urls(tmp_path):
    top = f"memory://{tmp_path.name}"
    for name in ["b.bin", "a/z.bin", "c.txt", "x[1].txt", *JUNK]:
        fsspec.filesystem("memory").pipe(f"{top}/{name}", b"x")
    assert expand(top) == [f"{top}/{n}" for n in ["a/z.bin", "b.bin", "c.txt", "x[1].txt"]]
    assert expand(f"{top}/*.bin") == expand(f"{top}/b.bin") == [f"{top}/b.bin"]
    assert expand(f"{top}/**/*.bin") == [f"{top}/a/z.bin", f"{top}/b.bin"]
    assert expand(f"{top}/x[1].txt") == [f"{top}/x[1].txt"]
    with pytest.raises(MissingError):
        expand(f"{top}/gone.bin")
