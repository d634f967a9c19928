"""Policies: each sample gets a few changes, drawn from a table of them."""

import re
from abc import ABC
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from feedline import arguments
from feedline.errors import UsageError
from feedline.images import affine
from feedline.images.edits import Kind
from feedline.images.views import Fill, Views
from feedline.ops.base import Op, chosen
from feedline.ops.sizes import Method, Padding, checked_method, drawn
from feedline.ops.turns import WARP_METHODS
from feedline.order.randomness import ChunkRandom

_WARPS = ("shear_x", "shear_y", "translate_x", "translate_y", "rotate")
_COLOURS = {kind.name.lower(): kind for kind in Kind} | {"invert": Kind.SOLARIZE}
_FACTORS = ("brightness", "saturation", "contrast", "sharpness")
_STRONGEST = 30  # Of torchvision's magnitudes.
_TIMM_FILL, _TIMM_GREY = (124, 116, 104), 117  # ImageNet's mean colour.

Amounts = Mapping[str, ArrayLike]
"""By the name of a change, its amount for each sample: pixels, degrees, or an edit's number."""


class _Policy(Padding, ABC):
    method: Method
    random = colours = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(method=checked_method(self.method, WARP_METHODS))

    def change(self, views: Views, amounts: Amounts, picks: np.ndarray, method: ArrayLike) -> None:
        """Makes the change at each sample's place in `amounts`, or none for -1. Internal."""
        names, table = list(amounts), np.zeros((len(amounts) + 1, len(picks)))
        for place, each in enumerate(amounts.values()):
            table[place] = each
        amount = table[picks, np.arange(len(picks))]
        warps = picks == np.array([*map(names.index, _WARPS)])[:, None]
        shear_x, shear_y, shift_x, shift_y, degrees = warps * amount
        # Pillow rounds these too, so that a quarter turn is exact.
        cos, sin = np.cos(np.radians(degrees)).round(15), np.sin(np.radians(degrees)).round(15)
        inverse = affine.about(views.sizes[::-1] / 2, np.array([[cos, -sin], [sin, cos]]))
        inverse[[0, 1, 0, 1], [1, 0, 2, 2]] += shear_x, shear_y, shift_x, shift_y
        views.warp(inverse, warps.any(axis=0), method, self._fill(views.channels), self.mask_fill)
        kinds = np.array([*(_COLOURS.get(name, Kind.NONE) for name in names), Kind.NONE])
        views.edit(kinds[picks], amount)

    def _fill(self, channels: int) -> Fill:
        return self.fill


def _signs(rng: ChunkRandom) -> np.ndarray:
    return 2 * rng.below(2) - 1


def _torchvision_amounts(
    share: np.ndarray, shear: float, shifts: Any, degrees: float, factor: float, bits: int
) -> Amounts:
    """`share` is the signed part of the largest amounts, which are the other arguments."""
    # torchvision counts back from the largest shift in float32 steps, and truncates the result.
    step, missing = np.float32(shifts) / _STRONGEST, np.rint((1 - np.abs(share)) * _STRONGEST)
    shift_y, shift_x = np.sign(share) * np.trunc(np.float32(np.float32(shifts) - step * missing))
    return {
        "identity": 0,
        **dict.fromkeys(("shear_x", "shear_y"), share * shear),
        "translate_x": shift_x,
        "translate_y": shift_y,
        "rotate": share * degrees,
        **dict.fromkeys(_FACTORS, 1 + share * factor),
        "posterize": 8 - np.rint(np.abs(share) * bits),
        "solarize": np.round(255 * (1 - np.abs(share)), 6),
        "auto_contrast": 0,
        "equalize": 0,
    }


@dataclass(frozen=True)
class RandAugment(_Policy):
    """torchvision's `RandAugment`: `num_ops` of 14 changes, at a `magnitude` from 0 to 30.

    Masks and boxes follow its shifts, shears and rotations.

    Example:
        >>> photos.map(fl.Decode(), fl.RandomResizedCrop(224), fl.RandAugment())
    """

    num_ops: int = 2
    magnitude: int = 9
    method: Method = "nearest"
    fill: Fill = 0
    _: KW_ONLY
    mask_fill: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.num_ops, str):
            raise UsageError(f"For timm's policies, write RandAugment.timm({self.num_ops!r}).")
        super().__post_init__()
        arguments.whole("num_ops", self.num_ops, least=0)
        if arguments.whole("magnitude", self.magnitude, least=0) > _STRONGEST:
            raise UsageError(f"magnitude must be from 0 to {_STRONGEST}, but is {self.magnitude}.")

    @staticmethod
    def timm(
        config: str = "rand-m9-mstd0.5-inc1",
        method: Method = "bicubic",
        fill: Fill = _TIMM_FILL,
        *,
        mask_fill: int | None = None,
        field: str = "image",
    ) -> Op:
        """timm's `RandAugment`, which has 15 other changes and magnitudes from 0 to 10.

        `config` takes timm's parts `m`, `n`, `p`, `mstd`, `mmax` and `inc`.

        Example:
            >>> photos.map(fl.Decode(), fl.Resize(224), fl.RandAugment.timm("rand-m9-mstd0.5-inc1"))
        """
        return TimmRandAugment(config, method, fill, mask_fill, field=field)

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        for _ in range(self.num_ops):
            share = _signs(rng) * (self.magnitude / _STRONGEST)
            amounts = _torchvision_amounts(share, 0.3, views.sizes * (150 / 331), 30, 0.9, 4)
            self.change(views, amounts, rng.below(len(amounts)), drawn(self.method, rng))


