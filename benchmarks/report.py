"""Markdown tables from the results: `python -m benchmarks.report results.json`."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

from .workloads import BASES, CONTENDERS, TARGETS

Turn = list[dict[str, Any]]  # What each process of a contender measured in one round.
FIRST, SECOND, LATER, ALL = slice(1), slice(1, 2), slice(1, None), slice(None)


def rate(turn: Turn, part: slice) -> float:
    """Samples a second over some of the epochs, or 0 if the turn ended before them."""
    spans = [process["epochs"][part] for process in turn]
    return sum(
        sum(epoch["samples"] for epoch in span) / sum(epoch["seconds"] for epoch in span)
        for span in spans
        if span
    )


def rates(turns: list[Turn], part: slice) -> list[float]:
    return [rate(turn, part) for turn in turns]


def best(turns: list[Turn]) -> list[float]:
    """A peer's figure in each round: the better of its first epoch and its later ones."""
    return [max(rate(turn, FIRST), rate(turn, LATER)) for turn in turns]


def fastest_peer(contenders: dict[str, list[Turn]]) -> str | None:
    peers = [name for name in contenders if CONTENDERS[name].is_peer]
    return max(peers, key=lambda name: median(best(contenders[name])), default=None)


def _times(ours: list[float], theirs: list[float]) -> float:
    """Taken round by round, so that a slow spell of the machine cancels out."""
    return median([a / b for a, b in zip(ours, theirs, strict=False) if a and b] or [0])


def _ratio(ours: list[float], theirs: list[float]) -> str:
    times = _times(ours, theirs)
    return f"{times:.2f}x" if times else ""


def _peak(turns: list[Turn]) -> str:
    return f"{max(sum(process['memory'] for process in turn) for turn in turns) / 1e6:,.0f}"


def _rate(values: list[float]) -> str:
    values = [value for value in values if value]
    if not values:
        return ""
    return f"{median(values):,.0f} ±{(max(values) - min(values)) / 2 / median(values):.0%}"


def _table(title: str, columns: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in rows]
    head = [f"### {title}", "", f"| {' | '.join(columns)} |", "|---" * len(columns) + "|"]
    return "\n".join([*head, *lines]) if lines else ""


def _targets(turns: dict, gil: dict[str, list[float]]) -> Iterator[list[str]]:
    for name, (who, target) in TARGETS.items():
        contenders = turns.get(name, {})
        if who in contenders and (peer := fastest_peer(contenders)):
            part = FIRST if who == "feedline-in-pytorch" else ALL
            ours, theirs = rates(contenders[who], part), best(contenders[peer])
            verdict = "met" if _times(ours, theirs) >= target else "missed"
            shares = gil.get(f"{name}, first epoch")
            yield [
                *(f"`{name}`", who, _rate(ours), peer, _rate(theirs)),
                *(f"**{_ratio(ours, theirs)}**", f"{target}x, {verdict}", _peak(contenders[who])),
                f"{median(shares):.1%}" if shares else "",
            ]


def _headline(turns: dict) -> Iterator[list[str]]:
    for name, contenders in turns.items():
        if "feedline" in contenders and (peer := fastest_peer(contenders)):
            ours, theirs = contenders["feedline"], best(contenders[peer])
            ratios = [_ratio(rates(ours, part), theirs) for part in (FIRST, SECOND, LATER)]
            unindexed = _ratio(rates(contenders.get("feedline-no-seek", []), ALL), theirs)
            yield [f"`{name}`", peer, _rate(theirs), *ratios, unindexed]


def _pairs(turns: dict, pairs: dict[str, str], figure: Callable) -> Iterator[list[str]]:
    for name, contenders in turns.items():
        for a, b in pairs.items():
            if a in contenders and b in contenders:
                yield [f"`{name}`", a, b, *figure(contenders[a], contenders[b])]


def _both(ours: list[Turn], other: list[Turn]) -> list[str]:
    return [_ratio(rates(ours, part), rates(other, part)) for part in (FIRST, LATER)]


def _details(contenders: dict[str, list[Turn]]) -> Iterator[list[str]]:
    peer = fastest_peer(contenders)
    theirs = best(contenders[peer]) if peer else []
    for name in filter(contenders.__contains__, CONTENDERS):
        turns = contenders[name]
        epochs = [[epoch for process in turn for epoch in process["epochs"]] for turn in turns]
        cpu = median(sum(e["cpu"] for e in es) / sum(e["samples"] for e in es) for es in epochs)
        yield [
            name,
            *(_rate(rates(turns, part)) for part in (FIRST, LATER)),
            *(_ratio(rates(turns, part), theirs) for part in (FIRST, LATER)),
            f"{cpu * 1e6:,.1f}",
            _peak(turns),
            f"{median(turn[0]['first_batch'] for turn in turns) * 1e3:,.0f}",
        ]


def _gil(name: str, shares: list[float]) -> list[str]:
    share = median(shares)
    return [name, f"{share:.1%}", f"{max(shares):.1%}", f"{1 / share:.0f}" if share else ""]


def markdown(results: dict[str, Any]) -> str:
    turns = results["turns"]
    epochs = ["First epoch", "Later epochs"]
    limits = ["Target", "Peak MB", "GIL"]
    scaling = dict.fromkeys(("feedline", "feedline-2-processes"), "feedline-1-thread")
    ports = {"feedline.tf1": "queues", "feedline.tf1-single": "queues-single"}
    sections = [
        f"{results['processor']}, {results['threads']} threads. Rates are samples a second: the "
        f"median of {results['rounds']} rounds, ± half their range.",
        *(f"**Failed:** {what}" for what in results["failed"]),
        *(f"**Skipped:** {who}, which is not installed." for who in results.get("skipped", ())),
        _table(
            "Targets",
            ["Workload", "Contender", "Rate", "Fastest peer", "Its rate", "Ratio", *limits],
            _targets(turns, results.get("gil", {})),
        ),
        _table(
            "Feedline against the fastest peer",
            ["Workload", "Peer", "Its rate", epochs[0], "Second", epochs[1], "`seek_cache=0`"],
            _headline(turns),
        ),
        _table(
            "Scaling", ["Workload", "Contender", "Against", *epochs], _pairs(turns, scaling, _both)
        ),
        _table(
            "The same TensorFlow 1 program",
            ["Workload", "Contender", "Against", "Ratio"],
            _pairs(turns, ports, lambda a, b: [_ratio(rates(a, ALL), best(b))]),
        ),
        _table(
            "Packed and larger inputs",
            ["Workload", "Against", *epochs],
            (
                [f"`{a}`", f"`{b}`", *_both(turns[a]["feedline"], turns[b]["feedline"])]
                for a, b in BASES.items()
                if a in turns and "feedline" in turns.get(b, ())
            ),
        ),
        _table(
            "The GIL",
            ["Workload", "CPU time that holds it", "Worst round", "Threads that would fill it"],
            (_gil(name, shares) for name, shares in results.get("gil", {}).items()),
        ),
        _table(
            "Import time",
            ["Statement", "ms"],
            ([name, f"{time * 1e3:.0f}"] for name, time in results.get("import", {}).items()),
        ),
    ]
    columns = ["Contender", *epochs, "First / peer", "Later / peer"]
    columns += ["CPU µs a sample", "Peak MB", "First batch, ms"]
    sections += [_table(f"`{name}`", columns, _details(rows)) for name, rows in turns.items()]
    return "\n\n".join(filter(None, sections)) + "\n"


if __name__ == "__main__":
    print(markdown(json.loads(Path(sys.argv[1]).read_text())), end="")
