"""The one way in which written files get their names.

The invariant: at every instant one whole set exists, the old or the new, and nothing is removed but
what is being replaced. It holds after an error, Ctrl-C, a kill or a power cut at any point.

Each writer of NAME has a folder in the hidden `.NAME.partial`, where its files wait until all are
complete and on disk. It then lists its steps, each a rename or a removal, in a journal, and takes
them. The first step decides. Before it, the old set is untouched and the journal means nothing.
After it, the new set counts: `unfinished` tells readers where its files are, and whoever publishes
NAME next takes the remaining steps first.

No hard link is needed, no folder is renamed but one that a caller stages, and only `.NAME.partial`
is listed, so the cost does not depend on what else lies beside the output.
"""

import errno
import json
import os
import re
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import BinaryIO

from feedline.errors import StorageError
from feedline.io import locks

Steps = Mapping[str, bool]
"""Names beside the output, in order: True to give one its new file, and False to remove it."""

BUFFER_BYTES = 1 << 15

_SYNCS_AT_ONCE = 16
_SYNC_AHEAD_BYTES = 8 << 20
_WRITER = "[0-9a-f]{24}"  # When it began, and a random number.
_STAGED = re.compile(rf"(?<![^/])\.[^/]+\.partial/{_WRITER}/new/(?=[^/]+$)")


