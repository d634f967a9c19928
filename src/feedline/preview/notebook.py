"""What a notebook shows of a dataset: its steps, its length, its fields and some pictures."""

import base64
import html
import io
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from feedline.data.chunk import Sample
from feedline.errors import FeedlineError
from feedline.loader import Loader
from feedline.ops.decode import Decode
from feedline.plan.plan import Plan, Recipe
from feedline.preview.samples import tiles
from feedline.preview.sheet import sheet_of
from feedline.run.options import Options
from feedline.run.schedule import Schedule, require_length

_SHOWN = 4


def page(recipe: Recipe, classes: Sequence[str] | None) -> str:
    lines, picture = [], ""
    try:
        lines.append((plan := Plan(recipe)).explain())
        if not plan.is_stream and not plan.is_endless():
            lines.append(f"length  {require_length(plan, Schedule.of(plan, (0, 1))):,}")
        with Loader(recipe, Options(threads=1, prefetch=0, shard=(0, 1))) as loader:
            first: Sample = next(iter(loader), {})
        for name, value in first.items():
            shaped = isinstance(value, np.ndarray | np.number)
            kind = f"{value.dtype} {list(value.shape)}" if shaped else type(value).__name__
            lines.append(f"field   {name}: {kind}")
        if "image" in first or any(isinstance(step, Decode) for step in recipe.steps):
            with suppress(FeedlineError):  # The text stands without it.
                sheet_of(tiles(recipe, _SHOWN), classes).save(file := io.BytesIO(), "PNG")
                data = base64.b64encode(file.getvalue()).decode()
                picture = f'<img alt="The first samples" src="data:image/png;base64,{data}">'
    except FeedlineError as error:
        lines.append(f"error   {error}")
    return "<pre>{}</pre>{}".format(html.escape("\n".join(lines)), picture)
