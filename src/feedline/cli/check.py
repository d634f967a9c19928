"""`feedline check`: what is wrong with a dataset."""

import json
from typing import Annotated, Any

import typer

from feedline.cli import console
from feedline.cli import source as sources
from feedline.cli.findings import Report, examine
from feedline.errors import LabelError

_FAULTS = {"unreadable": "Unreadable", "missing": "Missing"}
_DOUBTS = "ambiguous_labels"
_ARGUMENTS = {
    "needs_dtype": "Values that uint8 would lose (Decode needs dtype=)",
    "needs_channels": "Bands that are not colours (Decode needs channels=)",
    "needs_background": "Drawn wholly in the alpha channel (Decode needs background=)",
    "needs_values": "Masks in colour or as JPEG (DecodeMask needs values=)",
    "needs_channel": "Masks in alpha or among bands (DecodeMask needs channel=)",
}
_REMARKS = {
    "flawed": "Flawed outside the pixels (they decode here; save them again for other tools)",
    "boxes_outside": "Boxes outside their image (geometry ops clip them)",
    "boxes_without_area": "Boxes of no area (FilterBoxes drops them)",
    "conflicting_duplicates": "Exact duplicates under different labels",
    "duplicates": "Exact duplicates",
    "empty_classes": "Classes without a readable sample",
    "misnamed": "Misnamed (they are decoded by content)",
    "unusual_modes": "Unusual modes (they are converted to the channels you ask for)",
    "rotated": "Rotated by EXIF (turned upright; with masks or boxes, Decode needs orient=)",
    "extreme_sizes": "Extreme sizes",
}
_BAR = 30


def check(
    source: sources.Source,
    as_json: Annotated[bool, typer.Option("--json", help="Print the full report as JSON.")] = False,
    show: Annotated[int, typer.Option(min=1, help="How many findings of a kind to list.")] = 10,
    labels: sources.Labels = "auto",
    root: sources.Root = None,
    field: sources.Field = None,
    settings: sources.Settings = None,
) -> None:
    """Decode everything, and report what is broken or odd.

    It finds unreadable and missing files, those that need an argument of Decode or DecodeMask,
    labels that could mean two things, misnamed formats, unusual modes, rotated photos, extreme
    sizes, boxes outside their image or of no area, exact duplicates, empty classes, the class
    balance and each mask value's share. The data is never changed. The exit status is 1 if anything
    is unreadable or missing, or the labels cannot be read as they are.
    """
    doubts: list[LabelError] = []
    dataset = sources.open_source(source, labels, root, settings, field, doubts=doubts)
    with console.progress() as bar:
        task = bar.add_task("Checking", total=sources.length(dataset))
        report = examine(dataset, lambda: bar.advance(task))
    report[_DOUBTS] = [
        {"kind": e.kind, "reason": str(e), "counts": e.counts, "fix": e.fix} for e in doubts
    ]
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        _print(report, show)
    if doubts or any(report[kind] for kind in _FAULTS):
        raise typer.Exit(1)


def _print(report: Report, show: int) -> None:
    for kind, title in (_FAULTS | _ARGUMENTS | _REMARKS).items():
        if findings := report[kind]:
            console.say(f"{title}: {len(findings):,}", "bold red" if kind in _FAULTS else "bold")
            for finding in findings[:show]:
                console.say("  " + console.plain(_describe(finding)))
            if len(findings) > show:
                console.say(
                    f"  ... and {len(findings) - show:,} more (see --show and --json)", "dim"
                )
            console.say()
    for doubt in report[_DOUBTS]:
        console.say(f"Samples with ambiguous labels: {sum(doubt['counts'].values()):,}", "bold red")
        console.say("  " + console.plain(doubt["reason"]))
        console.say(f"  {sources.HOW_TO_SET} The images were checked without labels.\n")
    if report["classes"]:
        print_balance(report["classes"], show)
    if values := report["mask_values"]:
        print_balance({v: values[v]["pixels"] for v in values}, show, ("Mask value", "Pixels"))
    if report["formats"]:
        console.say(
            "Formats: " + ", ".join(f"{n:,} {name}" for name, n in report["formats"].items())
        )
    for side, sizes in report["sizes"].items():
        console.say("{}: {min:,} to {max:,}, median {median:,}".format(side.title(), **sizes))
    faults = [f"{len(report[kind]):,} {kind}" for kind in _FAULTS if report[kind]]
    verdict = f"{console.count(report['readable'], 'sample')} readable"
    if needy := {finding["key"] for kind in _ARGUMENTS for finding in report[kind]}:
        verdict += f" ({len(needy):,} only with an argument)"
    colour = "red" if faults or report[_DOUBTS] else "yellow" if needy else "green"
    console.say(f"{verdict}, {', '.join(faults) or 'none unreadable'}.", colour)


def _describe(finding: Any) -> str:
    if isinstance(finding, str):
        return finding
    if "keys" in finding:
        pairs = list(zip(finding["keys"], finding["labels"], strict=True))
        more = f" and {len(pairs) - 4:,} more" if len(pairs) > 4 else ""
        return " = ".join(f"{key} ({label})" if label else key for key, label in pairs[:4]) + more
    details = [
        f"{name} {value}" if isinstance(value, int) else value
        for name, value in finding.items()
        if name != "key"
    ]
    return f"{finding['key']}: {', '.join(details)}"


def print_balance(
    classes: dict[str, int], show: int, headings: tuple[str, str] = ("Class", "Samples")
) -> None:
    ranked = sorted(classes.items(), key=lambda item: -item[1])
    total, most = max(sum(classes.values()), 1), max(ranked[0][1], 1)
    mark = "#" if console.out.options.ascii_only else "\N{FULL BLOCK}"
    rows = [(name, f"{n:,}", f"{n / total:.1%}", mark * -(-_BAR * n // most)) for name, n in ranked]
    if len(rows) > 2 * show:
        rows[show:-show] = [(f"... {len(rows) - 2 * show:,} more", "", "", "")]
    console.table((*headings, "Share", ""), rows, right=(headings[1], "Share"))
    console.say()
