"""The step behind `Dataset.link`."""

import dataclasses
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from feedline import arguments
from feedline.data.chunk import Chunk
from feedline.errors import UsageError
from feedline.ops.base import ChunkOp
from feedline.ops.facts import Facts, Role
from feedline.order.randomness import ChunkRandom


@dataclass(frozen=True)
class Link(ChunkOp):
    """Gives fields their roles from here on. It has work to do only if one is a new matrix."""

    roles: tuple[tuple[str, Role], ...]
    field: str = dataclasses.field(default="key", kw_only=True)

    def __post_init__(self) -> None:
        for name, role in self.roles:
            arguments.choice(f'The role of "{name}"', role, (*get_args(get_args(Role)[0]), None))
            if name in ("image", "key"):
                raise UsageError(f'link() says how other fields follow "image". Leave out {name}=.')

    def writes(self, facts: Facts) -> frozenset[str]:
        return frozenset(name for name, role in self.roles if role == "matrix")

    def after(self, facts: Facts) -> Facts:
        return replace(facts, roles={**facts.roles, **dict(self.roles)})

    def apply(self, chunk: Chunk, rng: ChunkRandom, facts: Facts) -> Chunk:
        names = [name for name, role in self.roles if role == "matrix"]
        if taken := [name for name in names if name in chunk.columns]:
            raise UsageError(f'A matrix is a new field, but the sample has "{taken[0]}" already.')
        identity = np.eye(3, dtype=np.float32)[None]
        return chunk.replacing({name: identity.repeat(chunk.rows, 0) for name in names})

    def __str__(self) -> str:
        return f"link({', '.join(f'{name}={role!r}' for name, role in self.roles)})"
