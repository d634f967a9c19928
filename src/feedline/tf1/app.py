"""`tf.app` and `tf.flags`: the frame of most TensorFlow 1 scripts."""

import argparse
import sys
from collections.abc import Callable
from typing import Any, NoReturn

_parser = argparse.ArgumentParser(allow_abbrev=False)


class _Values:
    """Each flag is read from the command line at its first use, unless it has been assigned."""

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(_parser.parse_known_args()[0], name))
        return value


def _definer(kind: type) -> Callable[..., None]:
    def define(name: str, default: Any, help: str = "") -> None:
        """Declares `--name`: `tf.app.flags.DEFINE_integer("batch_size", 64, "Images a step.")`."""
        options: dict[str, Any] = {
            "default": default,
            "dest": name,
            "help": help.replace("%", "%%"),
        }
        if kind is bool:
            _parser.add_argument(f"--{name}", action="store_true", **options)
            _parser.add_argument(f"--{name}=true", f"--{name}=True", action="store_true", **options)
            off = (f"--no{name}", f"--{name}=false", f"--{name}=False")
            _parser.add_argument(*off, action="store_false", **options)
        else:
            _parser.add_argument(f"--{name}", type=kind, **options)

    return define


flags = argparse.Namespace(
    FLAGS=_Values(),
    DEFINE_string=_definer(str),
    DEFINE_integer=_definer(int),
    DEFINE_float=_definer(float),
    DEFINE_bool=_definer(bool),
    DEFINE_boolean=_definer(bool),
)


def run(main: Callable | None = None, argv: list[str] | None = None) -> NoReturn:
    """Exits with `main(argv)`, by default the script's own `main`: `tf.app.run()`."""
    rest = argv or [sys.argv[0], *_parser.parse_known_args()[1]]
    sys.exit((main or sys.modules["__main__"].main)(rest))
