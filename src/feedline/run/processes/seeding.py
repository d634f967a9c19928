"""Seeds a worker's random generators for each sample, so that no result depends on the worker."""

import pickle
import random
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline._native import order as native

_ALBUMENTATIONS = (
    ("albumentations.core.transforms_interface", "BasicTransform"),
    ("albumentations.core.composition", "BaseCompose"),
)
_ALBUMENTATIONS_GENERATORS = ("random_generator", "py_random")
# Each generator has a seed of its own. With the same one, `random` and NumPy give the same numbers.
_PYTHON, _NUMPY, _TORCH, _TRANSFORMS, _HELD = range(5)


def generator_types() -> tuple[type, ...]:
    torch = sys.modules.get("torch")
    own = random.Random, np.random.RandomState, np.random.Generator
    return (*own, torch.Generator) if torch else own


def global_generators() -> list[Any]:
    torch = sys.modules.get("torch")
    own = [random.seed.__self__, np.random.rand.__self__]  # type: ignore[attr-defined]
    return [*own, torch.default_generator] if torch else own


def global_generator(number: int) -> Any:
    if number == _TORCH:
        import torch  # noqa: F401
    return global_generators()[number]


def albumentations_types() -> tuple[type, ...]:
    return tuple(getattr(sys.modules[m], name) for m, name in _ALBUMENTATIONS if m in sys.modules)


class Seeder:
    def __init__(self) -> None:
        self._key = 0
        self._held: list[tuple[Any, int]] = []
        self._transforms: dict[tuple[int, str], tuple[Any, Any]] = {}
        """By `id` and attribute, an Albumentations transform and its generator for this sample."""

    def hold(self, generators: Sequence[Any]) -> None:
        """Takes on the user's own generators, or every worker would draw the same from its copies.
        Those that are in step with each other, as for an image and its mask, stay so."""
        numbers: dict[bytes, int] = {}
        self._held = [(g, numbers.setdefault(_state(g), len(numbers))) for g in generators]

    def seed(self, key: int) -> None:
        self._key = key
        self._transforms.clear()
        for number, generator in enumerate(global_generators()):
            _seed(generator, native.combine(key, number))
        for generator, number in self._held:
            _seed(generator, native.combine(key, _HELD + number))

    def imported(self, module: Any) -> None:
        """Call it after any of `LIBRARIES` is imported, which may be in the middle of a sample."""
        if module.__name__ == "torch":
            _seed(module.default_generator, native.combine(self._key, _TORCH))
            return
        # Transforms have generators of their own, and may be anywhere: in a module's globals, or
        # made for each sample. A property on their class reaches them all.
        for kind in albumentations_types():
            for name in _ALBUMENTATIONS_GENERATORS:
                setattr(kind, name, self._property(name))

    def _property(self, name: str) -> property:
        def owner(transform: Any) -> int:
            """Transforms without a seed share their generators."""
            return 0 if transform.seed is None else id(transform)

        def get(transform: Any) -> Any:
            if (owner(transform), name) not in self._transforms:
                seed = native.combine(self._key, _TRANSFORMS)
                pair = [seed] if transform.seed is None else [seed, transform.seed]
                generators = np.random.default_rng(pair), random.Random(str(pair))
                for attribute, generator in zip(
                    _ALBUMENTATIONS_GENERATORS, generators, strict=True
                ):
                    self._transforms[owner(transform), attribute] = transform, generator
                transform.set_random_state(*generators)  # It passes them on to its parts.
            return self._transforms[owner(transform), name][1]

        def put(transform: Any, generator: Any) -> None:
            if transform.seed is not None:  # A seed that is given during a sample is meant for it.
                self._transforms[id(transform), name] = transform, generator

        return property(get, put)


LIBRARIES = ("torch", "albumentations")


def _seed(generator: Any, seed: int) -> None:
    if isinstance(generator, random.Random):
        generator.seed(seed)
    elif isinstance(generator, np.random.RandomState):
        generator.seed(divmod(seed, 1 << 32))
    elif isinstance(generator, np.random.Generator):
        generator.bit_generator.state = type(generator.bit_generator)(seed).state
    else:
        generator.manual_seed(seed)


def _state(generator: Any) -> bytes:
    if isinstance(generator, random.Random | np.random.RandomState | np.random.Generator):
        return pickle.dumps(generator)
    return bytes(generator.get_state().numpy())
