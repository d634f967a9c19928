"""The native ops for each of torchvision's transforms. v1 and v2 share their rules."""

from collections.abc import Callable
from typing import Any

import numpy as np

from feedline.images.views import Fill
from feedline.ops import colour
from feedline.ops.base import Op
from feedline.ops.crops import CenterCrop, RandomCrop
from feedline.ops.erasing import RandomErasing
from feedline.ops.policies import RandAugment, TrivialAugment
from feedline.ops.resizing import RandomResizedCrop, Resize
from feedline.ops.turns import RandomAffine, RandomFlip
from feedline.ops.values import Cast, Normalize, Rescale
from feedline.pytorch.ops import Pad, ResizeTensor
from feedline.pytorch.values import Value, require

Rule = Callable[[Any, Value], list[Op]]
"""Gives a transform's ops and updates the value, or raises `Declined`."""

_PILLOW_METHODS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
_BINS = 31


def method_of(interpolation: Any) -> Any:
    """From a name, one of torchvision's or Pillow's constants, or several to draw from."""
    if isinstance(interpolation, list | tuple):
        return tuple(map(method_of, interpolation))
    name = getattr(interpolation, "value", interpolation)
    return _PILLOW_METHODS[name] if isinstance(name, int) else name.removesuffix("-exact")


def resampling(t: Any, value: Value) -> dict[str, Any]:
    """Pillow always antialiases. PyTorch has another nearest pixel, and has Pillow's cubic only
    where it antialiases, and then in Pillow's two rounded steps only for v2's uint8."""
    method, antialias = method_of(t.interpolation), bool(getattr(t, "antialias", True))
    if value.kind == "pillow":
        return {"method": method}
    cubic = method == "bicubic" and antialias and (value.floats or _is_v2(t))
    require(method == "bilinear" or cubic, f"its {method} on a tensor is not Pillow's")
    return {"method": method, "antialias": antialias}


def size_of(size: Any) -> Any:
    return size[0] if np.shape(size) == (1,) else size


def fill_of(fill: Any, value: Value) -> Fill:
    require(not isinstance(fill, dict), "its fill is a dict")
    numbers = np.atleast_1d(0 if fill is None else fill)
    return tuple((numbers if value.floats else numbers.astype(int)).tolist())


def normalized(mean: Any, std: Any) -> list[Op]:
    mean, std = (np.ravel(np.asarray(numbers, float)).tolist() for numbers in (mean, std))
    # The cast tells the range checks that statistics for 0..255 are meant.
    return [Cast("float32")] * (max(mean + std) > 1) + [Normalize(mean, std)]


def to_tensor(t: Any, value: Value) -> list[Op]:
    import torch

    require(torch.get_default_dtype() == torch.float32, "PyTorch's default dtype is not float32")
    value.require_pillow()
    value.kind, value.floats = "tensor", True
    return [Rescale(1 / 255)]


def pil_to_tensor(t: Any, value: Value) -> list[Op]:
    value.require_pillow()
    value.kind = "tensor"
    return []


def erasing(p: float, scale: Any, ratio: Any, fill: Any, value: Value) -> list[Op]:
    """A `fill` of `None` is noise."""
    value.require_tensor()
    require(value.floats or fill is not None, "its noise is meant for floats")
    return [RandomErasing(p, scale, ratio, "noise" if fill is None else fill_of(fill, value))]


def _is_v2(t: Any) -> bool:
    return ".v2." in type(t).__module__


def _to_image(t: Any, value: Value) -> list[Op]:
    value.kind = "tv_image"
    return []


def _to_pure_tensor(t: Any, value: Value) -> list[Op]:
    value.kind = "tensor" if value.kind == "tv_image" else value.kind
    return []


def _to_pil_image(t: Any, value: Value) -> list[Op]:
    value.require_bytes()
    require(t.mode is None, "it has a mode")
    value.kind = "pillow"
    return []


def _to_dtype(t: Any, value: Value) -> list[Op]:
    value.require_tensor()
    if str(t.dtype) == ("torch.float32" if value.floats else "torch.uint8"):
        return []
    require(str(t.dtype) == "torch.float32", "only a change from uint8 to float32 is native")
    value.floats = True
    return [Rescale(1 / 255) if getattr(t, "scale", True) else Cast("float32")]


def _normalize(t: Any, value: Value) -> list[Op]:
    require(value.floats, "it takes floats, and no native step before it makes them")
    shapes = [np.shape(t.mean), np.shape(t.std)]
    fitting = [(), (1,)] if value.grey else [(), (1,), (3,)]
    require(all(shape in fitting for shape in shapes), "its numbers are not one for each channel")
    return normalized(t.mean, t.std)


def _resize(t: Any, value: Value) -> list[Op]:
    how = resampling(t, value)
    overshoots = value.kind != "pillow" and not value.floats and how["method"] == "bicubic"
    resize = ResizeTensor if overshoots else Resize
    if np.ndim(size := size_of(t.size)):
        require(t.max_size is None, "it has max_size and two sides")
        return [resize(size, **how)]
    return [resize(shorter=size, longer=t.max_size, **how)]


def resized_crop(t: Any, value: Value) -> list[Op]:
    return [RandomResizedCrop(t.size, scale=t.scale, ratio=t.ratio, **resampling(t, value))]


