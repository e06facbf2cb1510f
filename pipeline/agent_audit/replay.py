"""A command that may have to start again from the beginning, because its model answers between invocations.

Such a command must ask the same questions each time, so it must start from the same files. What it writes is
noted here, and taken back unless it reaches its end.
"""

import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from agent_audit.records.record import digest


@dataclass
class _Written:
    """`before` is None for a new file. `stamp` tells our last write from anyone else's."""

    before: bytes | None
    stamp: tuple[int, int] | None


class Replay:
    """`seed` is the same each time that one command starts again, and differs between commands."""

    def __init__(self, seed: Callable[[], str]) -> None:
        self.when_kept: list[Callable[[], None]] = []
        self._seed = seed
        self._named = Counter[str]()
        self._files: dict[Path, _Written] = {}
        self._folders: list[Path] = []
        self._parents: set[Path] = set()

    def name(self, *content: object) -> str:
        """An id that is the same in each replay. Equal content gets another id each time that it is named."""
        key = digest(*content)
        self._named[key] += 1
        return digest(self._seed(), key, self._named[key])[:12]

    def unname(self, *content: object) -> None:
        """Give back the last id of this content, since nothing came of it."""
        self._named[digest(*content)] -= 1

    def note_folder(self, path: Path) -> None:
        """The folder is new, and all that will be in it is this command's."""
        self._folders.append(path)

    @contextmanager
    def note_write(self, path: Path) -> Iterator[None]:
        if path.is_dir() or any(map(path.is_relative_to, self._folders)):
            yield
            return
        known = self._files.get(path)
        if known is None or known.stamp != _stamp(path):
            known = self._files[path] = _Written(path.read_bytes() if path.is_file() else None, None)
        self._parents.update(one for one in (path, *path.parents) if not one.exists())
        try:
            yield
        finally:
            known.stamp = _stamp(path)

    def keep(self) -> None:
        for action in self.when_kept:
            action()

    def take_back(self, restore: Callable[[Path, bytes], None]) -> None:
        """A file that someone else has changed since is left as it is."""
        for path, written in reversed(self._files.items()):
            if path.is_file() and written.stamp == _stamp(path):
                if written.before is None:
                    path.unlink()
                else:
                    restore(path, written.before)
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)
        for folder in sorted(self._parents, reverse=True):
            with suppress(OSError):
                folder.rmdir()


CURRENT: ContextVar[Replay | None] = ContextVar("replay", default=None)


@contextmanager
def replaying(replay: Replay | None) -> Iterator[None]:
    """With None, what the block writes stays, however the command ends."""
    token = CURRENT.set(replay)
    try:
        yield
    finally:
        CURRENT.reset(token)


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size