class Publication:
    """One writer's new files for `output`. It must be closed, whether or not it has published.

    Writers of one name may work side by side. They publish in turn, and the last one's set stays.
    """

    file: BinaryIO
    """Its lock shows that this writer lives. A writer of one file writes it here, and calls
    `adopt`, so that a program with a thousand open writers needs no more than as many files."""

    def __init__(self, output: str) -> None:
        self.output = output
        self._root = _root(os.path.join(os.getcwd(), output))  # The working folder may change.
        self.parent = os.path.dirname(self._root)
        self._folder = os.path.join(self._root, f"{time.time_ns():016x}{os.urandom(4).hex()}")
        self._has_turn = False
        _make_folders(self.parent)
        try:
            with self.turn():
                self._clear_leftovers(finish=False)  # An unfinished set may be this one's input.
                os.makedirs(self.path(""))
                self._try_renaming()
                self.file = open(self.scratch("file"), "wb", BUFFER_BYTES)  # noqa: SIM115
                locks.take(self.file)
        except BaseException:
            self.close()
            raise

    def path(self, name: str) -> str:
        """Where to write the file that will be published as `name`."""
        return os.path.join(self._folder, "new", name)

    def scratch(self, name: str) -> str:
        """A place for a file that will not be published."""
        return os.path.join(self._folder, name)

    def adopt(self, name: str) -> None:
        """Makes `file` the one to be published as `name`. This ends its lock, so hold the turn."""
        self.file.close()
        os.replace(self.scratch("file"), self.path(name))

    @property
    def overtaken(self) -> bool:
        """Whether a writer that began later has published, or has taken this one for dead."""
        return os.path.exists(self.scratch("overtaken")) or not os.path.exists(self._folder)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keeps other writers of this name from starting or publishing. It may be nested."""
        if self._has_turn:
            yield
            return
        with locks.exclusive(self._root):
            try:
                self._has_turn = True
                yield
            finally:
                self._has_turn = False

    @contextmanager
    def publishing(self) -> Iterator[None]:
        """The turn in which to look at what will be replaced, and then to `commit`."""
        with self.turn():
            self._clear_leftovers(finish=True)
            yield

    def commit(self, steps: Steps) -> None:
        """Takes the steps, as one change. Files keep their mode, and symbolic links stay."""
        self._prepare(steps)
        if len(steps) > 1:
            with open(self.scratch("journal"), "w", encoding="ascii") as journal:
                json.dump(steps, journal)
            for path in (journal.name, self.path(""), self._folder, self._root, self.parent):
                sync(path)
        try:
            _take_steps(self._folder, steps)
        except OSError as error:
            if _decided(self._folder):
                error.add_note(
                    f"The new files are complete, but some still wait in {self._root}. Keep that "
                    f"folder: the next writer of {self.output} moves them."
                )
            raise
        for folder in _writers(self._root):
            if folder < self._folder:
                with suppress(OSError):
                    open(os.path.join(folder, "overtaken"), "wb").close()

    def close(self) -> None:
        """Finishes a change that is decided, and otherwise throws the new files away."""
        with suppress(OSError):  # The next writer tries again.
            try:
                with self.turn():
                    self._let_go()
                    _clear(self._folder)
            finally:
                self._let_go()

    def _let_go(self) -> None:
        with suppress(OSError, AttributeError):  # The disk is full, or it was never opened.
            self.file.close()

    def _try_renaming(self) -> None:
        open(self.scratch("probe"), "wb").close()
        try:
            os.replace(self.scratch("probe"), self.scratch("file"))
        except OSError as error:
            raise StorageError(
                f"{self.output}: files cannot be renamed here ({error.strerror}), so they cannot "
                "be written safely. Write to a local disk, and copy the result."
            ) from error

    def _clear_leftovers(self, finish: bool) -> None:
        for folder in _writers(self._root):
            if _decided(folder):
                if finish:
                    _clear(folder)
            elif folder != self._folder and not locks.is_held(os.path.join(folder, "file")):
                _clear(folder)

    def _prepare(self, steps: Steps) -> None:
        """Does all that can be done, and fails on all that can be foreseen, before any step."""
        paths = {name: os.path.join(self.parent, name) for name in steps}
        old = {name: status for name in steps if (status := status_of(paths[name], follow=True))}
        last = next(reversed(old.values()), None)  # The model for files that replace none.
        staged = []
        for name in filter(steps.__getitem__, steps):
            target = _behind_links(paths[name])
            if os.path.isdir(target):
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), target)
            _make_folders(os.path.dirname(paths[name]))
            if target != paths[name] and not os.access(os.path.dirname(target), os.W_OK):
                raise StorageError(f"{paths[name]} links to {target}, which cannot be written.")
            staged.append(self.path(name))
            for folder, folders, files in os.walk(self.path(name)):
                staged += (os.path.join(folder, entry) for entry in folders + files)
            if model := old.get(name, last):
                _copy_access(model, self.path(name))
        _sync_all(staged)


def unfinished(output: str) -> dict[str, str | None]:
    """The files of a set that is decided but not all in place: where each is, or None if it goes.

    Empty unless a writer of `output` was killed while publishing, or is publishing now.
    """
    for folder in _writers(_root(output)):
        if steps := _decided(folder):
            prefix = output.removesuffix(os.path.basename(output))  # Spelled as the caller does.
            places: dict[str, str | None] = {}
            for name, is_new in steps.items():
                final, staged = prefix + name, os.path.join(folder, "new", name)
                places[final] = (staged if status_of(staged) else final) if is_new else None
            return places
    return {}


def final_path(path: str) -> str:
    """The name that a file from `unfinished` will have. Any other path is returned as it is."""
    return _STAGED.sub("", path) if ".partial/" in path else path


def hidden_folder(output: str) -> str:
    """The name of the folder beside `output` in which its writers work."""
    return f".{os.path.basename(output)}.partial"


def status_of(path: str, follow: bool = False) -> os.stat_result | None:
    """Unlike `os.path`, this does not take a failing disk for a missing file."""
    try:
        return os.stat(path, follow_symlinks=follow)
    except FileNotFoundError:
        return None


def start_syncing(file: BinaryIO, start: int) -> int:
    """Has Linux write a file out from `start` while more is added, so that `sync` is soon done.

    Gives where to go on from. Pages stay cached, since only those on disk already are dropped.
    """
    if (end := file.tell()) - start < _SYNC_AHEAD_BYTES:
        return start
    with suppress(AttributeError, OSError):
        os.posix_fadvise(file.fileno(), start, end - start, os.POSIX_FADV_DONTNEED)
    return end


def sync(path: str) -> None:
    """Waits until a file, or a folder's list of names, is on disk, where the mount can tell."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except PermissionError:  # A folder can be open to writing alone.
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in locks.UNSUPPORTED:
            error.filename = path
            raise
    finally:
        os.close(descriptor)


