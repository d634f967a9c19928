"""The mean and the standard deviation of each channel, summed on the loader's threads."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from feedline.data.chunk import Sample, blame
from feedline.errors import SampleError, UsageError
from feedline.images.forms import Form, Layout, from_pillow
from feedline.plan.plan import Plan, Recipe
from feedline.plan.steps import Function, is_map


def measuring(recipe: Recipe, field: str) -> Recipe:
    """The recipe with a last step that gives the moments of each image."""
    plan, steps = Plan(recipe), list(recipe.steps)
    if plan.is_endless() and plan.most_steps is None:
        raise UsageError("mean_std() goes over one epoch, but this one never ends. Add take(n).")
    if batch := plan.batch:  # Padding must not count.
        at = steps.index(batch)
        ragged = () if any(map(is_map, steps[at:])) else (field,)
        last = "keep" if batch.last == "pad" else batch.last
        steps[at] = replace(batch, last=last, ragged=(*batch.ragged, *ragged))
    function = Function(partial(_moments, field, plan.layouts.get(field), batch is not None))
    return Recipe(recipe.base, (*steps, function))


def combined(results: Iterable[Sample]) -> tuple[np.ndarray, np.ndarray]:
    """By Chan's update, which keeps its precision where the mean is far above the spread."""
    count, mean, squares = 0, np.zeros(1), np.zeros(1)
    for own_count, own_mean, own_squares in (m for r in results for m in r["moments"]):
        if count and len(own_mean) != len(mean):
            raise UsageError(
                f"mean_std() has met images of {len(mean)} and of {len(own_mean)} channels. "
                "Pass channels= to Decode."
            )
        share, apart = own_count / (count + own_count), own_mean - mean
        mean, squares = mean + apart * share, squares + own_squares + apart**2 * count * share
        count += own_count
    if not count:
        raise UsageError("mean_std() needs an image, but the dataset has no good sample.")
    return mean, np.sqrt(squares / count)


def _moments(field: str, layout: Layout | None, batched: bool, sample: Sample) -> Any:
    if field not in sample:
        raise _misuse(f'needs the field "{field}", but the samples have {list(sample)}.')
    moments = []
    for value in sample[field] if batched else [sample[field]]:
        image = np.asarray(from_pillow(value, field))
        if (form := Form.of(image, layout)) is None:
            raise _misuse(f'needs pixels, but "{field}" is {value!r:.60}. Add .map(Decode()).')
        planes = np.moveaxis(form.view(image), 2, 0).astype(np.float64, order="C")
        planes = planes.reshape(form.channels, -1)
        planes -= (mean := planes.mean(axis=1, keepdims=True))
        moments.append((planes.shape[1], mean[:, 0], np.einsum("ij,ij->i", planes, planes)))
    return {"moments": moments}


def _misuse(problem: str) -> SampleError:
    return blame("", UsageError(f"mean_std() {problem}"))
