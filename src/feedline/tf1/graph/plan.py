"""Which operations a run needs, in what order, and how they may be sped up."""

from collections import Counter
from collections.abc import Collection, Sequence

from feedline.tf1.graph.nodes import Operation, Tensor


class Plan:
    """The operations that some targets need, in an order that works, less those `done`."""

    def __init__(
        self, targets: list[Operation], fed: Collection[Tensor] = (), done: Sequence[Operation] = ()
    ) -> None:
        ordered = _ordered(targets, fed, done)
        self.sources = tuple(op for op in ordered if op.source)
        # A source settles the number of rows, so it goes before any random numbers are drawn.
        self.ops = _ordered([*self.sources, *ordered], fed, done)
        self.fed = fed
        self.varying: set[Operation] = set()
        for op in self.ops:
            if op.stateful or any(need in fed or need.op in self.varying for need in op.needs):
                self.varying.add(op)
        steered = any(op in self.varying for source in self.sources for op in _before(source, ()))
        single = steered or any(op.single for op in self.ops)
        self.mergeable = len(self.sources) <= 1 and not single
        """Whether many runs at once give what they would one by one. Two sources take turns."""
        self.seeds = frozenset(seed for op in self.ops for seed in op.seeds)
        entropies = [seed.entropy for seed in self.seeds if seed.entropy]
        self.paired = len(set(entropies)) < len(entropies)
        """Whether two random operations have one seed, and so must draw the same numbers."""
        self._fuse(targets)

    def _fuse(self, targets: list[Operation]) -> None:
        uses = Counter(earlier for op in self.ops for earlier in _before(op, ())) + Counter(targets)
        awaited = {control for op in self.ops for control in op.controls}
        for op in self.ops[::-1]:
            private = all(t not in self.fed and uses[t.op] == 1 for t in op.skipped)
            if op.fused and private and op in self.varying and op not in awaited and op in self.ops:
                self.ops[self.ops.index(op)] = op.fused
                self.varying.add(op.fused)
                for tensor in op.skipped:
                    self.ops.remove(tensor.op)


def _before(op: Operation, fed: Collection[Tensor]) -> list[Operation]:
    controls = [c for c in op.controls if not (c.type == "Placeholder" and c.outputs[0] in fed)]
    return controls + [need.op for need in op.needs if need not in fed]


def _ordered(
    targets: list[Operation], fed: Collection[Tensor], earlier: Sequence[Operation]
) -> list[Operation]:
    done = dict.fromkeys(earlier)
    skipped, stack = len(done), [op for op in targets[::-1] if op not in done]
    while stack:
        if missing := [op for op in _before(stack[-1], fed) if op not in done]:
            stack.extend(reversed(missing))
        else:
            done[stack.pop()] = None
    return list(done)[skipped:]
