"""`feedline demo`: the main job, with nothing to set up."""

import random
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from feedline.cli import console, recipes
from feedline.cli import source as sources
from feedline.cli.preview import Output, save_sheet
from feedline.dataset import tool_loader
from feedline.errors import DataError

_BATCH = 64
_SHOWN = 16
_CORNERS = {"circle": 48, "square": 4, "triangle": 3}
_DRAWN_EACH = 128


def demo(
    folder: Annotated[
        str | None,
        typer.Argument(metavar="[FOLDER]", help="Your photos. Without it, samples are drawn."),
    ] = None,
    output: Output = None,
    labels: sources.Labels = "auto",
) -> None:
    """Run a shuffled, augmented epoch, and save a contact sheet.

    It prints the rate and the bottleneck. The sheet goes to feedline-demo.png unless you pass
    --output.
    """
    if folder is not None:
        return _run(folder, labels, output)
    with tempfile.TemporaryDirectory(prefix="feedline-") as scratch:
        console.say("No folder was given, so this draws some JPEGs of shapes to work on.")
        _draw_shapes(Path(scratch))
        _run(scratch, labels, output)
    console.say("Now try your own photos: feedline demo FOLDER")


def _run(folder: str, labels: str, output: Path | None) -> None:
    dataset = sources.open_source(folder, labels)
    first, total = sources.first_sample(dataset), sources.length(dataset)
    if not sources.has_encoded_images(first):
        raise DataError(f"{folder}: found no images.")
    if total is not None:
        classes = list(dataset.classes or ())
        names = ", ".join(classes[:6]) + (", ..." if len(classes) > 6 else "")
        within = (
            f" in {console.count(len(classes), 'class', 'classes')}: {names}" if classes else ""
        )
        console.say(console.plain(console.count(total, "image") + within))
    steps = [*recipes.decoding(dataset, first), *recipes.Preset.IMAGENET.steps()]
    batches = sources.shuffled(dataset).map(*steps).batch(_BATCH)
    console.say(f"\n{batches.explain()}\n")

    done, start = 0, time.perf_counter()
    with tool_loader(batches) as loader:
        with console.progress() as bar:
            task = bar.add_task("One epoch", total=total)
            for batch in loader:
                done += len(batch["image"])
                bar.update(task, completed=done)
        seconds, stats = time.perf_counter() - start, loader.stats()
        console.report_skipped(loader.errors)
    if not done:
        raise DataError(f"{folder}: no image could be read.")
    rate = f"{done / seconds:,.0f} images a second"
    console.say(
        f"One epoch of {console.count(done, 'image')} took {seconds:.2f} s: {rate}.", "bold"
    )
    console.say(stats.bottleneck)

    failed = {error.key for error in loader.errors}
    readable = dataset.filter(lambda sample: sample["key"] not in failed) if failed else dataset
    sheet = sources.shuffled(readable).map(*steps).preview(_SHOWN)
    console.say(f"Saved a contact sheet to {save_sheet(sheet, output, 'demo', folder)}")


def _draw_shapes(folder: Path) -> None:
    from PIL import Image, ImageDraw

    rng = random.Random(0)
    # Grain makes the files about as hard to decode as photos of their size.
    grain = Image.merge("RGB", [Image.effect_noise((500, 375), 24)] * 3)
    for name, corners in _CORNERS.items():
        (folder / name).mkdir()
        for number in range(_DRAWN_EACH):
            hue = rng.randrange(360)
            image = Image.new("RGB", grain.size, f"hsv({hue},35%,100%)")
            circle = (rng.randint(220, 280), rng.randint(170, 205), rng.randint(70, 120))
            ink = f"hsv({(hue + 180) % 360},100%,55%)"
            ImageDraw.Draw(image).regular_polygon(circle, corners, rng.randrange(360), ink)
            Image.blend(image, grain, 0.2).save(folder / name / f"{number}.jpg", quality=90)
