"""The `feedline` command. Each subcommand is a plain function in a file of its own."""

import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from feedline import __version__
from feedline.cli import bench, check, console, demo, inspect, pack, preview, run, unpack
from feedline.errors import FeedlineError

FAILED = 2
"""The exit status of a command that could not do its job. 1 is for findings, as with `diff`."""

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        console.say(f"feedline {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Look at, check, time and convert training data. Start with `feedline demo`."""


# Commands, in the order of the help page: `app.command()(module.function)`.
app.command()(demo.demo)
app.command()(preview.preview)
app.command()(inspect.inspect)
app.command()(check.check)
app.command()(bench.bench)
app.command()(pack.pack)
app.command()(unpack.unpack)
app.command(context_settings=run.SETTINGS)(run.run)


def _show_warning(message: Warning | str, *_: Any) -> None:
    console.note(console.plain(f"Warning: {message}"), "yellow")


def main(args: Sequence[str] | None = None) -> None:
    """Runs a command, and ends with `SystemExit`. Only a bug shows a traceback."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning  # type: ignore[assignment]
            app(args, prog_name="feedline")
    except (FeedlineError, OSError) as error:
        file, cause = getattr(error, "filename", None), getattr(error, "strerror", None)
        problem = f"{file}: {cause}" if file and cause else error
        console.note(console.plain(f"Error: {problem}"), "red")
        for remark in getattr(error, "__notes__", ()):
            console.note(console.plain(remark))
        sys.exit(FAILED)
