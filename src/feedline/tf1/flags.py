"""`tf.flags`: Abseil's flags, parsed at their first use as TensorFlow has it."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

from absl import flags as _absl

_EARLY_NAMES = {"flag_name": "name", "default_value": "default", "docstring": "help"}


def _parsed() -> Any:
    if not _absl.FLAGS.is_parsed():
        _absl.FLAGS(sys.argv, known_only=True)
    return _absl.FLAGS


class _Values:
    """Abseil's `FLAGS`, which would refuse to give a value before `app.run`."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_parsed(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in _absl.FLAGS:  # Early programs kept settings of their own here.
            _absl.DEFINE_string(name, None, "Set by the program.")
        setattr(_absl.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_absl.FLAGS, name)

    def __getitem__(self, name: str) -> Any:
        return _parsed()[name]

    def __contains__(self, name: str) -> bool:
        return name in _absl.FLAGS

    def __iter__(self) -> Iterator[str]:
        return iter(_absl.FLAGS)

    def __call__(self, argv: list[str], known_only: bool = False) -> list[str]:
        return _absl.FLAGS(argv, known_only)

    def _parse_flags(self, args: list[str] | None = None) -> list[str]:
        return self([sys.argv[0], *(sys.argv[1:] if args is None else args)], True)[1:]


FLAGS = _Values()


def _definer(original: Callable[..., Any]) -> Callable[..., Any]:
    """Also takes what TensorFlow did before 1.5: other keywords, and a default of any type."""

    def define(name: str, default: Any, help: str = "", *args: Any, **options: Any) -> Any:
        try:
            holder = original(name, default, help, *args, **options)
        except _absl.IllegalFlagValueError:
            holder = original(name, None, help, *args, **options)
            _absl.FLAGS[name].default = _absl.FLAGS[name].value = default
        if _absl.FLAGS.is_parsed() and name in _absl.FLAGS:
            # Another flag has been used already, and the command line must still count for this.
            late = _absl.FlagValues()
            late[name] = _absl.FLAGS[name]
            late(sys.argv, known_only=True)
        return holder

    def renamed(*args: Any, **options: Any) -> Any:
        return define(*args, **{_EARLY_NAMES.get(key, key): item for key, item in options.items()})

    renamed.__doc__ = original.__doc__
    return renamed


DEFINE_string = _definer(_absl.DEFINE_string)
DEFINE_integer = _definer(_absl.DEFINE_integer)
DEFINE_float = _definer(_absl.DEFINE_float)
DEFINE_bool = DEFINE_boolean = _definer(_absl.DEFINE_boolean)

_absl.disclaim_key_flags()  # `--help` lists each flag under the user's module.


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(_absl, name)
