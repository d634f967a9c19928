"""Cuts a transform into runs of native ops, and the steps between them that run as they are."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from feedline.ops.base import Op
from feedline.ops.branches import RandomChoice
from feedline.plan.steps import Expanding, Function
from feedline.pytorch import processor_rules, timm_rules, torchvision_rules
from feedline.pytorch.native import Native
from feedline.pytorch.torchvision_rules import Rule
from feedline.pytorch.values import Declined, Value, opened, require


class Translation:
    """Nobody knows what a step that runs as it is will give. The native run after it is made for
    an RGB Pillow image, and lets its own transforms run on anything else."""

    def __init__(self, transform: Any, native: bool = True) -> None:
        self.parts: list[Native | Any] = []
        self.lines: list[str] = []
        """What became of each step."""
        self.reasons: list[str] = []
        """Why, for each step that runs as it is."""
        run: list[Any] = []
        ops: list[Op] = []
        value, obstacle = Value(), "" if native else "native=False"
        for step in _steps(transform):
            try:
                require(not obstacle, obstacle)
                own = _ops(step, after := replace(value))
            except Declined as reason:
                self.parts += [Native(run, ops, value), step] if run else [step]
                self.reasons.append(f"{name_of(step)} runs as it is: {reason}")
                self.lines.append(self.reasons[-1])
                if value.kind != "pillow":
                    obstacle = f"it follows {name_of(step)}, which runs as it is on a tensor"
                run, ops, value = [], [], Value()
                continue
            run, ops, value = [*run, step], ops + own, after
            how = "is native on an RGB Pillow image" if self.reasons else "is native"
            self.lines.append(f"{name_of(step)} {how}: {' -> '.join(map(str, own)) or 'no op'}")
        self.parts += [Native(run, ops, value)] if run or not self.parts else []


def is_random(parts: list[Any]) -> bool:
    """Whether the native runs among them draw."""
    return any(isinstance(part, Native) and part.random for part in parts)


def run(parts: list[Any], value: Any, seed: int) -> Any:
    for place, part in enumerate(parts):
        if isinstance(part, Native):
            value = part(value, seed + place)
        elif is_albumentations(part):
            value = part(image=np.array(opened(value)))["image"]
        else:
            value = part(value if place else opened(value))
    return value


def name_of(transform: Any) -> str:
    return str(Function(transform))


def is_albumentations(transform: Any) -> bool:
    return any(kind.__module__.startswith("albumentations.") for kind in type(transform).__mro__)


def listed_name(transform: Any, package: str) -> str | None:
    """Its type's name, if that is defined in this package and the instance is not patched."""
    kind, own = type(transform), getattr(transform, "__dict__", {})
    hooked = own.get("_forward_hooks") or own.get("_forward_pre_hooks")
    patched = any(callable(getattr(kind, name, None)) for name in own)
    inside = f"{kind.__module__}.".startswith(f"{package}.")
    return kind.__name__ if inside and not (hooked or patched) else None


def _steps(transform: Any) -> Iterator[Any]:
    if listed_name(transform, "torchvision.transforms") == "Compose":
        inner = transform.transforms
    elif listed_name(transform, "torch.nn") == "Sequential":
        inner = transform
    elif listed_name(transform, "feedline") == "Apply" and transform.native:
        inner = [transform.transform]
    else:
        yield transform
        return
    for step in inner:
        yield from _steps(step)


def _ops(step: Any, value: Value) -> list[Op]:
    require(not value.kind.endswith("features"), "it follows an image processor")
    require(not isinstance(step, Expanding), "native=False")
    for package, rules in _RULES.items():
        if rule := rules.get(listed_name(step, package) or ""):
            try:
                return rule(step, value)
            except (ValueError, TypeError, AttributeError) as error:  # Also in another release.
                raise Declined(f"its arguments do not suit the native op: {error}") from error
    raise Declined("Feedline has no native op for this exact type")


def _option(transforms: Any, value: Value) -> list[Op]:
    """The ops of transforms that only some samples get, and that so must leave the value's kind."""
    ops, after = [], replace(value)
    for step in (step for transform in transforms for step in _steps(transform)):
        try:
            ops += _ops(step, after)
        except Declined as reason:
            raise Declined(f"it holds {name_of(step)}, and {reason}") from reason
    require(after == value, "its options give different kinds of image")
    return ops


def _random_apply(t: Any, value: Value) -> list[Op]:
    ops: list[Any] = _option(t.transforms, value)
    if len(ops) == 1 and hasattr(ops[0], "p") and not getattr(ops[0], "channels", None):
        return [replace(ops[0], p=ops[0].p * t.p)]  # Unlike a choice, this is fused.
    return [RandomChoice(ops, [], weights=(t.p, 1 - t.p))]


def _random_choice(t: Any, value: Value) -> list[Op]:
    options = [_option([transform], value) for transform in t.transforms]
    return options[0] if len(options) == 1 else [RandomChoice(*options, weights=t.p)]


_RULES: dict[str, dict[str, Rule]] = {
    "torchvision.transforms": torchvision_rules.RULES
    | {"RandomApply": _random_apply, "RandomChoice": _random_choice},
    "timm.data": timm_rules.RULES,
    "transformers.models": processor_rules.RULES,
}
