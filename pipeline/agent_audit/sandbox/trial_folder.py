"""One trial's temporary folder, and the supervision that ends its processes."""

import os
import shlex
import shutil
import socket
import sys
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal, Self

from agent_audit.limits import MIB
from agent_audit.sandbox.limits import Limits

_SUPERVISOR = Path(__file__).with_name("supervisor.py")


class SetupError(Exception):
    """The trial's folder could not be made as its case asks."""


class UnreadableError(Exception):
    """Something that a trial left cannot be read. The message is the cause."""


class TrialFolder:
    """A context manager. Leaving it ends every supervised process and removes the folder.

    Commands can write in `work`, `home`, `scratch` and `shared`, and read `skill_tree`, `commands`, `packages`
    and the `libraries` that stand-in commands run on.
    The skill's own folder, `skill`, and its plugin's root, `plugin`, are that tree or lie in it.
    `agent` is for an agent program's own settings, and is mounted only on request.
    They never see `private`, which holds all that runs or is trusted outside the sandbox. To them the folder
    is at `seen_at`, so that an ended trial can be restored with its absolute paths intact.
    """

    def __init__(self, seen_at: Path | None = None) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="trial-")).resolve()
        self.seen_at = seen_at or self.root
        self.packages: Path | None = None
        self.libraries: Sequence[Path] = ()
        self.agent = self.root / "agent"
        self.shared = self.root / "shared"
        self.work = self.root / "work"
        self.home = self.root / "home"
        self.scratch = self.root / "scratch"
        self.skill_tree = self.skill = self.root / "skill"
        self.plugin: Path | None = None
        self.commands = self.root / "bin"
        self.private = self.root / "private"
        writable = (self.work, self.home, self.scratch, self.shared, self.agent)
        for folder in (*writable, self.skill, self.commands, self.private):
            folder.mkdir()
        self._pipe = self.private / "supervisor"
        self._pipe_fd: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end_processes()
        shutil.rmtree(self.root, ignore_errors=True)
        if self.root.exists():
            _restore_permissions(self.root)
            shutil.rmtree(self.root, ignore_errors=True)

    def inside(self, path: Path) -> str:
        """One of this folder's paths, as commands see it."""
        return str(self.seen_at / path.relative_to(self.root))

    def end_processes(self) -> None:
        """End all that was supervised so far. New commands can be supervised afterwards."""
        if self._pipe_fd is not None:
            os.close(self._pipe_fd)
            self._pipe_fd = None

    def clear_mount_points(self) -> None:
        """Call between commands. The sandbox's /tmp is `scratch`, so it may hold the way to our own folders.

        A command could leave a link there, which bubblewrap would follow while it still sees the whole disk.
        """
        if self.seen_at.is_relative_to("/tmp"):
            with suppress(FileNotFoundError):
                (self.scratch / self.seen_at.parts[2]).rename(self.private / f"used-{uuid.uuid4().hex}")

    def supervise(
        self,
        command: Sequence[str],
        scope: Literal["session", "group"],
        keep: Iterable[str] = (),
        limits: Limits | None = None,
    ) -> list[str]:
        """The command, made to end with the trial and to inherit only the variables in `keep`."""
        if self._pipe_fd is None:
            # A new name each time, since reopening a pipe could save a process that was told to end.
            self._pipe = self.private / f"supervisor-{uuid.uuid4().hex}"
            os.mkfifo(self._pipe)
            self._pipe_fd = os.open(self._pipe, os.O_RDWR)
        return [
            sys.executable,
            "-I",
            "-S",
            str(_SUPERVISOR),
            str(self._pipe),
            scope,
            ",".join(keep),
            f"{limits.memory_bytes},{limits.processes},{limits.disk_bytes}" if limits else "",
            *command,
        ]

    def listen(self, path: Path) -> socket.socket:
        """A Unix socket, by which a sandbox that has no network reaches this process."""
        listener = socket.socket(socket.AF_UNIX)
        # A socket's path may have only 107 bytes, and the temporary folder's may be longer.
        parent = os.open(path.parent, os.O_RDONLY)
        try:
            listener.bind(f"/proc/self/fd/{parent}/{path.name}")
        finally:
            os.close(parent)
        return listener

    def read_start_error(self) -> str | None:
        """The cause, if a supervised program could not be started."""
        path = self._pipe.with_suffix(".error")
        return path.read_text(errors="replace") if path.exists() else None

    def read_broken_limit(self) -> str | None:
        """What a command used too much of, if one was stopped for that."""
        path = self.private / "limit"
        return path.read_text() if path.exists() else None

    def write_launcher(self, name: str, command: Sequence[str]) -> Path:
        """A program that runs the command with its own arguments added."""
        path = self.private / name
        path.write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'))
        path.chmod(0o700)
        return path

    def shorten(self, text: str) -> str:
        """The text without this trial's paths. What is in the work folder becomes relative."""
        names = {
            f"{self.inside(self.work)}/": "",
            self.inside(self.work): ".",
            self.inside(self.skill): "<skill>",
            self.inside(self.home): "~",
            str(self.seen_at): "<trial>",
        }
        for path, name in names.items():
            text = text.replace(path, name)
        return text.replace(self.seen_at.name, "<trial>")


def write_inside(root: Path, name: str, data: bytes, *, executable: bool = False) -> None:
    inner = PurePosixPath(name)
    if inner.is_absolute() or ".." in inner.parts:
        raise SetupError(f"{name} is outside the trial's folder. Give it a relative path.")
    try:
        (root / inner).parent.mkdir(parents=True, exist_ok=True)
        (root / inner).write_bytes(data)
        (root / inner).chmod(0o755 if executable else 0o644)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise SetupError(f"{name} cannot be written: {cause}. Give it another name.") from error


def read_regular(path: Path, most_bytes: int) -> bytes:
    """Read a file that a command may have swapped for a link or a pipe. Raises `UnreadableError`."""
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > most_bytes:
                raise UnreadableError(f"it is over the limit of {most_bytes / MIB:g} MiB")
            return file.read(size)
    except OSError as error:
        raise UnreadableError(f"it cannot be opened: {error.strerror}") from error


def _restore_permissions(root: Path) -> None:
    """Give back the permissions that a command took from its folders."""
    for parent, names, _ in os.walk(root):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
