"""A dataset's first samples as a person would look at them, for `Dataset.preview`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from feedline.data.chunk import Sample
from feedline.errors import UsageError
from feedline.images.forms import is_encoded
from feedline.loader import Loader
from feedline.ops.base import Op, ValueOp, leaves
from feedline.ops.boxes import ConvertBoxes
from feedline.ops.branches import MultiView, RandomChoice
from feedline.ops.decode import Decode, DecodeMask
from feedline.ops.facts import Facts
from feedline.ops.labels import OneHot
from feedline.ops.mixing import Mixing
from feedline.ops.values import Cast, ChannelsLast
from feedline.order.steps import Take
from feedline.plan.plan import Recipe, inner_steps
from feedline.plan.steps import Batch, Function, Step
from feedline.preview.sheet import Tile
from feedline.run.options import Options

_USUAL_FIELDS = ("image", "image/encoded", "data")


def tiles(recipe: Recipe, count: int) -> list[Tile]:
    """For each sample its image, followed by its linked images, or else all its views."""
    steps, facts = _for_people(recipe.steps), recipe.start
    for step in steps:
        facts = step.after(facts) if isinstance(step, Op) else facts
    samples = _load(recipe, steps, count)
    if not samples:
        raise UsageError(f"There is nothing to preview: {recipe} has no samples.")
    first = samples[0]
    views = next((s for s in [*inner_steps(recipe.base), *steps] if isinstance(s, MultiView)), None)
    names = [name for name, _ in (views.views if views else ()) if name in first]
    names = names or [_image_field(first, steps), *(n for n in facts.having("image") if n in first)]
    decoders: list[Op] = [Decode(field=n, orient=True) for n in names if is_encoded(first[n])]
    decoders += [DecodeMask()] if is_encoded(first.get("mask")) else []
    if decoders:
        samples = _load(recipe, [*steps, *decoders], count)
    stacked = views.stacked if views else frozenset()
    return [tile for sample in samples for tile in _of_sample(sample, names, stacked, facts)]


def _for_people(steps: Sequence[Step]) -> list[Step]:
    """Without what only a model needs, unless a function after it may rely on its result."""
    mixes = [i for i, s in enumerate(steps) if any(isinstance(op, Mixing) for op in leaves([s]))]
    batch = next((i for i, step in enumerate(steps) if isinstance(step, Batch)), len(steps))
    steps = steps[: mixes[-1] + 1 if mixes else batch]
    kept = max((i for i, step in enumerate(steps) if isinstance(step, Function)), default=0)
    result = [*steps[:kept], *_plain(steps[kept:], bool(mixes))]
    for i, step in reversed(list(enumerate(result))[kept:]):
        if isinstance(step, ConvertBoxes):
            result[i] = replace(step, target="xyxy")
            break
    return result


def _plain(steps: Sequence[Any], mixed: bool) -> Iterator[Any]:
    for step in steps:
        if isinstance(step, RandomChoice):
            options = ([*_plain(chain, mixed)] for chain in step.chains)
            yield RandomChoice(*options, weights=step.weights)
        elif isinstance(step, MultiView):
            views = {name: [[*_plain(c, mixed)] for c in chains] for name, chains in step.views}
            fields: Any = {n: v if n in step.stacked else v[0] for n, v in views.items()}
            yield MultiView(field=step.field, **fields)
        elif isinstance(step, Mixing):
            yield from (Cast("float32", field=step.field), step)
        elif isinstance(step, ChannelsLast) or not isinstance(step, ValueOp):
            yield from [step] if mixed or not isinstance(step, OneHot) else ()


def _load(recipe: Recipe, steps: Sequence[Step], count: int) -> list[Sample]:
    batched = any(isinstance(step, Batch) for step in steps)
    options = Options(prefetch=0, shard=(0, 1), seek_cache=0)
    with Loader(Recipe(recipe.base, (*steps, Take(count))), options) as loader:
        samples = (s for item in loader for s in (_unbatched(item) if batched else [item]))
        return list(islice(samples, count))


def _unbatched(batch: Sample) -> Iterator[Sample]:
    for row in zip(*batch.values(), strict=True):
        if (sample := dict(zip(batch, row, strict=True))).get("valid", True):
            yield sample


def _of_sample(
    sample: Sample, names: Sequence[str], stacked: frozenset[str], facts: Facts
) -> Iterator[Tile]:
    def first(role: str) -> Any:
        return next((sample[name] for name in facts.having(role) if name in sample), None)

    key, label = str(sample.get("key", "")), sample.get("label")
    for name in names:
        if name in stacked:
            for number, view in enumerate(sample[name]):
                yield Tile(_pixels(view), f"{key} {name}[{number}]", label)
        elif name == "image":
            marks = first("mask"), first("boxes"), first("points")
            yield Tile(_pixels(sample[name]), key, label, *marks)
        else:
            yield Tile(_pixels(sample[name]), f"{key} {name}" if len(names) > 1 else key, label)


def _image_field(sample: Mapping[str, Any], steps: list[Step]) -> str:
    names = [step.field for step in steps if isinstance(step, Decode)] + [*_USUAL_FIELDS, *sample]
    for name in names:
        value = sample.get(name)
        if name in _USUAL_FIELDS and is_encoded(value):
            return name
        # A function may have left a Pillow image or a tensor.
        pixels = hasattr(value, "__array__") or hasattr(value, "__array_interface__")
        if pixels and np.asarray(value).ndim in (2, 3) and name != "boxes":
            return name
    raise UsageError(
        f"preview() found no image among the fields {list(sample)}. "
        'Decode one with map(Decode(field="name")).'
    )


def _pixels(value: Any) -> np.ndarray:
    image = np.atleast_3d(np.asarray(value))
    if image.shape[2] > 4 >= image.shape[0]:
        image = np.moveaxis(image, 0, -1)
    image = image[..., :3] if image.shape[2] > 4 else image
    if image.dtype == np.uint8:
        return image
    image = np.nan_to_num(image.astype(np.float32))
    low, high = float(image.min()), float(image.max())
    if low >= 0 and high <= 255:
        low, high = 0, 1 if high <= 1 else 255
    return np.rint((image - low) * (255 / max(high - low, 1e-12))).astype(np.uint8)
