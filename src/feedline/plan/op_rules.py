"""Refuses an op that the steps before it would make wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from feedline.errors import UsageError
from feedline.ops.base import Branching, GeometryOp, Op, ValueOp, ViewOp, leaves
from feedline.ops.boxes import ConvertBoxes, FilterBoxes
from feedline.ops.branches import MultiView, RandomChoice
from feedline.ops.decode import DecodeMask
from feedline.ops.links import Link
from feedline.ops.mixing import Mixing
from feedline.ops.values import Cast, ChannelsLast, ToBGR
from feedline.plan import ranges
from feedline.plan.plan import Recipe, inner_steps
from feedline.plan.steps import Batch, CacheStream, Function, Step, is_map, is_random, spell

Roles = Mapping[str, str | None]

_FOLLOWS = 'Geometry ops on "image" move the mask too.'


def require_allowed(recipe: Recipe, op: Op, chosen: bool = False) -> None:
    """`chosen` says that a `RandomChoice` holds it."""
    for chain in op.chains if isinstance(op, Branching) else ():
        for done, inner in enumerate(chain):
            before = replace(recipe, steps=(*recipe.steps, *chain[:done]))
            require_allowed(before, inner, chosen or isinstance(op, RandomChoice))
    recent = _since_function([*inner_steps(recipe.base), *recipe.steps])
    roles = dict(recipe.start.roles)
    for step in recipe.steps:
        roles.update(step.roles if isinstance(step, Link) else ())
    _keep_out_of_views(recent, op)
    if isinstance(op, ValueOp):
        ranges.require_fitting(recipe, op)
    if isinstance(op, ViewOp) and op.colours:
        _require_plain_colours(recent, op)
    if isinstance(op, GeometryOp):
        _protect_masks(recent, op)
    if isinstance(op, GeometryOp) and (chosen or op.random):
        _require_one_draw(recipe.steps, roles, op)
    if isinstance(op, GeometryOp | FilterBoxes | ConvertBoxes):
        _require_format(recent, roles, op)
    if isinstance(op, FilterBoxes) and op.min_visible:
        _require_whole_boxes(recipe, op)
    if isinstance(op, Link) and any(role not in (None, "per_box") for _, role in op.roles):
        for step in recent:
            if isinstance(step, GeometryOp) and step.field == "image":
                raise UsageError(f"{op} holds for the steps after it. Move it before {step}.")
    if isinstance(op, Mixing) and not any(isinstance(step, Batch) for step in recipe.steps):
        raise UsageError(f"{op} mixes the samples of a batch. Write .batch(n).map({op}).")


def _since_function(steps: Sequence[Step]) -> list[Step]:
    """The steps whose results are still as they left them."""
    functions = (
        i + 1 for i, step in enumerate(steps) if isinstance(step, Function) and is_map(step)
    )
    return _flat(steps[max(functions, default=0) :])


def _flat(steps: Sequence[Step]) -> list[Step]:
    """With the ops of each choice, but not those of views, which make other fields."""
    return [leaf for s in steps for leaf in ([s] if isinstance(s, MultiView) else leaves([s]))]


def _keep_out_of_views(recent: Sequence[Step], op: Op) -> None:
    for step in recent:
        if isinstance(step, MultiView) and not isinstance(op, Branching):
            fields = dict(step.views)
            if op.field in step.stacked or (op.field == step.field and step.field not in fields):
                raise UsageError(
                    f'MultiView has made {list(fields)} of "{step.field}", so {op} has no image to '
                    "take. Put it at the end of each view's list."
                )


def _require_plain_colours(recent: Sequence[Step], op: ViewOp) -> None:
    values = [step for step in recent if isinstance(step, ValueOp) and step.field == op.field]
    swaps = [step for step in values if isinstance(step, ToBGR)]
    others = [step for step in values if not isinstance(step, ToBGR | ChannelsLast)]
    if others and others[-1] == Cast("uint8", field=op.field):
        others = []
    if culprits := others or swaps * (len(swaps) % 2):
        raise UsageError(f"{op} takes uint8 grey or RGB pixels. Move it before {culprits[0]}.")


def _require_one_draw(steps: Sequence[Step], roles: Roles, op: GeometryOp) -> None:
    """Two fields that each have a random op would part."""
    for step in _flat([step for step in steps if is_random(step)]):
        if not isinstance(step, GeometryOp) or step.field == op.field:
            continue
        name = step.field if op.field == "image" else op.field
        if None in (roles.get(step.field, ""), roles.get(op.field, "")):
            continue
        if roles.get(name):
            raise UsageError(
                f'Geometry ops on "image" move the {name} too. {type(op).__name__} with field='
                f'"{name}" would move it again, by another random draw. Remove that one.'
            )
        raise UsageError(
            f"{step} and {op} would draw apart, so the two fields would no longer match. Keep "
            f'only the ops on "image", after link({name}="image"). If they are to differ, write '
            f"link({name}=None)."
        )


def _protect_masks(recent: Sequence[Step], op: GeometryOp) -> None:
    if getattr(op, "method", "nearest") == "nearest":
        return
    for step in reversed(recent):
        if isinstance(step, ValueOp) and step.field == op.field:
            return
        if isinstance(step, DecodeMask) and step.field == op.field:
            raise UsageError(f'{op} would blend class numbers. Pass method="nearest". {_FOLLOWS}')


def _require_format(recent: Sequence[Step], roles: Roles, op: Op) -> None:
    """Boxes must come to each op in the format that the one before has left."""

    def fields(step: Step) -> list[str]:
        if isinstance(step, GeometryOp) and step.field == "image":
            return [name for name, role in roles.items() if role == "boxes"]
        return [step.field] if isinstance(step, ConvertBoxes | FilterBoxes) else []

    for name in fields(op):
        last = next((step for step in reversed(recent) if name in fields(step)), None)
        wanted, left = getattr(op, "source", "xyxy"), getattr(last, "target", "xyxy")
        if last and wanted != left:
            raise UsageError(
                f'{op} takes "{wanted}" boxes, but gets "{left}". Move it before {last}.'
            )


def _require_whole_boxes(recipe: Recipe, op: FilterBoxes) -> None:
    """Functions and caches get only the clipped boxes, so what was cut off is lost there."""
    crop: object = None
    for step in leaves([*inner_steps(recipe.base), *recipe.steps]):
        if isinstance(step, ViewOp) and step.crops and step.field == "image":
            crop = crop or step
        elif isinstance(step, FilterBoxes) and step.min_visible:
            crop = None
        elif crop and isinstance(step, Function | CacheStream | Batch):
            barrier = "cache() or concat()" if isinstance(step, CacheStream) else spell(step)
            raise UsageError(
                f"{op} cannot tell how much {crop} has cut off. Move it before {barrier}."
            )
