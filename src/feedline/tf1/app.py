"""`tf.app`: the frame of most TensorFlow 1 scripts."""

import sys
from collections.abc import Callable
from typing import NoReturn

import absl.flags

from feedline.tf1 import flags

_HELP = {"-h", "-help", "--help", "--helpshort", "--helpfull"}


def run(main: Callable | None = None, argv: list[str] | None = None) -> NoReturn:
    """Exits with `main(arguments that are no flags)`, by default the script's: `tf.app.run()`."""
    script, argv = sys.modules["__main__"], argv or sys.argv
    if any(word in _HELP and word.lstrip("-") not in flags.FLAGS for word in argv[1:]):
        print(script.__doc__ or f"Usage: {argv[0]} [flags]", absl.flags.FLAGS.get_help(), sep="\n")
        sys.exit(0)
    try:
        rest = flags.FLAGS(argv, known_only=True)
    except flags.Error as error:
        sys.exit(f"FATAL Flags parsing error: {error}\nPass --help to see the flags.")
    sys.exit((main or script.main)(rest))
