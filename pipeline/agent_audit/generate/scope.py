"""Which statements the writer reads for claims, and in how many calls."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.skill.statements import prose_files, split_statements
from agent_audit.text.phrases import shorten

# When not all can be read, the main file gets this many statements for each one of a reference file.
_MAIN_WEIGHT = 4


@dataclass(frozen=True)
class Scope:
    """What `--cover` names: by default, the whole skill."""

    file: str | None = None
    line: int | None = None

    def includes(self, place: Place) -> bool:
        on_line = self.line is None or place.line <= self.line <= place.end_line
        return self.file in (None, place.file) and on_line


@dataclass(frozen=True)
class ReadingPlan:
    """Each of `parts` holds the statement numbers of one call. `unread` counts the other statements by file."""

    parts: tuple[Sequence[int], ...]
    unread: Mapping[str, int]


def read_scope(cover: str | None, skill: Skill) -> Scope | None:
    """A file is named from the skill's folder or from the working one. Raises `AuditError` if it holds no rule."""
    if cover is None or cover == "all":
        return Scope() if cover else None
    name, _, number = cover.rpartition(":")
    name, line = (name, int(number)) if number.isdecimal() and len(number) < 10 else (cover, None)
    files = prose_files(skill)
    meant = {(base / name).resolve() for base in (skill.root, Path.cwd())}
    file = next((file for file in files if (skill.root / file).resolve() in meant), None)
    if file is None:
        raise AuditError(
            f"--cover {cover}: {skill.name} has no such file of instructions. "
            f"Give all, or one of: {shorten(', '.join(files), 300)}"
        )
    scope = Scope(file, line)
    if line is not None and not any(map(scope.includes, split_statements(skill, file))):
        raise AuditError(
            f"--cover {cover}: no statement stands on line {line} of {file}. Give a rule's line."
        )
    return scope


def choose_statements(statements: Sequence[Place], scope: Scope | None, most: int) -> list[int]:
    """The numbers of all in the scope. With no scope, those of `most`, from the top of every file."""
    if scope is not None:
        return [number for number, place in enumerate(statements, 1) if scope.includes(place)]
    seen, depths = Counter[str](), {}
    for number, place in enumerate(statements, 1):
        seen[place.file] += 1
        depths[number] = seen[place.file] / (_MAIN_WEIGHT if place.file == statements[0].file else 1)
    return sorted(sorted(depths, key=depths.__getitem__)[:most])


def cut_into_parts(
    statements: Sequence[Place], numbers: Sequence[int], most: int, most_bytes: float
) -> ReadingPlan:
    parts: list[list[int]] = []
    size = 0
    for number in numbers:
        more = len(statements[number - 1].words.encode())
        if not parts or len(parts[-1]) >= most or size + more > most_bytes:
            parts.append([])
            size = 0
        parts[-1].append(number)
        size += more
    read = set(numbers)
    unread = Counter(place.file for number, place in enumerate(statements, 1) if number not in read)
    return ReadingPlan(tuple(parts), dict(unread))
