"""The saved place of a loader. This is a stored format: every version must stay readable."""

from collections.abc import Mapping
from typing import Any

from feedline.data.fingerprint import former
from feedline.errors import UsageError

VERSION = 2
"""Version 1 lacks `content`, and `opening`, which only a generator's state has. A state has
`access` only under a shuffle window, and loads without it."""

READ_AHEAD = (
    "Lightning reads a batch ahead in a loader that has no length, so its place is not known. "
    "Give the trainer fl.for_lightning(loader, trainer)."
)
_OTHER = {
    "data": "it was saved for other data (samples were added, removed, renamed or relabelled)",
    "content": "it was saved for other data (the values in its columns differ)",
    "order": (
        "it was saved with other shuffle, sample, repeat, take or filter steps, or with another "
        "mix or grouping"
    ),
    "seed": "it was saved with seed={saved}, but this loader has seed={own}",
    "global_batch": (
        "it was saved with a global batch (batch size times ranks) of {saved}, "
        "but this loader's is {own}"
    ),
}


def save(identity: Mapping[str, Any], epoch: int, step: int) -> dict[str, Any]:
    """`epoch` and `step` are those of the next batch that the caller would get."""
    return {
        "version": VERSION,
        **identity,
        "data": str(identity["data"]),
        "epoch": epoch,
        "step": step,
    }


def load(identity: Mapping[str, Any], state: Mapping[str, Any], hint: str) -> tuple[int, int]:
    """`hint` says how this dataset may differ from the one that the same code once made."""
    if not isinstance(state, Mapping) or "version" not in state:
        raise UsageError(f"This is not a loader's state_dict(): {state!r:.200}")
    if state["version"] not in (1, VERSION):
        raise UsageError(
            f"The state has format version {state['version']!r}, but this Feedline reads up to "
            f"version {VERSION}. Upgrade Feedline."
        )
    if state["version"] == 1:
        state = {**state, "content": identity["content"]}
    if missing := [name for name in [*_OTHER, "epoch", "step"] if name not in state]:
        raise UsageError(f"The state is incomplete: it lacks {missing}.")
    for name, message in _OTHER.items():
        if state[name] not in (identity[name], former(identity[name])):
            why = message.format(saved=state[name], own=identity[name])
            fix = f" {hint}" if hint and name == "data" else ""
            raise UsageError(f"Cannot resume from this state: {why}.{fix}")
    if (own := identity.get("access")) != state.get("access", own):
        raise UsageError(
            f'Cannot resume from this state: its source was "{state["access"]}" and is "{own}" '
            "now, as when files move between a disk and a server, and the two are shuffled "
            "differently. Read the data from where it was, or start a new epoch with set_epoch()."
        )
    if state.get("read_ahead"):
        raise UsageError(
            f"Cannot resume from this state: {READ_AHEAD} To go on from this checkpoint and "
            'perhaps miss one batch, delete "read_ahead" from the state.'
        )
    epoch, step = int(state["epoch"]), int(state["step"])
    if epoch < 0 or step < 0:
        raise UsageError(f"The state is damaged: it names epoch {epoch}, step {step}.")
    return epoch, step
