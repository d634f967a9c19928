"""Turns a run of ops and functions into stages, fusing as many ops as one kernel call can do."""

from collections.abc import Sequence

import numpy as np

from feedline.images.values import Layout, Values
from feedline.ops.base import GeometryOp, Op, ValueOp
from feedline.ops.decode import Decode, DecodeMask
from feedline.ops.labels import OneHot
from feedline.ops.values import Cast, ChannelsFirst, Normalize
from feedline.plan.fused import FusedStage
from feedline.plan.stages import FunctionStage, OneHotStage, Stage
from feedline.plan.steps import Function, Transform

_FOLLOWERS = ("mask", "boxes")


class Planner:
    """Plans the runs of one dataset in order, as ranks and layouts carry over between them."""

    def __init__(self) -> None:
        self._rank = 0
        self._layouts: dict[str, Layout] = {}

    def rank(self, step: Transform) -> int:
        """The step's rank among the random ones. Call it once for each step, in order."""
        rank = self._rank
        self._rank += step.random
        return rank

    def stages(self, steps: Sequence[Transform]) -> list[Stage]:
        stages: list[Stage] = []
        for i, step in enumerate(steps):
            rank = self.rank(step)
            if isinstance(step, Function):
                stages.append(FunctionStage(step, rank))
            elif isinstance(step, OneHot):
                stages.insert(_earliest(stages, step), OneHotStage(step))
            else:
                self._place(stages, step, rank, exact=_truncated_later(step, steps[i:]))
        for i, stage in enumerate(stages):
            if isinstance(stage, FusedStage):
                stage.final = not any(_uses(later, stage.target) for later in stages[i + 1 :])
        return stages

    def _place(self, stages: list[Stage], op: Op, rank: int, exact: bool) -> None:
        place = _earliest(stages, op)
        stage = stages[place - 1] if place else None
        if not (isinstance(stage, FusedStage) and _absorb(stage, op, rank, exact)):
            stage = FusedStage(op.field, op.field, self._layouts.get(op.field))
            if isinstance(op, ValueOp) and op.fold(Values()) == Values(layout="last"):
                stage.layout = stage.layout or "first"
            absorbed = _absorb(stage, op, rank, exact)
            assert absorbed, f"{op} is no kind of op that the planner knows"
            stages.insert(place, stage)
        kind = "decode" if stage.decode else "transform"
        stage.name = f"{kind} {op.field}"
        if layout := stage.values.layout or ("last" if stage.decode else None):
            self._layouts[op.field] = layout


def _absorb(stage: FusedStage, op: Op, rank: int, exact: bool) -> bool:
    """Adds the op to the stage if it fits: decode, geometry with one resampling, then values."""
    if op.field != stage.target:
        return False
    if isinstance(op, Decode | DecodeMask) and not stage.ops:
        stage.decode = op
    elif isinstance(op, GeometryOp):
        # ChannelsLast before geometry only says how the input is laid out.
        if stage.values not in (Values(), Values(layout="last")):
            return False
        if op.resamples and any(earlier.resamples for earlier, _ in stage.geometry):
            return False
        if stage.values.layout is None and stage.layout == "first" and stage.ops:
            return False
        stage.geometry.append((op, rank))
    elif isinstance(op, ValueOp):
        values = op.fold(stage.values)
        if values is None or (exact and values.sums > 1):
            return False
        if isinstance(op, Normalize) and not stage.values.sums:
            stage.expects_unit_range = op.expects_unit_range
        stage.values = values
    else:
        return False
    stage.ops.append(op)
    return True


def _truncated_later(op: Op, rest: Sequence[Transform]) -> bool:
    """Folded arithmetic rounds differently, which a cast to integers could make a whole level."""
    casts = (step for step in rest if isinstance(step, Cast) and step.field == op.field)
    return any(np.dtype(cast.dtype).kind != "f" for cast in casts)


def _uses(stage: Stage, name: str) -> bool:
    """Whether the stage may read or write the field."""
    if isinstance(stage, FusedStage):
        moves = stage.target == "image" and bool(stage.geometry) and name in _FOLLOWERS
        return moves or stage.target == name
    return stage.target == name if isinstance(stage, OneHotStage) else True


def _earliest(stages: Sequence[Stage], op: Op) -> int:
    """An op moves ahead of stages that do not touch its field, so as not to end their run."""
    names = [op.field]
    if isinstance(op, GeometryOp) and op.field == "image":
        names += _FOLLOWERS
    elif op.field == "mask" and isinstance(op, GeometryOp | ChannelsFirst):
        names.append("image")  # Decoding the image checks the mask's size.
    place = len(stages)
    while place and not any(_uses(stages[place - 1], name) for name in names):
        place -= 1
    return place
