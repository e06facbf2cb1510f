"""Tests that lie among other things, as at a repository's root. Only those that name the skill are its own."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.formats.other_files import NOT_TESTS, load_any, read_stray_file
from agent_audit.formats.plugin_eval.cases import find_case_folders, is_case_folder, read_case_folders
from agent_audit.formats.shared_tests import (
    DATA_SUFFIXES,
    DEEPEST,
    SharedReads,
    fold_name,
    index_cases,
    index_folder,
    index_test_places,
    is_for_evals,
    list_evals_files,
    may_name_a_skill,
)
from agent_audit.formats.skill_creator.evals import names_skill, read_evals, skill_names
from agent_audit.formats.source import Source, describe_error, label_of, name_unread
from agent_audit.formats.stray_keys import PROMPT_KEYS, holds_checks
from agent_audit.records.not_run import NotRun
from agent_audit.records.skill import Skill
from agent_audit.skill import layout
from agent_audit.text.read import read_text

_HOLDERS = ("skills", "agents", "plugins")
_DEEPEST_IN_HOLDER = 4
_MESSAGE_KEY = re.compile(rf"""\b(?:{"|".join(PROMPT_KEYS)})["']?\s*[:=]""")
_PROMPT_KEY = re.compile(r"""\bprompt["']?\s*[:=]""")


def list_owners(skill: Skill) -> list[Path]:
    """The skill's folder, and those above it in its repository. With no git, as far up as skills are held."""
    folders = [skill.root, *skill.root.parents]
    if root := layout.find_repository(skill.root):
        return folders[: folders.index(root) + 1]
    held = [
        depth + (folder.name in _HOLDERS)
        for depth, folder in enumerate(folders[:_DEEPEST_IN_HOLDER])
        if folder.name in _HOLDERS or layout.is_folder(folder / ".claude-plugin")
    ]
    return folders[: max(held, default=0) + 1]


def read_elsewhere(skill: Skill, done: Collection[Path], shared: SharedReads | None = None) -> list[Source]:
    """`done` are the files and folders that have been read as the skill's own.

    With `shared`, the result is the same, but the folders are searched once for all the skills of a collection.
    """
    sources: list[Source] = []
    owners, own_name = list_owners(skill), fold_name(skill.root.name)
    # A file that the skill points to is a sample, unless it is in a folder of tests.
    seen = {*done, *owners, *(skill.root / name for name in skill.given)}
    for owner in owners:
        places = (shared or SharedReads()).once(index_test_places, owner)
        beside = places.get(own_name, []) if own_name and owner == skill.root.parent else []
        for place in (one for one in (*beside, *places.get("", ())) if one not in seen):
            seen.add(place)
            is_own = place in beside or place.parent == _own_folder(skill)
            search = _FolderSearch(skill, place, done, None if is_own else shared)
            if not layout.is_folder(place):
                sources += search.read_file(place, is_own=is_own) if place.suffix in DATA_SUFFIXES else ()
                continue
            sources += search.read(place, is_own=is_own)
            sources += search.read_cases() if is_for_evals(place) else []
    return [_name_if_none_runs(source) for source in sources]


def list_files_elsewhere(skill: Skill, shared: SharedReads) -> list[Path]:
    """The files and folders that those tests are read from."""
    labels = (
        source.label.partition("*")[0]
        for source in read_elsewhere(skill, (), shared)
        if source.cases or source.unread
    )
    return [Path(os.path.normpath(skill.root / label)) for label in labels]


def _name_if_none_runs(source: Source) -> Source:
    """As cases, they would keep the skill from having any written for it."""
    reasons = [one.unsupported for case in source.cases for one in case.assertions]
    if not reasons or not all(reasons):
        return source
    named = NotRun(kind="unreadable", what=source.label, reason=str(reasons[0]), count=len(source.cases))
    return replace(source, cases=(), unread=(*source.unread, named))


def _own_folder(skill: Skill) -> Path | None:
    return skill.root if skill.kind == "skill" else None


