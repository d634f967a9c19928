"""Turns a run of ops and functions into stages, from what the ops declare and never from data."""

from collections.abc import Sequence
from dataclasses import replace

from feedline.images.forms import Layout
from feedline.ops.base import ChunkOp, Fusion, Op
from feedline.plan.function_stage import FunctionStage
from feedline.plan.image_stage import ImageStage
from feedline.plan.stages import ChunkStage, Stage
from feedline.plan.steps import Function, Transform


class Planner:
    """Plans the runs of one dataset in order, as random places and layouts carry over."""

    def __init__(self) -> None:
        self._random_steps = 0
        self._written: frozenset[str] = frozenset()
        self._layouts: dict[str, Layout] = {}

    def place(self, step: Transform) -> int:
        """The step's place among the random ones. Call it once for each step, in order."""
        self._random_steps += step.random
        return self._random_steps - step.random

    def stages(self, steps: Sequence[Transform]) -> list[Stage]:
        stages: list[Stage] = []
        for i, step in enumerate(steps):
            if isinstance(step, Function):
                stages.append(FunctionStage(step, self.place(step)))
            else:
                later = (op for op in steps[i:] if isinstance(op, Op) and op.field == step.field)
                self._add(stages, step, exact=any(op.truncates for op in later))
        return stages

    def _add(self, stages: list[Stage], op: Op, exact: bool) -> None:
        """`exact` forbids folding sums, which round differently from one after the other."""
        place, at = self.place(op), len(stages)
        # An op moves ahead of stages that do not change what it reads, so as not to end their run.
        while at and (writes := stages[at - 1].writes) is not None and not writes & op.reads:
            at -= 1
        before = stages[at - 1] if at else None
        alone, fusion = Fusion(op.field, self._layouts.get(op.field), self._written), None
        self._written |= op.writes
        if isinstance(before, ImageStage) and before.field == op.field:
            fusion = op.join(before.fusion, place)
        if fusion and not (exact and fusion.values.sums > 1):
            del stages[(at := at - 1)]
        elif not (fusion := op.join(alone, place)):
            assert isinstance(op, ChunkOp), f"{op} is no kind of op that the planner knows"
            stages.insert(at, ChunkStage(op, place))
            return
        stages.insert(at, ImageStage(replace(fusion, ops=(*fusion.ops, op))))
        if layout := fusion.values.layout or ("last" if fusion.decode else None):
            self._layouts[op.field] = layout
