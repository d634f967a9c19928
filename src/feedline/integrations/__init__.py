"""Other libraries. Each module here imports its own, so it is imported only when it is used."""

import importlib
from types import ModuleType
from typing import Any

from feedline.engine.convert import Converter
from feedline.errors import UsageError


def load(name: str) -> ModuleType:
    """The integration with the library `name`, or an error that says how to install it."""
    try:
        return importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        package = "'ray[data]'" if name == "ray" else name
        raise UsageError(f"{name} is not installed. Run: pip install {package}") from error


def converter(framework: str, device: Any) -> Converter:
    return load(framework).converter(device)