@dataclass(frozen=True)
class TrivialAugment(_Policy):
    """torchvision's `TrivialAugmentWide`: one of 14 changes, at a random strength.

    Example:
        >>> photos.map(fl.Decode(), fl.RandomResizedCrop(224), fl.TrivialAugment())
    """

    method: Method = "nearest"
    fill: Fill = 0
    _: KW_ONLY
    mask_fill: int | None = None

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        share = _signs(rng) * rng.below(_STRONGEST + 1) / _STRONGEST
        amounts = _torchvision_amounts(share, 0.99, np.full((2, 1), 32), 135, 0.99, 6)
        self.change(views, amounts, rng.below(len(amounts)), drawn(self.method, rng))


@dataclass(frozen=True)
class TimmRandAugment(_Policy):
    config: str
    method: Method = "bicubic"
    fill: Fill = _TIMM_FILL
    mask_fill: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _timm_settings(self.config)

    def __str__(self) -> str:
        return super().__str__().replace(type(self).__name__, "RandAugment.timm", 1)

    def apply(self, views: Views, rng: ChunkRandom) -> None:
        settings = _timm_settings(self.config)
        for _ in range(int(settings["n"])):
            if settings["mstd"] > 100:  # timm's way to ask for an even spread.
                magnitude = rng.uniform() * settings["m"]
            else:
                magnitude = settings["m"] + rng.normal() * settings["mstd"]
            level = magnitude.clip(0, settings["mmax"] or 10) / 10
            amounts = _timm_amounts(level, _signs(rng), views.sizes, bool(settings["inc"]))
            picks = np.where(chosen(rng, settings["p"]), rng.below(len(amounts)), -1)
            self.change(views, amounts, picks, drawn(self.method, rng))

    def _fill(self, channels: int) -> Fill:
        """The default colour serves grey images and those with alpha too."""
        if self.fill != _TIMM_FILL:
            return self.fill
        return (_TIMM_FILL if channels >= 3 else (_TIMM_GREY,)) + (255,) * (1 - channels % 2)


def _timm_settings(config: str) -> dict[str, float]:
    settings = {"m": 10, "n": 2, "p": 0.5, "mstd": 0, "mmax": 10, "inc": 0}
    start, *parts = str(config).split("-")
    found = [re.fullmatch(rf"({'|'.join(settings)})(\d+\.?\d*)", part) for part in parts]
    if start != "rand" or not all(found):
        raise UsageError(
            f'{config!r} is not a policy such as "rand-m9-mstd0.5-inc1". Its parts can be '
            f"{', '.join(settings)}, each with a number."
        )
    settings |= {match[1]: float(match[2]) for match in found if match}
    arguments.share("p", settings["p"])
    return settings


def _timm_amounts(
    level: np.ndarray, signs: np.ndarray, sizes: np.ndarray, increasing: bool
) -> Amounts:
    """With `increasing`, every change grows with `level`, which is 1 for a magnitude of 10."""
    signed, bits = level * signs, np.floor(level * 4)
    threshold = np.minimum(np.floor(level * 256), 256)
    factor = np.maximum(1 + signed * 0.9, 0.1) if increasing else level * 1.8 + 0.1
    return {
        **dict.fromkeys(("auto_contrast", "equalize", "invert"), 0),
        "rotate": signed * 30,
        "posterize": 4 - bits if increasing else bits,
        "solarize": 256 - threshold if increasing else threshold,
        "solarize_add": np.minimum(np.floor(level * 110), 128),
        **dict.fromkeys(_FACTORS, factor),
        **dict.fromkeys(("shear_x", "shear_y"), signed * 0.3),
        "translate_x": signed * 0.45 * sizes[1],
        "translate_y": signed * 0.45 * sizes[0],
    }