def _margin(padding: Any) -> tuple[int, int]:
    """From torchvision's left, top, right and bottom, or the first one or two of them."""
    left, top, right, bottom = np.resize(padding, 4).tolist()
    require((left, top) == (right, bottom), "it pads opposite sides differently")
    require(all(isinstance(side, int) and side >= 0 for side in (left, top)), "its padding crops")
    return top, left


def _pad(t: Any, value: Value) -> list[Op]:
    return [Pad(_margin(t.padding), t.padding_mode, fill_of(t.fill, value))]


def _random_crop(t: Any, value: Value) -> list[Op]:
    padding, mode = t.padding or 0, t.padding_mode
    if padding and _is_v2(t):  # It keeps them as left, right, top and bottom.
        padding = [t.padding[side] for side in (0, 2, 1, 3)]
    require(mode == "constant" or not (padding and t.pad_if_needed), "it may pad twice")
    fill = fill_of(t.fill, value)
    return [RandomCrop(t.size, padding=_margin(padding), padding_mode=mode, fill=fill)]


def _warping(t: Any, value: Value) -> dict[str, Any]:
    value.require_bytes()
    require(getattr(t, "center", None) is None, "it has a center")
    require(not getattr(t, "expand", False), "it has expand=True")
    require(getattr(t, "num_magnitude_bins", _BINS) == _BINS, f"it has not {_BINS} magnitudes")
    return {"method": method_of(t.interpolation), "fill": fill_of(t.fill, value)}


def _rotation(t: Any, value: Value) -> list[Op]:
    low, high = t.degrees  # These are anticlockwise, unlike RandomAffine's.
    return [RandomAffine((-high, -low), **_warping(t, value))]


def _affine(t: Any, value: Value) -> list[Op]:
    return [
        RandomAffine(t.degrees, t.translate or 0, t.scale or 1, t.shear or 0, **_warping(t, value))
    ]


def _grayscale(t: Any, value: Value) -> list[Op]:
    value.require_bytes()
    value.grey = t.num_output_channels == 1
    return [colour.Grayscale(channels=t.num_output_channels)]


def _rgb(t: Any, value: Value) -> list[Op]:
    require(not value.grey, "it gets a grey image")
    return []


def _colour(make: Callable[[Any], Op]) -> Rule:
    def rule(t: Any, value: Value) -> list[Op]:
        value.require_bytes()
        return [make(t)]

    return rule


def _jitter(t: Any) -> Op:
    return colour.ColorJitter(t.brightness or 0, t.contrast or 0, t.saturation or 0, t.hue or 0)


def _erasing(t: Any, value: Value) -> list[Op]:
    return erasing(t.p, t.scale, t.ratio, None if isinstance(t.value, str) else t.value, value)


def _classification(t: Any, value: Value) -> list[Op]:
    """What a pretrained model's `weights.transforms()` gives."""
    value.require_pillow()
    resize = Resize(shorter=size_of(t.resize_size), **resampling(t, value))
    value.kind, value.floats = "tensor", True
    return [resize, CenterCrop(size_of(t.crop_size)), Rescale(1 / 255), *_normalize(t, value)]


RULES: dict[str, Rule] = {
    "Resize": _resize,
    "RandomResizedCrop": resized_crop,
    "CenterCrop": lambda t, value: [CenterCrop(t.size)],
    "RandomCrop": _random_crop,
    "Pad": _pad,
    "RandomHorizontalFlip": lambda t, value: [RandomFlip(t.p)],
    "RandomVerticalFlip": lambda t, value: [RandomFlip(t.p, "vertical")],
    "RandomRotation": _rotation,
    "RandomAffine": _affine,
    "ColorJitter": _colour(_jitter),
    "Grayscale": _grayscale,
    "RandomGrayscale": _colour(lambda t: colour.Grayscale(t.p)),
    "RandomSolarize": _colour(lambda t: colour.Solarize(t.threshold, t.p)),
    "RandomPosterize": _colour(lambda t: colour.Posterize(t.bits, t.p)),
    "RandomEqualize": _colour(lambda t: colour.Equalize(t.p)),
    "RandomAutocontrast": _colour(lambda t: colour.AutoContrast(t.p)),
    "RandomInvert": _colour(lambda t: colour.Invert(t.p)),
    "RandomAdjustSharpness": _colour(lambda t: colour.Sharpness(t.sharpness_factor, t.p)),
    "GaussianBlur": _colour(lambda t: colour.GaussianBlur(t.sigma, kernel_size=t.kernel_size)),
    "RandAugment": lambda t, value: [RandAugment(t.num_ops, t.magnitude, **_warping(t, value))],
    "TrivialAugmentWide": lambda t, value: [TrivialAugment(**_warping(t, value))],
    "RandomErasing": _erasing,
    "ToTensor": to_tensor,
    "PILToTensor": pil_to_tensor,
    "ToImage": _to_image,
    "ToPureTensor": _to_pure_tensor,
    "ToPILImage": _to_pil_image,
    "ToDtype": _to_dtype,
    "ConvertImageDtype": _to_dtype,
    "Normalize": _normalize,
    "RGB": _rgb,
    "Identity": lambda t, value: [],
    "ImageClassification": _classification,
}
