"""What every command prints with.

Strings are never read as markup here. `say`, `note` and `table` escape control codes, but the first
two keep line ends, so pass anything that holds users' text through `plain`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from feedline.names import printable
from feedline.run.progress import display

_SHOWN_ERRORS = 5

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def plain(value: object) -> str:
    """One line that a terminal shows as it is: control codes and stray bytes become escapes."""
    text = printable(str(value))
    return text.encode(out.encoding, "backslashreplace").decode(out.encoding)


def say(message: object = "", style: str = "", console: Console = out) -> None:
    """Prints a result. Long lines are left to the terminal, so that paths can be copied whole."""
    lines = map(plain, str(message).split("\n"))
    console.print(Text("\n".join(lines), style), soft_wrap=True)


def note(message: object, style: str = "dim") -> None:
    """Prints a remark on standard error, out of the way of pipes."""
    say(message, style, err)


def report_skipped(errors: Sequence[object], shown: int | None = _SHOWN_ERRORS) -> None:
    for error in errors[:shown]:
        note(plain(f"Skipped {error}"), "yellow")
    if shown is not None and len(errors) > shown:
        note(f"... and {len(errors) - shown:,} more: see `feedline check`.", "yellow")


def literal(text: str) -> str:
    """Python source for a string, in double quotes where that needs no further escapes."""
    source = repr(text)
    return source if '"' in source else f'"{source[1:-1]}"'


def count(number: int, one: str, many: str = "") -> str:
    """Such as `1 sample` or `1,200 samples`."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]], right: Sequence[str] = ()) -> None:
    """Prints a table. The columns named in `right` are aligned that way."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for header in headers:
        justify: Any = "right" if header in right else "left"
        grid.add_column(Text(plain(header)), justify=justify, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    out.print(grid)


def progress() -> Progress:
    """A progress display on standard error, silent unless that is a terminal.

    Example:
        >>> with progress() as bar:
        ...     task = bar.add_task("Reading", total=len(dataset))
        ...     bar.advance(task, 64)
    """
    # Older versions of Rich end even a disabled display with an empty line.
    console = err if err.is_terminal else Console(quiet=True)
    return display(console=console, transient=True, disable=not err.is_terminal)
