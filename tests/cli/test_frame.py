import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from feedline.cli import app, console


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    printed = subprocess.check_output([sys.executable, "-m", "feedline", "--version"], text=True)
    assert printed == f"feedline {project['version']}\n"


@pytest.mark.parametrize(
    "command", [c.name or c.callback.__name__ for c in app.registered_commands]
)
def test_every_command_has_help(run, command):
    assert command in run("--help").out
    result = run(command, "-h")
    assert result.status == 0
    assert f"Usage: feedline {command}" in result.out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["check", "gone"], "gone: no such file"),
        (["demo", "gone"], "gone: no such file"),
        (["check", "photos", "--labels", "folders"], "--labels takes"),
        (["check", "photos", "--labels", "(oops"], "not a valid regex"),
        (["check", "photos", "--root", "x"], "but not root"),
        (["check", "photos", "--set", "classes"], "NAME=VALUE"),
        (["check", "gbk.txt"], '--set "NAME=VALUE"'),
        (["check", "gbk.txt", "--set", "encoding=klingon"], "klingon"),
        (["check", "gbk.txt", "--set", "skip=two"], "skip"),
        (["preview", "photos", "-o", "sheet.txt"], ".png"),
        (["preview", "photos", "-o", "gbk.txt/sheet.png"], "gbk.txt"),
    ],
)
def test_a_mistake_ends_with_a_message(run, photo, arguments, words):
    photo("photos/cat/1.jpg")
    Path("gbk.txt").write_bytes("狗.jpg 0\n".encode("gbk"))
    result = run(*arguments)
    assert result.status == 2
    assert words in result.err


def test_users_text_stays_text(capsys):
    text = "[bold]:smile: \x1b[2J\r\u202e" + os.fsdecode(b"\xff")
    shown = r"[bold]:smile: \x1b[2J\r\u202e\xff"
    console.say(text)
    console.table(["name"], [[text], ["a\nb"]])
    lines = [line.strip() for line in capsys.readouterr().out.splitlines()]
    assert [lines[0], *lines[-2:]] == [shown, shown, r"a\nb"]


@pytest.mark.parametrize("command", ["inspect p", "check p", "pack p r", "preview p", "bench p"])
def test_a_files_name_cannot_command_the_terminal_or_forge_a_line(run, photo, tmp_path, command):
    photo("p/a/1.jpg"), photo("p/b/1.jpg")
    (tmp_path / "p/a/x\x1b[2J\nForged.jpg").symlink_to("nowhere")
    result = run(*command.split())
    assert "x\\x1b[2J\\nForged" in (shown := result.out + result.err)
    assert "\x1b" not in shown and "\nForged" not in shown
