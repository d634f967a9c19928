"""`feedline inspect`."""

import json
import re
from collections.abc import Sequence
from typing import Annotated, Any

import typer

import feedline as fl
from feedline.cli import archives, console, contents
from feedline.cli import source as sources
from feedline.cli.check import print_balance
from feedline.names import name_of, without_secrets

_SHOWN_CLASSES = 15
_SAMPLE_NAMES = {"tfrecords": "record", "webdataset": "sample", "parquet": "row"}


def inspect(
    source: sources.Source,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    labels: sources.Labels = "auto",
    root: sources.Root = None,
    settings: sources.Settings = None,
) -> None:
    """Show counts, features, class balance and the Python line that loads a source.

    It reads every record but decodes no image: `feedline check` does that. The exit status is 1 if
    a record is damaged or a listed file is missing.
    """
    call = sources.find_call(source, labels, root, settings)._replace(only_looks=True)
    examine = contents.of_records if call.function is fl.tfrecords else contents.of_images
    if archives.files_of(call.function, call.path):
        examine = contents.of_archives
    with console.progress() as bar:
        report, arguments = examine(call, bar)
    line = _python_line(call._replace(arguments=call.arguments | arguments))
    report["python"] = without_secrets(line)
    if as_json:
        print(json.dumps({"version": 1, "source": name_of(source), **report}, indent=2))
    else:
        _print(report)
    if report["errors"]:
        raise typer.Exit(1)


def _python_line(call: sources.Call) -> str:
    if call.function is fl.from_arrays:
        return f"fl.from_arrays(image=sorted(glob.glob({console.literal(call.path)})))"
    words = [console.literal(call.path)]
    for name, value in call.arguments.items():
        if (name, value) != ("labels", "folder"):
            words.append(f"{name}={_spell(value)}")
    return f"fl.{call.function.__name__}({', '.join(words)})"


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spell(k)}: {_spell(v)}" for k, v in value.items()) + "}"
    if isinstance(value, re.Pattern):
        return f"re.compile({_spell(value.pattern)})"
    if isinstance(value, fl.Feature):
        return f"fl.{value!r}"
    return console.literal(value) if isinstance(value, str) else repr(value)


def _print(report: dict[str, Any]) -> None:
    what = _SAMPLE_NAMES.get(report["kind"], "image")
    facts = [
        f"{console.count(report['samples'], what)} in {console.count(report['files'], 'file')}"
    ]
    facts += [f"{report['bytes'] / 1e6:,.1f} MB"] if report["bytes"] is not None else []
    facts += [name.upper() for name in report["compression"]]
    console.say(", ".join(facts), "bold")
    if report["features"]:
        rows = [
            (
                name,
                feature["stored"],
                f"{feature['dtype']} {tuple(feature['shape'])}" if feature["dtype"] else "",
                f"{feature['samples']:,}",
                " x ".join(filter(None, map(_span, (feature["steps"], feature["values"])))),
                _span(feature["bytes"]),
            )
            for name, feature in report["features"].items()
        ]
        headers = ("Feature", "Stored as", "Read as", "Samples", "Values", "Bytes")
        console.say()
        console.table(headers, rows, right=headers[3:])
    console.say()
    if report["classes"]:
        print_balance(report["classes"], _SHOWN_CLASSES)
    for note in report["notes"]:
        console.say(console.plain(note), "yellow")
    console.report_skipped([f"{error['key']}: {error['reason']}" for error in report["errors"]])
    console.say(console.plain(report["python"]))


def _span(span: Sequence[int] | None) -> str:
    return " to ".join(f"{number:,}" for number in dict.fromkeys(span or ()))
