"""The user's code on its way to the workers, with all that it refers to."""

import copyreg
import hashlib
import marshal
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np

from feedline.data.mapped import by_reference
from feedline.errors import UsageError
from feedline.plan.function_stage import FunctionStage
from feedline.run.processes import messages, seeding

# Scripts set these at their top, which a worker does not run.
_SETTINGS = (("PIL.Image", "MAX_IMAGE_PIXELS"), ("PIL.ImageFile", "LOAD_TRUNCATED_IMAGES"))


@dataclass
class Code:
    """The lists fill up while `stages` is pickled, which is before their own turn."""

    stages: Sequence[FunctionStage]
    settings: list[tuple[str, str, Any]]
    generators: list[Any] = field(default_factory=list)
    """The random generators that the code holds."""
    classes: list[tuple[int, type]] = field(default_factory=list)
    """The classes that it names, each after its `id` in the loader's process."""


class Shipment:
    """The stages as they are now."""

    def __init__(self, stages: Sequence[FunctionStage]) -> None:
        try:
            self.message = _pickled(stages)
        except Exception as error:
            name = next((stage.name for stage in stages if not _can_pickle(stage)), "a function")
            raise UsageError(
                f"With processes=, {name} is sent to other processes with all that it refers to, "
                f"but it cannot be pickled: {error}. Open files, connections and locks on first "
                "use, inside the function, or leave processes= out."
            ) from error
        self.folder, self.path = os.getcwd(), sys.path.copy()
        digest = hashlib.sha256(repr((self.folder, self.path)).encode())
        for part in self.message:
            digest.update(part)
        self.digest = digest.digest()


class _CodePickler(messages.Pickler):
    def __init__(self, code: Code) -> None:
        super().__init__()
        self._code = code
        self._seeded_otherwise: set[int] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type):
            # Copying an instance would add this to its class later, which looks like a change.
            copyreg._slotnames(value)  # type: ignore[attr-defined]
            messages.classes[id(value)] = value
            self._code.classes.append((id(value), value))
        elif isinstance(value, CodeType):  # cloudpickle drops the file name that tracebacks need.
            return marshal.loads, (
                marshal.dumps(value, 2),
            )  # Later versions vary from call to call.
        elif isinstance(value, np.ndarray):
            if (reference := by_reference(value)) is not value:
                return reference.__reduce__()
        elif isinstance(value, seeding.generator_types()):
            for number, generator in enumerate(seeding.global_generators()):
                if value is generator:  # As after `from random import choice`.
                    return seeding.global_generator, (number,)
            if id(value) not in self._seeded_otherwise:
                self._code.generators.append(value)
        elif isinstance(value, seeding.albumentations_types()):
            self._seeded_otherwise.update(map(id, vars(value).values()))
        return super().reducer_override(value)


def _pickled(stages: Sequence[FunctionStage]) -> messages.Message:
    settings = [
        (m, name, getattr(sys.modules[m], name)) for m, name in _SETTINGS if m in sys.modules
    ]
    code = Code(stages, settings)
    return _CodePickler(code).message(code)


def _can_pickle(stage: FunctionStage) -> bool:
    try:
        return bool(_pickled([stage]))
    except Exception:
        return False
