"""`feedline preview`, and saving the contact sheets of other commands."""

import os
import tempfile
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from feedline.cli import console, pictures, recipes
from feedline.cli import source as sources
from feedline.dataset import tool_loader
from feedline.errors import DataError, UsageError

if TYPE_CHECKING:
    from PIL.Image import Image

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Where to save the contact sheet."),
]


def preview(
    source: sources.Source,
    output: Output = None,
    count: Annotated[
        int, typer.Option("--count", "-n", min=1, max=1024, help="How many samples to show.")
    ] = 16,
    seed: Annotated[int, typer.Option(min=0, help="Another seed picks other samples.")] = 0,
    labels: sources.Labels = "auto",
    root: sources.Root = None,
    field: sources.Field = None,
    settings: sources.Settings = None,
) -> None:
    """Save a contact sheet of labelled samples.

    The samples are picked at random, and shown with their masks and boxes. The sheet goes to
    feedline-preview.png unless you pass --output.
    """
    from feedline.preview.sheet import contact_sheet

    dataset = sources.open_source(source, labels, root, settings, field, to_view=True)
    first = sources.first_sample(dataset)
    dataset = sources.shuffled(dataset)
    if sources.has_encoded_images(first):
        dataset = dataset.map(*recipes.decoding(dataset, first))
    elif not pictures.is_array(first.get("image")):
        raise DataError(f"{source}: found no image to show. `feedline inspect` lists the features.")
    # Unreadable samples are passed over, but not for long: the whole source may be missing.
    with tool_loader(dataset, seed=seed, max_errors=10 * count) as loader:
        samples = list(islice(loader, count))
        console.report_skipped(loader.errors)
    if not samples:
        raise DataError(f"{source}: no image could be read.")
    saved = save_sheet(contact_sheet(samples, dataset.classes), output, "preview", source)
    console.say(f"Saved {console.count(len(samples), 'sample')} to {saved}")


def save_sheet(sheet: "Image", output: Path | None, command: str, source: str | None) -> Path:
    """Saves to `output`, or else here, unless here is in the data, where it would be a sample."""
    from PIL import Image

    if output is None:
        output = Path(f"feedline-{command}.png")
        if source is not None and Path.cwd().is_relative_to(os.path.realpath(source)):
            output = Path(tempfile.mkdtemp(prefix="feedline-")) / output
    output = Path(os.path.expanduser(output))
    format = Image.registered_extensions().get(output.suffix.lower())
    if format not in ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "PDF"):
        raise UsageError(f"{output}: give the sheet a name that ends in .png or .jpg.")
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".feedline-", dir=output.parent) as scratch:
        sheet.save(whole := Path(scratch, output.name), format)
        whole.replace(output)
    return output