def _sync_all(paths: list[str]) -> None:
    """Many at once, since a disk can then settle them together."""

    def sync_part(part: int) -> None:
        for path in paths[part::_SYNCS_AT_ONCE]:
            sync(path)

    if len(paths) <= _SYNCS_AT_ONCE:  # An unclosed writer gets here at exit, when no thread starts.
        list(map(sync, paths))
    else:
        with ThreadPoolExecutor(_SYNCS_AT_ONCE, "feedline-sync") as pool:
            list(pool.map(sync_part, range(_SYNCS_AT_ONCE)))


def _root(output: str) -> str:
    return os.path.join(os.path.dirname(output), hidden_folder(output))


def _writers(root: str) -> list[str]:
    try:
        names = os.listdir(root)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EACCES):
            return []
        raise
    return [os.path.join(root, name) for name in names if re.fullmatch(_WRITER, name)]


def _parent(folder: str) -> str:
    """The folder of the output that a writer's folder is for."""
    return os.path.dirname(os.path.dirname(folder))


def _decided(folder: str) -> Steps:
    """The steps in a writer's journal, if the first has been taken."""
    try:
        with open(os.path.join(folder, "journal"), encoding="ascii") as journal:
            steps = dict(json.load(journal))
        first, is_new = next(iter(steps.items()))
        if any(os.path.isabs(name) or ".." in name.split("/") for name in steps):
            return {}  # It came with downloaded data, and must not reach beyond its folder.
    except (FileNotFoundError, ValueError, TypeError, StopIteration):
        return {}  # A journal is whole and on disk before the first step.
    gone = os.path.join(folder, "new", first) if is_new else os.path.join(_parent(folder), first)
    return {} if status_of(gone) else steps


def _take_steps(folder: str, steps: Steps, again: bool = False) -> None:
    """`again` passes over the steps that have been taken already."""
    changed = set()
    for number, (name, is_new) in enumerate(steps.items()):
        target = os.path.join(_parent(folder), name)
        if is_new:
            staged, target = os.path.join(folder, "new", name), _behind_links(target)
            if not again or status_of(staged):
                _move(staged, target)
        else:
            with suppress(FileNotFoundError):
                os.unlink(target)
        if number:
            changed.add(os.path.dirname(target))
        else:  # No later step may reach the disk before the one that decides.
            sync(os.path.dirname(target))
    for path in changed:
        sync(path)
    with suppress(FileNotFoundError):
        os.unlink(os.path.join(folder, "journal"))


def _move(source: str, target: str) -> None:
    try:
        os.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy = _root(target) + "-copy"  # A link leads to another disk.
        shutil.copyfile(source, copy)
        sync(copy)
        _copy_access(os.stat(source), copy)
        os.replace(copy, target)
        sync(os.path.dirname(target))
        os.unlink(source)


def _clear(folder: str) -> None:
    """Removes a writer's folder, once it has taken any steps that are decided."""
    if steps := _decided(folder):
        _take_steps(folder, steps, again=True)
    with suppress(FileNotFoundError):  # First, since without its files it would look decided.
        os.unlink(os.path.join(folder, "journal"))
        sync(folder)
    shutil.rmtree(folder, ignore_errors=True)


def _behind_links(path: str) -> str:
    status = status_of(path)
    return os.path.realpath(path) if status and stat.S_ISLNK(status.st_mode) else path


def _copy_access(model: os.stat_result, path: str) -> None:
    """As far as the mount has owners and modes, and this user may set them."""
    for owner, group in ((-1, model.st_gid), (model.st_uid, -1)):
        with suppress(OSError):
            os.chown(path, owner, group)
    with suppress(OSError):
        os.chmod(path, stat.S_IMODE(model.st_mode))


def _make_folders(path: str) -> None:
    if not os.path.isdir(path):
        _make_folders(parent := os.path.dirname(path))
        os.makedirs(path, exist_ok=True)
        sync(parent)
