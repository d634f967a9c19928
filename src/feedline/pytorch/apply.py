"""Other libraries' transforms, as steps of a dataset and as functions of one image."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from feedline import arguments
from feedline.data.chunk import Sample
from feedline.errors import UsageError
from feedline.images.forms import is_planar
from feedline.ops.base import Op
from feedline.ops.branches import on_field
from feedline.ops.decode import Decode
from feedline.plan.steps import Expanding, Function, Note, Transform
from feedline.pytorch import translation
from feedline.pytorch.native import Native
from feedline.pytorch.ops import AsPillow
from feedline.pytorch.translation import Translation, is_albumentations, listed_name, name_of
from feedline.pytorch.values import Value, as_arrays, as_pillow, opened

_SEEDS = 1 << 62


class Apply(Expanding):
    """Runs a torchvision, timm, Albumentations or Pillow transform, or an image processor.

    Known transforms become native ops, also inside `Compose`. They draw from the same distribution,
    though not the same numbers. The others run as they are. The transform is read once, so later
    changes to it need a new `Apply`.

    Pass it to `map`, or call it in the transform's place on a path, an encoded file or a Pillow
    image. A file is read as torchvision does: as RGB, without its EXIF orientation.

    Args:
        transform: Takes a Pillow image, or is one of Albumentations'.
        field: The one that it changes in `map`.
        native: `False` runs every step as it is.

    Example:
        >>> photos.map(fl.Decode(), fl.Apply(transform))
        >>> tensor = fl.Apply(transform)("photos/cat/0.jpg")
    """

    def __init__(self, transform: Any, field: str = "image", *, native: bool = True) -> None:
        if isinstance(transform, Op):
            raise UsageError(f"Feedline's own ops need no Apply. Write .map({transform}).")
        if isinstance(transform, type):
            name = transform.__name__
            raise UsageError(f"Apply got the class {name}. Call it: Apply({name}(...)).")
        if not callable(transform):
            raise UsageError(
                f"Apply takes one transform, not {transform!r:.80}. Join several with Compose."
            )
        if not isinstance(field, str):
            raise UsageError(f"Apply's field takes one name, not {field!r:.80}.")
        self.transform, self.field = transform, field
        self.native = arguments.choice("native", native, (True, False))
        self._translation = Translation(transform, native)

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        """What the transform would give. Its random ops are seeded from PyTorch's generator."""
        if len(inputs) == 1 and not named:
            return self._one(inputs[0])
        if "image" in named and is_albumentations(self.transform):
            return self.transform(*inputs, **named | {"image": np.asarray(opened(named["image"]))})
        images = [*inputs, *(named[name] for name in ("image", "images") if name in named)]
        others = named.keys() - {"image", "images"}
        if len(images) == 1 and not others:
            return self._one(images[0])
        if len(images) == 1 and others == {"return_tensors"} and not self._translation.reasons:
            return self._one(images[0]).convert_to_tensors(named["return_tensors"])
        return self.transform(*map(opened, inputs[:1]), *inputs[1:], **named)

    def _one(self, image: Any) -> Any:
        parts, seed = self._translation.parts, 0
        if translation.is_random(parts):
            import torch

            seed = int(torch.randint(_SEEDS, ()))
        return translation.run(parts, image, seed)

    def explain(self) -> str:
        """A line for each step: the ops that it became, or why it runs as it is.

        Example:
            >>> print(fl.Apply(transform).explain())
        """
        return "\n".join(self._translation.lines)

    def expand(self, encoded: bool, followers: Collection[str]) -> list[Transform]:
        parts, field = self._translation.parts, self.field
        steps: list[Transform] = [Note(str(self), tuple(self._translation.lines), field=field)]
        steps += [Decode(orient=False, field=field)] * encoded
        head = parts[0] if isinstance(parts[0], Native) else None
        if head:
            steps += [on_field(field, op) for op in (AsPillow(str(self)), *head.ops)]
        if rest := parts[bool(head) :]:
            kind = _RandomRest if translation.is_random(rest) else _Rest
            given = head.value if head else None
            steps.append(Function(kind(rest, field, given, frozenset(followers))))
        return steps

    def __repr__(self) -> str:
        field = "" if self.field == "image" else f", field={self.field!r}"
        return f"Apply({name_of(self.transform)}{field}{'' if self.native else ', native=False'})"


@dataclass(eq=False)
class _Rest:
    """The function of a sample that runs all parts from the first that is not native."""

    parts: list[Any]
    field: str
    given: Value | None
    """What the native ops before it stand for, if there are any."""
    followers: frozenset[str]

    def __post_init__(self) -> None:
        self.__name__ = name_of(self.parts[0])

    def __call__(self, sample: Sample) -> Sample:
        return self._run(sample, 0)

    def _run(self, sample: Sample, seed: int) -> Sample:
        if self.field not in sample:
            raise UsageError(
                f'Apply needs the field "{self.field}", but the sample has {list(sample)}. Pass '
                "field= to name another."
            )
        first, linked = self.parts[0], self.followers & sample.keys()
        albumentations = len(self.parts) == 1 and is_albumentations(first)
        if left := sorted(linked - {"mask"} if albumentations else linked):
            raise UsageError(
                f'"{left[0]}" cannot follow {self.__name__}, which runs as it is. Pass both to the '
                f"transform in a function, or if it moves no pixel, put link({left[0]}=None) first."
            )
        if albumentations:
            image = np.asarray(opened(sample[self.field]))
            made = first(image=image, **{name: sample[name] for name in linked})
            result = {self.field: made["image"]} | {name: made[name] for name in linked}
        else:
            made = translation.run(self.parts, self._input(sample[self.field]), seed)
            result = {self.field: made}
            if isinstance(made, Mapping) and "pixel_values" in made:  # Each is a batch of one.
                result = {name: own[0] if len(own) == 1 else own for name, own in made.items()}
                result[self.field] = result.pop("pixel_values")
        return sample | {name: as_arrays(value) for name, value in result.items()}

    def _input(self, value: Any) -> Any:
        """An array as the Pillow image, or else the tensor, that the first part expects."""
        if self.given:
            return self.given.wrap(value)
        takes_array = listed_name(self.parts[0], "torchvision") == "ToPILImage"
        if takes_array or not isinstance(value, np.ndarray):
            return value
        planar = is_planar(value.shape, None)
        if value.dtype == np.uint8 and not planar:
            return as_pillow(value)
        return Value("tensor").wrap(value if planar else np.atleast_3d(value).transpose(2, 0, 1))


class _RandomRest(_Rest):
    def __call__(self, sample: Sample, rng: np.random.Generator) -> Sample:  # type: ignore[override]
        return self._run(sample, int(rng.integers(_SEEDS)))
