"""The native ops for timm's own transforms."""

import math
from typing import Any

from feedline.ops.base import Op
from feedline.ops.crops import CenterCrop
from feedline.ops.policies import RandAugment
from feedline.ops.sizes import checked_method
from feedline.pytorch import torchvision_rules as torchvision
from feedline.pytorch.ops import ResizeKeepRatio
from feedline.pytorch.torchvision_rules import Rule
from feedline.pytorch.values import Value, require

_SHARED = {"AutoContrast", "Equalize", "Invert", "Rotate", "SolarizeAdd", "ShearX", "ShearY"}
_SHARED |= {"TranslateXRel", "TranslateYRel"}
_GRADED = ("Posterize", "Solarize", "Color", "Contrast", "Brightness", "Sharpness")
_POLICIES = [sorted([*_SHARED, *(name + end for name in _GRADED)]) for end in ("", "Increasing")]
_SHIFT = 0.45
_EVEN_SPREAD = 101  # As `mstd`.


def _maybe(rule: Rule) -> Rule:
    return lambda t, value: rule(t, value) if value.kind == "pillow" else []


def _keep_ratio(t: Any, value: Value) -> list[Op]:
    value.require_pillow()
    require(not (t.random_scale_prob or t.random_aspect_prob), "it draws a scale or an aspect")
    method = torchvision.method_of(t.interpolation)
    return [ResizeKeepRatio(t.size, t.longest, checked_method(method))]


def _centre(t: Any, value: Value) -> list[Op]:
    require(t.padding_mode == "constant", f"its padding_mode is {t.padding_mode}")
    return [CenterCrop(t.size, fill=torchvision.fill_of(t.fill, value))]


def _erasing(t: Any, value: Value) -> list[Op]:
    require(t.min_count == t.max_count == 1, "it may erase several rectangles")
    require(not t.rand_color, 'its mode is "rand"')
    scale, ratio = (t.min_area, t.max_area), tuple(map(math.exp, t.log_aspect_ratio))
    return torchvision.erasing(t.probability, scale, ratio, None if t.per_pixel else 0, value)


def _rand_augment(t: Any, value: Value) -> list[Op]:
    from timm.data.auto_augment import AugmentOp

    def settings(op: Any) -> tuple:
        return op.prob, op.magnitude, op.magnitude_std, op.magnitude_max, op.kwargs, op.hparams

    value.require_pillow()
    names = sorted(op.name if type(op) is AugmentOp else "" for op in t.ops)
    require(names in _POLICIES and t.choice_weights is None, "it has its own changes or weights")
    first = t.ops[0]
    require(all(settings(op) == settings(first) for op in t.ops), "its changes differ in strength")
    require(first.hparams.get("translate_pct", _SHIFT) == _SHIFT, "it has a translate_pct")
    parts = {
        "m": first.magnitude,
        "n": t.num_layers,
        "p": first.prob,
        "mstd": min(first.magnitude_std, _EVEN_SPREAD),
        "mmax": first.magnitude_max or 10,
        "inc": _POLICIES.index(names),
    }
    config = "rand" + "".join(f"-{name}{number:g}" for name, number in parts.items())
    method, fill = torchvision.method_of(first.kwargs["resample"]), first.kwargs["fillcolor"]
    return [RandAugment.timm(config, method, torchvision.fill_of(fill, value))]


RULES: dict[str, Rule] = {
    "RandomResizedCropAndInterpolation": torchvision.resized_crop,
    "ResizeKeepRatio": _keep_ratio,
    "CenterCropOrPad": _centre,
    "RandAugment": _rand_augment,
    "RandomErasing": _erasing,
    "MaybeToTensor": _maybe(torchvision.to_tensor),
    "MaybePILToTensor": _maybe(torchvision.pil_to_tensor),
}
