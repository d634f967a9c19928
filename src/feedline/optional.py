"""Our modules that need a library which the user may not have."""

import importlib
from types import ModuleType

from feedline.errors import UsageError


def load(module: str, library: str) -> ModuleType:
    """`feedline.<module>`, or an error that says how to install the library that it imports."""
    try:
        return importlib.import_module(f"feedline.{module}")
    except ModuleNotFoundError as error:
        if error.name != library:
            raise
        package = "'ray[data]'" if library == "ray" else library
        raise UsageError(f"{library} is not installed. Run: pip install {package}") from error
