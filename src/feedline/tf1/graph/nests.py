"""Values nested in lists, tuples and dicts."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any


def map_nested(function: Callable[[Any], Any], value: Any) -> Any:
    """Applies `function` to the leaves of lists, tuples and dicts."""
    if isinstance(value, Mapping):
        kind: Any = dict if hasattr(value, "default_factory") else type(value)
        return kind((key, map_nested(function, item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))([map_nested(function, item) for item in value])
    return function(value)


def flatten(value: Any) -> list[Any]:
    """The leaves. Those of a dict come by their keys, so that two dicts' leaves correspond."""
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flatten(item)]
    return [value]


def pack_like(structure: Any, leaves: Iterable[Any]) -> Any:
    """The reverse of `flatten`."""
    rest = iter(leaves)
    if isinstance(structure, Mapping):
        packed = {key: pack_like(structure[key], rest) for key in sorted(structure)}
        return {key: packed[key] for key in structure}
    if isinstance(structure, list | tuple):
        items = [pack_like(item, rest) for item in structure]
        return getattr(structure, "_make", type(structure))(items)
    return next(rest)
