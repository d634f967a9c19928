"""The native ops for Hugging Face's image processors."""

from typing import Any

import numpy as np

from feedline.ops.base import Op
from feedline.ops.crops import CropOrPad
from feedline.ops.resizing import Resize
from feedline.ops.values import Cast, Rescale
from feedline.pytorch.ops import ResizeTensor
from feedline.pytorch.torchvision_rules import Rule, method_of, normalized
from feedline.pytorch.values import Declined, Value, require

_UNCROPPED = 384  # From this size on, ConvNeXt's processor squashes the photo.


def _geometry(t: Any) -> tuple[Resize | None, tuple[int, int] | None]:
    """Its resizing, and the size of its central crop."""
    crop = (t.crop_size["height"], t.crop_size["width"]) if t.do_center_crop else None
    if not t.do_resize:
        return None, crop
    size = {name: side for name, side in dict(t.size).items() if side}
    method = "bilinear" if t.resample is None else method_of(t.resample)
    require(method != "nearest" or t.backend == "pil", "its nearest pixel is not Pillow's")
    resize = ResizeTensor if t.backend != "pil" and method != "bilinear" else Resize
    shorter = size.pop("shortest_edge", None)
    if shorter and not size and type(t).__name__.startswith("ConvNext"):
        require(not crop, "it crops twice")
        if shorter >= _UNCROPPED:
            return resize(shorter, method=method), None
        return resize(shorter=int(shorter / t.crop_pct), method=method), (shorter, shorter)
    if shorter and not size:
        return resize(shorter=shorter, method=method), crop
    if not shorter and size.keys() == {"height", "width"}:
        return resize((size["height"], size["width"]), method=method), crop
    raise Declined("its size is neither a shortest edge nor a height and a width")


def _processor(t: Any, value: Value) -> list[Op]:
    value.require_pillow()
    require(getattr(t, "backend", None) in ("pil", "torchvision"), "it needs transformers 5")
    for name in ("do_pad", "device", "input_data_format", "return_tensors"):
        require(not getattr(t, name, None), f"it has {name}")
    resize, crop = _geometry(t)
    ops: list[Op] = [resize] if resize else []
    if crop:
        covered = resize and np.all(np.array(resize.size or resize.shorter) >= crop)
        require(covered or t.backend != "pil", "its crop may pad, with the odd pixel at the top")
        ops.append(CropOrPad(crop))
    if t.do_rescale:
        ops.append(Rescale(t.rescale_factor))
    if t.do_normalize:
        ops += [Cast("float32")] * (not t.do_rescale) + normalized(t.image_mean, t.image_std)
    value.kind = "array_features" if t.backend == "pil" else "tensor_features"
    return ops


RULES: dict[str, Rule] = {
    f"{model}ImageProcessor{backend}": _processor
    for model in ("ViT", "Bit", "CLIP", "Siglip", "DeiT", "ConvNext")
    for backend in ("", "Pil")
}
