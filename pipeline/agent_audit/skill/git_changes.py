"""What a branch has done: the files that it touched, committed or not, the names that it changed, and its messages."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent_audit.records.skill import Skill
from agent_audit.skill import layout
from agent_audit.skill.git_command import try_git
from agent_audit.skill.git_commits import Commit, find_commit
from agent_audit.text.likeness import LIKENESS_ELSEWHERE, Likeness

_MOST_CANDIDATES, _MOST_COMMITS = 200, 200
_MERGE = re.compile(r"Merge (?:branch|remote-tracking branch|pull request|tag|[0-9a-f]{7,} into) .*")
# A trailer's name has a hyphen, as in Signed-off-by. "Renewals: 28 days" is part of the message.
_TRAILERS = re.compile(
    r"(?m)^(?:[A-Z][A-Za-z]*(?:-[A-Za-z]+)*-(?i:by|id|on|to|session): .*|\(cherry picked from commit \w+\))$"
)


def list_changes(root: Path, ref: str) -> set[Path]:
    """What differs from the commit where HEAD left `ref`. A renamed file counts under both names."""
    base = find_commit(root, ref, "--changed-since", is_base=True)
    untracked = base.ask("ls-files", "--others", "--exclude-standard", "-z")
    return {root / name for name in _split(_diff(base, "--name-only", "--no-renames") + untracked)}


def list_lost(base: Commit) -> list[Path]:
    """The files of `base` that have since been changed or deleted."""
    return [
        base.root / name for name in _split(_diff(base, "--name-only", "--no-renames", "--diff-filter=DM"))
    ]


def _diff(base: Commit, *flags: str) -> bytes:
    return base.ask("diff", *flags, "--no-ext-diff", "--ignore-submodules=none", "-z", base.id, "--")


def _split(output: bytes) -> list[str]:
    return [os.fsdecode(name) for name in output.split(b"\0") if name]


def find_old_main(base: Commit, skill: Skill) -> Path | None:
    """Where the skill's main file was at `base`. None means that the skill is new."""
    name = skill.path.relative_to(base.root).as_posix()
    if base.ask("ls-tree", base.id, "--", name):
        return skill.path
    gone = [
        one
        for one in _split(_diff(base, "--name-only", "--no-renames", "--diff-filter=D"))
        if one.lower().endswith((".md", ".markdown"))
        and layout.is_main_file(Path(one)) == (skill.kind == "skill")
    ]
    if not gone:
        return None
    found = next((one for one in _list_former_names(base, name) if one in gone), None)
    found = found or _find_by_company(base, skill, gone) or _find_by_words(base, skill, gone)
    return base.root / found if found else None


def _list_former_names(base: Commit, name: str) -> list[str]:
    flags = ("--follow", "--name-status", "--format=", "--no-show-signature", "-z")
    return list(_read_renames(try_git(base.root, "log", *flags, f"{base.id}..HEAD", "--", name)))


def _read_renames(output: str) -> dict[str, str]:
    """The new name of each old one."""
    return dict(re.findall(r"(?:^|[\0\n])R\d+\0([^\0]+)\0([^\0]+)", output))


def _find_by_company(base: Commit, skill: Skill, gone: Sequence[str]) -> str | None:
    """The main file itself, or the one whose other files, such as its tests, have moved to this skill's folder."""
    renames = _read_renames(os.fsdecode(_diff(base, "--name-status", "--find-renames")))
    moves = {(base.root / old, base.root / new) for old, new in renames.items()}

    def count_moved(name: str) -> int:
        folder = (base.root / name).parent
        inside = (
            old
            for old, new in moves
            if old.is_relative_to(folder) and new == skill.root / old.relative_to(folder)
        )
        return len(moves) * ((base.root / name, skill.path) in moves) + (skill.kind == "skill") * sum(
            1 for _ in inside
        )

    best = max(gone[:_MOST_CANDIDATES], key=count_moved)
    return best if count_moved(best) else None


def _find_by_words(base: Commit, skill: Skill, gone: Sequence[str]) -> str | None:
    """Git sees no rename in a file that has not been added to it, or that was much rewritten."""
    likeness, own_name = Likeness([]), re.compile(rf"""(?m)^name: *["']?{re.escape(skill.name)}["']?\s*$""")

    def score(name: str) -> float:
        text = base.ask("cat-file", "blob", f"{base.id}:{name}").decode(errors="replace")
        return likeness(text, skill.main.text or "") + bool(own_name.search(text))

    best, name = max((score(name), name) for name in gone[:_MOST_CANDIDATES])
    return name if best >= LIKENESS_ELSEWHERE else None


def list_messages(base: Commit, skill: Skill) -> Iterator[str]:
    """The messages of the commits since `base` that touched the skill's content, oldest first."""
    names = _list_former_names(base, skill.path.relative_to(base.root).as_posix())
    mains = {skill.path, *(base.root / name for name in names), find_old_main(base, skill) or skill.path}
    folders = {main.parent for main in mains} if skill.kind == "skill" else set()
    files = mains | {Path(os.path.realpath(skill.root / file.path)) for file in skill.files}
    places = [*folders, *(file for file in files if folders.isdisjoint(file.parents))]
    log = try_git(
        base.root,
        *("log", "--no-merges", "--full-history", "--no-renames", "--no-show-signature", "--encoding=UTF-8"),
        *(f"-{_MOST_COMMITS}", "--name-only", "-z", "--format=%x01%B", f"{base.id}..HEAD", "--"),
        *(str(place) for place in places if place.is_relative_to(base.root)),
    )
    for entry in reversed(log.split("\x01")):
        message, *touched = entry.split("\0")
        paths = (base.root / name.lstrip("\n") for name in touched if name)
        if any(one in files or _is_content(one, folders) for one in paths):
            # A squashed pull request may keep a merge's subject, with its own title below.
            message = message[subject.end() :] if (subject := _MERGE.match(message)) else message
            yield _TRAILERS.sub("", message).strip().encode(errors="replace").decode()


def _is_content(path: Path, folders: set[Path]) -> bool:
    """Whether it lies in one of the skill's folders, and is not among the tests there."""
    return any(
        not any(
            layout.is_test_or_run(step, folder) for step in (path, *path.parents) if folder in step.parents
        )
        for folder in folders.intersection(path.parents)
    )
