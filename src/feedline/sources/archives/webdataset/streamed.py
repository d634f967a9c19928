"""Gathers the members of a shard into samples as they pass, in whatever order they lie."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from feedline.errors import DataError
from feedline.io.paths import is_image
from feedline.sources.archives.webdataset import layout as layouts
from feedline.sources.archives.webdataset.layout import Layout


@dataclass(slots=True)
class Sample:
    name: str
    members: dict[str, bytes | DataError] = field(default_factory=dict)
    """By extension."""
    size: int = 0
    error: DataError | None = None

    def pick(self, name: str, layout: Layout) -> tuple[str, bytes | DataError]:
        """The extension and the content of the member for this field."""
        extensions = layout.fields[name].extensions
        for extension in extensions:
            if extension in self.members:
                return extension, self.members[extension]
        return extensions[0], self.error or layouts.missing(self.name, name, layout)

    def is_whole(self, layout: Layout) -> bool:
        return not any(self.members.keys().isdisjoint(f.extensions) for f in layout.fields.values())


def samples(members: Iterable[tuple[str, bytes | DataError]], layout: Layout) -> Iterator[Sample]:
    """Each sample once it is whole and its neighbouring members have passed, and then the rest."""
    wanted = {extension for each in layout.fields.values() for extension in each.extensions}
    waiting: dict[str, Sample] = {}
    passed: set[int] = set()
    last, held, damage, others = Sample(""), 0, None, set[str]()

    def release(name: str) -> Sample:
        nonlocal held
        held -= waiting[name].size
        passed.add(hash(name))
        return waiting.pop(name)

    for name, content in members:
        base, extension = layouts.split(name, layout.plain)
        if not name and isinstance(content, DataError):
            damage = content
        if extension not in wanted:
            if extension and len(others) < layouts.SHOWN_EXTENSIONS:
                others.add(extension)
            if not (extension and is_image(name)) or hash(base) in passed:
                continue
            content = b""  # A photo is never left out in silence, so its sample has to fail.
        if last.name != base and last.name in waiting and last.is_whole(layout):
            yield release(last.name)
        if base in waiting and extension in waiting[base].members:
            yield release(base)
        last = waiting.setdefault(base, Sample(base))
        size = layouts.held_bytes(content)
        last.members[extension], last.size, held = content, last.size + size, held + size
        while held - last.size > layouts.MOST_WAITING:
            oldest = release(next(name for name in waiting if name != base))
            oldest.error = DataError(
                f"a member of this sample is missing, or lies over {layouts.MOST_WAITING >> 20} "
                "MiB away. Read a plain, local copy, or make the shard with `tar --sort=name`."
            )
            yield oldest
    yield from sorted(waiting.values(), key=lambda sample: not sample.is_whole(layout))
    if damage or (others and not last.name):
        yield Sample("", error=damage or layouts.none_wanted(sorted(others)))
