"""`feedline run`."""

import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer

from feedline.errors import MissingError

SETTINGS = {"allow_interspersed_args": False}
"""Whatever follows the script's name is the script's, `--help` included."""


def run(
    script: Annotated[Path, typer.Argument(metavar="SCRIPT", help="A Python file.")],
    args: Annotated[
        list[str] | None, typer.Argument(metavar="[ARGS]...", help="The script's own arguments.")
    ] = None,
) -> None:
    """Run a TensorFlow 1 input program, with `import tensorflow` giving feedline.tf1.

    Only this process is affected. The exit status is the script's.
    """
    from feedline.tf1.modules import redirect

    if not script.is_file():
        raise MissingError(f"{script}: no such file.")
    redirect.install()
    sys.argv = [str(script), *(args or ())]
    sys.path.insert(0, os.path.dirname(os.path.realpath(script)))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except Exception as error:
        # The script's errors are shown as Python shows them, from its own first frame.
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != str(script):
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        raise typer.Exit(1) from None
