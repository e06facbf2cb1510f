"""Cases imported from another tool's files, and the steps that every such reader shares."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agent_audit.checks.decide import find_flaw
from agent_audit.errors import AuditError
from agent_audit.limits import MAX_CASES
from agent_audit.records.not_run import NotRun
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, Check
from agent_audit.skill import layout
from agent_audit.text.phrases import encodable


class UnsupportedError(Exception):
    """Something in another tool's test that cannot be carried over. The message says what."""


@dataclass(frozen=True)
class Source:
    """`label` is the file or pattern, relative to the skill. `unread` is what gave no case at all."""

    label: str
    cases: tuple[Case, ...]
    notes: tuple[str, ...] = ()
    unread: tuple[NotRun, ...] = ()


def build_source(
    label: str, cases: Iterable[Case], notes: Iterable[str] = (), unread: Iterable[NotRun] = ()
) -> Source:
    """A source whose ids are unique."""
    kept: dict[str, Case] = {}
    repeats: dict[str, int] = {}
    remarks = list(notes)
    for case in cases:
        # An id taken from a file's name may not be valid Unicode.
        name = given = encodable(str(case.id))
        while name in kept:
            repeats[given] = repeats.get(given, 1) + 1
            name = f"{given}-{repeats[given]}"
        if name != given:
            remarks.append(f"the id {given} is used again, so that case is called {name}.")
        if name != str(case.id):
            case = case.model_copy(update={"id": name})
        kept[name] = case
    return Source(
        label,
        tuple(kept.values()),
        tuple(f"{label}: {note}" for note in dict.fromkeys(remarks)),
        tuple(unread),
    )


def read_each(
    paths: Sequence[Path], read: Callable[[Path], Iterable[Case | NotRun]], skill: Skill
) -> list[Case | NotRun]:
    """One that cannot be read does not stop the others. If no other gives a case, it is bad input."""
    found: list[Case | NotRun] = []
    errors = []
    for path in paths:
        try:
            found += read(path)
        except AuditError as error:
            errors.append(error)
            found.append(name_unread(label_of(path, skill), describe_error(error, path)))
    if errors and not any(isinstance(one, Case) for one in found):
        raise errors[0]
    return found


def gather(label: str, found: Sequence[Case | NotRun], notes: Iterable[str]) -> Source:
    cases = [one for one in found if isinstance(one, Case)]
    return build_source(label, cases, notes, [one for one in found if isinstance(one, NotRun)])


def name_unread(what: str, reason: str) -> NotRun:
    return NotRun(kind="unreadable", what=encodable(what), reason=encodable(reason), unit="file")


def describe_error(error: AuditError, path: Path) -> str:
    """The cause, without the path of this machine that leads to the file or folder."""
    return str(error).removeprefix(f"{path}:").removeprefix(f"{path}{os.sep}").strip()


def check_case_count(count: int, path: Path) -> None:
    if count > MAX_CASES:
        raise AuditError(f"{path}: {count:,} cases is over the limit of {MAX_CASES:,}. Split them up.")


def as_list(value: Any) -> list[Any]:
    """For a key that takes one value or a list of them. None is the empty list."""
    return value if isinstance(value, list) else [] if value is None else [value]


def label_of(path: Path, skill: Skill) -> str:
    return Path(os.path.relpath(path, skill.root)).as_posix()


def require_inside(path: Path, folder: Path) -> Path:
    """`path`, unless links take it out of `folder`: its content would then be sent to a model."""
    if not layout.real_path(path).is_relative_to(layout.real_path(folder)):
        raise AuditError(
            f"{path}: a symbolic link that leads outside {folder}. Copy the file in, or give it with --suite."
        )
    return path


def list_files(folder: Path, *patterns: str) -> list[Path]:
    """The files in `folder` whose lower-case names match, pattern by pattern. None may link outside its parent."""
    entries = layout.list_folder(folder)
    return [
        require_inside(entry, folder.parent)
        for pattern in patterns
        for entry in entries
        if fnmatchcase(entry.name.lower(), pattern)
        and not (layout.is_litter(entry) or layout.is_folder(entry))
    ]


def build_checked(text: str, **fields: Any) -> Assertion:
    """An assertion that code decides; an unsupported one if `fields` make no valid check."""
    try:
        check = Check.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{part}: " for part in first["loc"][:1])
        return build_unsupported(text, f"its check is not valid ({where}{first['msg']}). Correct it.")
    if flaw := find_flaw(check):
        return build_unsupported(text, f"{flaw}. Correct it.")
    return Assertion(text=text, check=check)


def build_unsupported(text: str, reason: str) -> Assertion:
    return Assertion(text=text, unsupported=f'"{text[:80]}" is not checked: {reason}')


def block(assertions: Iterable[Assertion], reason: str) -> tuple[Assertion, ...]:
    """The assertions of a case that cannot be set up as written, so that none of them gives a verdict."""
    return tuple(each.model_copy(update={"unsupported": reason}) for each in assertions)
