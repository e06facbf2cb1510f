"""Read a skill, or one file, as it was committed. The work tree is never touched."""

import io
import os
import tempfile
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_FILE_BYTES, MIB
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill import layout
from agent_audit.skill.git_changes import find_old_main
from agent_audit.skill.git_command import EXECUTABLE, LINK, SUBMODULE
from agent_audit.skill.git_commits import Commit, enter_submodule
from agent_audit.skill.read import read_skill
from agent_audit.skill.versions import assemble, screen_earlier
from agent_audit.text.read import decode


class _MissingFilesError(AuditError):
    pass


class _Row(NamedTuple):
    parts: tuple[str, ...]
    mode: bytes
    id: bytes


class _Entry(NamedTuple):
    path: Path
    mode: bytes
    data: bytes


@dataclass
class Checkout:
    """A scratch folder, `top`, in which the files of a commit are laid out as they are asked for."""

    commit: Commit
    top: Path
    _asked: set[tuple[str, ...]] = field(default_factory=set)

    def place_of(self, path: Path) -> Path:
        """Where a path of the work tree lies here."""
        return self.top / path.relative_to(self.commit.root)

    def fetch(self, place: Path) -> None:
        """Lay out a file or a folder, and the links and submodules on the way to it."""
        path, top = os.path.normpath(place) + os.sep, f"{self.top}{os.sep}"
        parts = tuple(path.removeprefix(top).split(os.sep)[:-1])  # noqa: PTH206 - Path is slow, and most places are missing
        if not path.startswith(top) or any(parts[:n] in self._asked for n in range(len(parts) + 1)):
            return
        self._asked.add(parts)
        if entries := _read_tree(self.commit, parts):
            for entry in entries:
                self._lay_out(entry)
            self.fetch(Path(os.path.realpath(path)))

    def _lay_out(self, entry: _Entry) -> None:
        place = self.place_of(entry.path)
        if os.path.lexists(place) or not Path(os.path.realpath(place)).is_relative_to(self.top):
            return
        place.parent.mkdir(parents=True, exist_ok=True)
        if entry.mode == LINK:
            place.symlink_to(os.fsdecode(entry.data))
        else:
            place.write_bytes(entry.data)
            place.chmod(0o755 if entry.mode == EXECUTABLE else 0o644)

    def read_skill(self, main: Path, today: Skill, exclude: Sequence[Path] = ()) -> tuple[Skill, Skill]:
        """The skill whose main file was `main`: as it lies here, and as an earlier version of today's."""
        place = self.place_of(main)
        owns_folder = today.kind == "skill" or layout.pick_maiden_prompt(today.root) == today.path
        self.fetch(place.parent if owns_folder else place)
        self.fetch(Path(os.path.realpath(place)))
        try:
            laid = read_skill(place, exclude=exclude, committed=self.top, fetch=self.fetch)
            old_main = replace(laid.main, path=today.main.path)
        except _MissingFilesError:
            raise
        except AuditError:
            # The edit may be the one that mends the frontmatter. The other files are found without it.
            data = place.read_bytes()
            old_main = SkillFile(today.main.path, data, decode(data, place))
            place.unlink()
            place.write_bytes(f"---\nname: earlier\n---\n{old_main.text}".encode())
            laid = read_skill(place, exclude=exclude, committed=self.top, fetch=self.fetch)
        return laid, screen_earlier(assemble(today, [old_main, *laid.files[1:]]), today)


@contextmanager
def check_out(commit: Commit) -> Iterator[Checkout]:
    with tempfile.TemporaryDirectory() as scratch:
        # A skill that is the whole repository keeps its folder's name.
        top = Path(scratch).resolve() / (commit.root.name or "top")
        try:
            yield Checkout(commit, top)
        except (AuditError, OSError) as error:
            problem = str(error).replace(f"{top}{os.sep}", "")
            raise AuditError(f"The skill at {commit.ref} cannot be read. {problem}") from error


def read_skill_at(commit: Commit, skill: Skill) -> Skill:
    if (main := find_old_main(commit, skill)) is None:
        raise AuditError(f"{skill.path} is not in {commit.ref}. Name a commit that holds it.")
    with check_out(commit) as checkout:
        return checkout.read_skill(main, skill)[1]


def read_file_at(commit: Commit, path: Path) -> bytes | None:
    is_inside = path.is_relative_to(commit.root)
    entries = _read_tree(commit, path.relative_to(commit.root).parts) if is_inside else []
    return next((entry.data for entry in entries if entry.path == path), None)


def _read_tree(commit: Commit, parts: tuple[str, ...]) -> list[_Entry]:
    """The files at or under a path, or else the link that it leads through. Submodules are read too."""
    rows = _list_tree(commit)

    def select(wanted: tuple[str, ...], depth: int | None) -> list[_Row]:
        first, stop = (
            find(rows, wanted, key=lambda row: row.parts[:depth]) for find in (bisect_left, bisect_right)
        )
        return rows[first:stop]

    found = select(parts, len(parts)) or [row for n in range(len(parts)) for row in select(parts[:n], None)]
    blobs = [row for row in found if row.mode != SUBMODULE]
    entries = _read_blobs(commit, commit.root.joinpath(*parts), blobs) if blobs else []
    for row in found:
        if row.mode == SUBMODULE and ((inner := commit.root.joinpath(*row.parts)) / ".git").exists():
            entries += _read_tree(enter_submodule(commit, inner, row.id.decode()), parts[len(row.parts) :])
    return entries


@lru_cache(maxsize=4)
def _list_tree(commit: Commit) -> list[_Row]:
    lines = (
        line.split(b"\t", 1) for line in commit.ask("ls-tree", "-r", "-z", commit.id).split(b"\0") if line
    )
    return sorted(_Row(tuple(os.fsdecode(name).split("/")), *fields.split()[::2]) for fields, name in lines)


def _read_blobs(commit: Commit, path: Path, rows: Sequence[_Row]) -> list[_Entry]:
    wanted = b"".join(row.id + b"\n" for row in rows)
    lines: list[bytes] = []
    # In a partial clone git fetches what it lacks, and fails if it cannot.
    with suppress(AuditError):
        lines = commit.ask("cat-file", "--batch-check=%(objectsize)", given=wanted).splitlines()
    if not (lines and all(map(bytes.isdigit, lines))):
        raise _MissingFilesError(
            f"{path}: git lacks some of its files at {commit.ref}. Fetch that commit whole."
        )
    if sum(map(int, lines)) > MAX_FILE_BYTES:
        raise AuditError(f"{path} is over {MAX_FILE_BYTES // MIB} MiB at {commit.ref}. Drop {commit.flag}.")
    stream, entries = io.BytesIO(commit.ask("cat-file", "--batch", given=wanted)), []
    for row, size in zip(rows, map(int, lines), strict=True):
        stream.readline()
        entries.append(_Entry(commit.root.joinpath(*row.parts), row.mode, stream.read(size + 1)[:-1]))
    return entries
