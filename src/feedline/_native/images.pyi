from collections.abc import Sequence

import numpy as np

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str, /) -> bool: ...

class Style:
    def __init__(
        self,
        method: int,
        antialias: bool,
        fill: Sequence[float],
        standardize: bool,
        reverse_channels: bool,
        scale: Sequence[float],
        offset: Sequence[float],
        /,
    ) -> None: ...

def paint(
    images: np.ndarray | list[np.ndarray],
    views: np.ndarray,
    style: Style,
    out: np.ndarray | list[np.ndarray],
    /,
) -> None: ...