class _FolderSearch:
    def __init__(self, skill: Skill, top: Path, done: Collection[Path], shared: SharedReads | None) -> None:
        self._skill, self._top, self._done, self._shared = skill, top, done, shared
        self._names = {fold_name(name) for name in skill_names(skill)}
        self._once = (shared or SharedReads()).once
        self._among_evals = is_for_evals(top)
        self._places = [
            (str(place.parent), place.name, skill.path.relative_to(place).as_posix())
            for place in skill.path.parents
            if top.parent in place.parents
        ]

    @cached_property
    def _leads(self) -> dict[Path, set[Path]]:
        """By folder, the entries that lead to something that may be the skill's."""
        assert self._shared is not None
        found = self._shared.once(index_folder, self._top).find({*self._names, *skill_names(self._skill)})
        holder = own.parent if (own := _own_folder(self._skill)) and self._places else None
        found.update(self._shared.once(list_evals_files, self._top, holder))
        leads: dict[Path, set[Path]] = defaultdict(set)
        for step in (step for path in found for step in (path, *path.parents)):
            leads[step.parent].add(step)
        return leads

    def read_cases(self) -> list[Source]:
        top, shared = self._top, self._shared
        every = shared.once(find_case_folders, top) if shared else find_case_folders(top)
        cases = sorted(shared.once(index_cases, top).find([self._skill.name])) if shared else every
        if not cases:
            return []
        named = read_case_folders(
            cases, top, self._skill, only_named=True, has_others=len(cases) < len(every)
        )
        return [named] if named.cases or named.unread else []

    def read(self, folder: Path, depth: int = 0, *, is_own: bool) -> Iterator[Source]:
        """With `is_own`, the path so far has named the skill."""
        if depth > DEEPEST or (self._among_evals and self._once(is_case_folder, folder, depth)):
            return
        for entry in (
            sorted(self._leads[folder]) if self._shared and not is_own else layout.list_folder(folder)
        ):
            is_folder = layout.is_folder(entry)
            named = is_own or fold_name(entry.name if is_folder else entry.stem) in self._names
            if entry in self._done or entry.name.startswith(".") or entry.is_symlink():
                continue
            if not is_folder:
                yield from self.read_file(entry, is_own=named)
            elif not (self._is_set_apart(entry) or (not named and self._is_anothers(entry.name))):
                yield from self.read(entry, depth + 1, is_own=named)

    def _is_set_apart(self, folder: Path) -> bool:
        is_data = NOT_TESTS.fullmatch(folder.name) and fold_name(folder.name) not in self._names
        # A skill that has our name keeps its own tests.
        return bool(is_data) or layout.is_litter(folder) or layout.is_skill_folder(folder)

    def _is_anothers(self, name: str) -> bool:
        """True if a neighbouring skill has this name, or a plugin that has a skill named like ours."""
        return any(
            name != own and os.path.lexists(f"{above}/{name}/{below}") for above, own, below in self._places
        )

    def read_file(self, path: Path, *, is_own: bool) -> Iterator[Source]:
        skill, is_data = self._skill, path.suffix.lower() in DATA_SUFFIXES
        if is_own and self._among_evals and not is_data:
            if path.suffix.lower() in (".md", ".csv", ".tsv") and not layout.is_document(path):
                yield read_stray_file(path, skill)
            return
        may_name_it = may_name_a_skill(path, self._top)
        if not is_data or not (is_own or may_name_it) or (not is_own and self._is_anothers(path.stem)):
            return
        text = ""
        with suppress(AuditError):
            text = read_text(path).lower()
        if not ((_MESSAGE_KEY if may_name_it else _PROMPT_KEY).search(text) or (is_own and may_name_it)):
            return
        label, is_mentioned = label_of(path, skill), any(name in text for name in skill_names(skill))
        if not (is_own or is_mentioned or path.name == "evals.json"):
            return
        try:
            document = self._once(load_any, path)
            if not (may_name_it or holds_checks(document)):
                return
            if is_own and names_skill(document, skill) is not False:
                yield read_stray_file(path, skill)
                return
            shared = read_evals(document, path, skill, only_named=True)
            # Any evals.json is likely to be some skill's, so its note on cases that name none is worth giving.
            if shared.cases or shared.unread or path.name == "evals.json":
                yield shared
        except AuditError as error:
            if is_own or _declares(text, skill):
                yield Source(label, (), unread=(name_unread(label, describe_error(error, path)),))


def _declares(text: str, skill: Skill) -> bool:
    """For a file that cannot be read as tests: whether it has a key such as `skill_name` with this skill's name."""
    names = "|".join(map(re.escape, skill_names(skill)))
    return re.search(rf"""skill\w*["']?\s*[:=][\s\["']*(?:[\w-]+:)?(?:{names})(?![\w-])""", text) is not None
