"""Turns a run of ops and functions into stages, from what the ops declare and never from data."""

from collections.abc import Sequence
from dataclasses import replace

from feedline.ops.base import ChunkOp, Fusion, GeometryOp, Op, leaves
from feedline.ops.branches import MultiView, RandomChoice
from feedline.ops.facts import Facts
from feedline.plan.branch_stages import ChoiceStage, ViewsStage
from feedline.plan.function_stage import FunctionStage
from feedline.plan.image_stage import ImageStage
from feedline.plan.stages import ChunkStage, Stage
from feedline.plan.steps import Function, Transform


class Planner:
    """Plans the runs of one dataset in order, as random places and facts carry over."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._random_steps = 0

    def place(self, step: Transform) -> int:
        """The step's place among the random ones. Call it once for each step, in order."""
        self._random_steps += step.random
        return self._random_steps - step.random

    def stages(self, steps: Sequence[Transform], exact: bool = False) -> list[Stage]:
        """`exact` forbids folding sums, which round differently from one after the other."""
        apart = {step.field for step in leaves(steps) if isinstance(step, GeometryOp)}
        self.facts = replace(self.facts, apart=self.facts.apart | apart)
        stages: list[Stage] = []
        for i, step in enumerate(steps):
            if isinstance(step, Function):
                stages.append(FunctionStage(step, self.place(step)))
                continue
            later = (op for op in steps[i:] if isinstance(op, Op) and op.field == step.field)
            if step.writes(self.facts) or step.random:
                self._add(stages, step, exact or any(op.truncates for op in later))
            self.facts = step.after(self.facts)
        return stages

    def _add(self, stages: list[Stage], op: Op, exact: bool) -> None:
        facts, place, at = self.facts, self.place(op), len(stages)
        # An op moves ahead of stages that do not change what it reads, so as not to end their run.
        reads = op.reads(facts)
        while at and (writes := stages[at - 1].writes) is not None and not writes & reads:
            at -= 1
        before, fusion = stages[at - 1] if at else None, None
        if isinstance(before, ImageStage) and before.field == op.field:
            fusion = op.join(before.fusion, place, facts)
        if fusion and not (exact and fusion.values.sums > 1):
            del stages[(at := at - 1)]
        else:
            fusion = op.join(Fusion(op.field, facts, facts.layouts.get(op.field)), place, facts)
        if not fusion:
            stages.insert(at, self._unfused(op, place, exact))
            return
        stages.insert(at, ImageStage(replace(fusion, ops=(*fusion.ops, op))))
        if layout := fusion.values.layout or ("last" if fusion.decode else None):
            self.facts = replace(facts, layouts={**facts.layouts, op.field: layout})

    def _unfused(self, op: Op, place: int, exact: bool) -> Stage:
        facts = self.facts
        if isinstance(op, ChunkOp):
            return ChunkStage(op, place, facts)
        assert isinstance(op, RandomChoice | MultiView), f"{op} is no kind that the planner knows"
        if isinstance(op, MultiView):
            layout = facts.layouts.get(op.field)
            alone = Facts(roles={}, layouts={"image": layout} if layout else {})
            plans = {chain: Planner(alone).stages(chain, exact) for chain in op.chains}
            return ViewsStage(op, place, facts, plans)
        inside = replace(facts, drawn=op.after(facts).drawn)
        plans = {chain: Planner(inside).stages(chain, exact) for chain in op.chains}
        return ChoiceStage(op, place, facts, plans)
