"""The part of a graph that a branch or a loop runs only when it chooses to."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from feedline.tf1.control.feeds import placeholder
from feedline.tf1.graph.conversion import convert_to_tensor
from feedline.tf1.graph.evaluate import Run
from feedline.tf1.graph.nests import flatten
from feedline.tf1.graph.nodes import Operation, Tensor, Trait, defaults, numbers, pushed
from feedline.tf1.graph.plan import Plan


class Body:
    """What `function` builds, given a tensor for each dtype and shape in `arguments`.

    Whatever it uses that was built earlier is outside it: that runs once, whether or not the body
    does. So a read before a `cond` takes a record on every step.
    """

    def __init__(self, function: Callable[..., Any], arguments: Sequence[tuple] = ()) -> None:
        first = next(numbers)
        with pushed(defaults.controls, ()):
            self.arguments = [placeholder(*argument) for argument in arguments]
            self.structure = function(*self.arguments)
            leaves = [
                leaf if leaf is None or isinstance(leaf, Operation) else convert_to_tensor(leaf)
                for leaf in flatten(self.structure)
            ]
        self.leaves: list[Any] = leaves
        self.results = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        self.outside: dict[Tensor | Operation, None] = {}
        self.inside: dict[Operation, None] = {}
        self._plans: dict[Collection[Tensor], Plan] = {}
        pending = [leaf for leaf in leaves[::-1] if leaf is not None]
        while pending:
            item = pending.pop()
            op = item.op if isinstance(item, Tensor) else item
            if op.number < first:
                self.outside[item] = None
            elif op not in self.inside:
                self.inside[op] = None
                pending += [*op.needs, *op.controls]

    def run(self, outer: Run, columns: Sequence[Any] = (), rows: int = 1) -> tuple[list, int]:
        """The results for up to `rows` sets of arguments, and for how many of them."""
        plan = self._plan(outer.fed)
        run = Run(outer.resources, rows if plan.mergeable else 1, outer.deadline)
        run.lane = outer.lane
        run.values = outer.values.copy()
        for argument, column in zip(self.arguments, columns, strict=True):
            run.values[argument] = column[: run.rows]
        run.execute(plan)
        return [run.values[tensor] for tensor in self.results], run.rows

    def _plan(self, fed: Collection[Tensor]) -> Plan:
        if fed not in self._plans:
            known = [item for item in self.outside if isinstance(item, Tensor)]
            given = frozenset([*fed, *known, *self.arguments])
            leaves = [leaf for leaf in self.leaves if leaf is not None and leaf not in given]
            done = [item for item in self.outside if isinstance(item, Operation)]
            self._plans[fed] = Plan([getattr(leaf, "op", leaf) for leaf in leaves], given, done)
        return self._plans[fed]


def enclosing(
    type: str,
    kernel: Callable[..., Any],
    bodies: Sequence[Body],
    inputs: Sequence[Tensor],
    outputs: Sequence[tuple],
    name: str | None,
) -> Operation:
    """An operation whose kernel runs `bodies`. It gets a `Call` and a column for each input."""
    outside = [item for body in bodies for item in body.outside]
    op = Operation(
        type,
        lambda call, *columns: kernel(call, *columns[: len(inputs)]),
        [*inputs, *(item for item in outside if isinstance(item, Tensor))],
        outputs,
        traits=Trait.STATEFUL | Trait.SINGLE | Trait.RAGGED,
        name=name,
        controls=[item for item in outside if isinstance(item, Operation)],
    )
    op.seeds = tuple(seed for body in bodies for inner in body.inside for seed in inner.seeds)
    return op
