"""Secrets and control codes in what is shown."""

import pickle
import traceback
import unicodedata

import fsspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
import feedline.tf1 as tf
from feedline.errors import DataError, MissingError, warn
from feedline.names import name_of, printable

NAMES = {
    "https://h/a.jpg?X-Amz-Algorithm=A&X-Amz-Date=2&X-Amz-Expires=9&X-Amz-Signature=SECRET": "",
    "https://h/a.jpg?AWSAccessKeyId=SECRET&Signature=SECRET%2B&Expires=1700000000": "",
    "https://h/a.jpg?X-Goog-Credential=SECRET&X-Goog-Date=2&X-Goog-Signature=SECRET": "",
    "https://h/a.jpg?sp=r&st=2024-01-01T00:00Z&se=2025-01-01&spr=https&sv=2&sr=b&sig=SECRET": "",
    "https://h/a.jpg?Policy=SECRET&Signature=SECRET&Key-Pair-Id=SECRET": "",
    "https://h/a.jpg?alt=media&token=SECRET": "?alt=media",
    "https://h/a.jpg?id=abc&api_key=SECRET&exp=1700000000": "?id=abc",
    "https://h/a.jpg?exp=3&page=12": "?exp=3&page=12",
    "https://h/a.jpg#access_token=SECRET": "",
    "https://me:SECRET@h/a.jpg": "",
    "https://me@work:SEC@RET@h/a.jpg": "",
    "https://me:SECRET/SECRET@h/a.jpg": "",
    "https://SECRET@h/a.jpg": "",
}


@pytest.mark.parametrize(("url", "query"), NAMES.items())
def test_a_url_has_one_name_alone_and_in_a_sentence(url, query):
    name = f"https://h/a.jpg{query}"
    assert name_of(url) == name_of(name) == name
    for sentence in ("{}", "{}:12: a fault.", 'csv("{}" and 2 more)', "Is {} cut? See {}."):
        assert printable(sentence.replace("{}", url)) == sentence.replace("{}", name)


@pytest.mark.parametrize(
    "path",
    [
        "photos/who?token=1@2.jpg",
        "https://h:8080/icon@2x.png",
        "https://[::1]:80/icon@2x.png",
        "s3://bucket/part-?.csv",
        "abfs://container@account.dfs.core.windows.net/a.csv",
        "hf://datasets/me/set@main/a.csv",
    ],
)
def test_what_holds_no_secret_is_its_own_name(path):
    assert name_of(path) == printable(path) == path


@pytest.mark.parametrize("form", ["http://h/get?k={}", "http://h/get?{}", "s3://b/a b?k={}"])
def test_an_unknown_value_is_hidden_but_still_tells_files_apart(form):
    one, other = (name_of(form.format(value)) for value in ("SECRET1", "SECRET2"))
    assert one != other and "SECRET" not in one
    assert name_of(one) == printable(form.format("SECRET1")) == one


@given(st.text(st.characters(max_codepoint=0xE000)))
def test_any_text_is_shown_as_one_line_without_control_codes(text):
    shown = printable(text)
    assert not {unicodedata.category(sign) for sign in shown} & {"Cc", "Cs", "Zl", "Zp"}
    assert printable(shown) == shown


def test_errors_notes_and_warnings_are_safe_to_show():
    url = "https://me:SECRET@h/a\x1b[2J\n.jpg?sig=SECRET"
    errors = [DataError(f"{url}: bad"), MissingError(2, "gone", url), fl.SampleError(url, url)]
    for error in errors:
        error.add_note(f"At {url}.")
        for each in (error, pickle.loads(pickle.dumps(error))):
            lines = traceback.format_exception_only(each)
            assert "".join(lines).count("\n") == 2 and "SECRET" not in repr(each)
            assert all("https://h/a\\x1b[2J\\n.jpg" in x and "SECRET" not in x for x in lines)
    with pytest.warns(fl.FeedlineWarning, match=r"^https://h/a\\x1b\[2J\\n\.jpg is slow$"):
        warn(f"{url} is slow")


def test_a_key_keeps_the_files_real_name(tmp_path):
    (path := tmp_path / "a\x1b[2J\n.jpg").symlink_to("nowhere")
    with pytest.raises(fl.SampleError, match=r"a\\x1b\[2J\\n\.jpg: No such file") as caught:
        fl.files(tmp_path)[0]
    assert caught.value.key == str(path)
    assert "\x1b" not in repr(fl.files(tmp_path)) + fl.files(tmp_path).explain()


def signed_datasets(folder, day, names="abc"):
    urls = [f"memory://b/{name}.jpg?X-Amz-Date={day}&X-Amz-Signature=a/{day}" for name in names]
    (folder / "list.txt").write_text("".join(f"{url} {n}\n" for n, url in enumerate(urls)))
    listed = fl.image_list(folder / "list.txt")
    assert [sample["image"] for sample in listed.map(dict)] == urls
    assert [sample["key"] for sample in listed.map(dict)] == [f"memory://b/{n}.jpg" for n in names]
    return [listed, fl.from_arrays(image=urls), listed.select([2, 0]).concat(listed)]


def loader_of(dataset):
    return dataset.map(fl.Decode()).batch(1).loader()


def test_a_list_that_is_signed_again_resumes_and_another_list_does_not(tmp_path):
    days = [signed_datasets(tmp_path, *x) for x in [("monday",), ("friday",), ("monday", "abd")]]
    for first, again, other in zip(*days, strict=True):
        state = loader_of(first).state_dict()
        assert type(state["data"]) is str and state == loader_of(again).state_dict()
        loader_of(again).load_state_dict(state)
        with pytest.raises(fl.FeedlineError, match="other data"):
            loader_of(other).load_state_dict(state)


def test_a_state_that_release_0_1_saved_on_signed_urls_loads(tmp_path):
    saved = [
        "5f7499ad796b00130c5a94857a5f91ca",
        "6916bd1ee7af01c2aee794f37480f4bc",
        "e2c5bbd929697eaf3fcd7ac3794ca6ea",
    ]
    rest = {"order": "e3b0c44298fc1c149afbf4c8996fb924", "seed": 0, "global_batch": 1}
    for dataset, data in zip(signed_datasets(tmp_path, "monday"), saved, strict=True):
        loader = loader_of(pickle.loads(pickle.dumps(dataset)))
        loader.load_state_dict({"version": 1, "data": data, **rest, "epoch": 4, "step": 1})
        assert loader.state_dict()["epoch"] == 4


@pytest.mark.parametrize(("reader", "line"), [("WholeFileReader", b""), ("TextLineReader", b":1")])
def test_the_keys_of_tf1_hold_no_secrets(reader, line):
    fsspec.filesystem("memory").pipe("/names/a?sig=SECRET", b"text")
    with tf.Graph().as_default(), tf.Session() as session:
        queue = tf.FIFOQueue(1, tf.string)
        session.run(queue.enqueue("memory://names/a?sig=SECRET"))
        key, value = session.run(getattr(tf, reader)().read(queue))
    assert (key, value) == (b"memory://names/a" + line, b"text")
