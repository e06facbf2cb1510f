"""Say what changed between two versions of a skill. Every command uses this answer.

Every changed byte is in an edit, apart from the spacing and bold type of prose, and how a text but a script is encoded.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from agent_audit.changes.edit import Edit, Part
from agent_audit.changes.hunks import Hunk, bound, find_hunks, quote_hunk, undo_hunks
from agent_audit.changes.pieces import Piece, cut
from agent_audit.changes.prose import Reversal, Row, align, find_prose_edits, join, narrow
from agent_audit.records.edit import EditKind
from agent_audit.records.record import digest
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill.statements import prose_files
from agent_audit.skill.versions import assemble
from agent_audit.text.likeness import Likeness

__all__ = ["Difference", "Edit", "find_changes"]

# A file that is gone and a new one are taken for one file, renamed, if they have this share of their words in common.
_LIKENESS_OF_RENAMED = 0.6
_COMPARED_CHARS = 20_000

_Aspect = Literal["whole", "name", "mode", "pointer"]


@dataclass(eq=False)
class _Versions:
    """One file in both versions, with its edits. Those of prose are apart, as they may span two files."""

    old: SkillFile | None
    new: SkillFile | None
    rows: Sequence[Row] = ()
    aspects: dict[Edit, _Aspect] = field(default_factory=dict)
    hunks: dict[Edit, Hunk] = field(default_factory=dict)

    @property
    def path(self) -> str:
        file = self.new or self.old
        assert file is not None
        return file.path

    def undo(self, edits: Collection[Edit], reversals: Collection[Reversal]) -> SkillFile | None:
        old, new = self.old, self.new
        aspects = {aspect for edit, aspect in self.aspects.items() if edit in edits}
        file, text = old if "whole" in aspects else new, None
        if reversals:
            file, text = new or old, join(self.rows, reversals)
        elif old and new and (hunks := [hunk for edit, hunk in self.hunks.items() if edit in edits]):
            text = undo_hunks(old.text or "", new.text or "", hunks)
        if file is None or (text == "" and old is None):
            return None
        if text is not None:
            file = replace(file, data=text.encode(), text=text)
        if old and new:
            named, moded = (old if aspect in aspects else new for aspect in ("name", "mode"))
            file = replace(file, path=named.path, executable=moded.executable)
        return file


@dataclass(frozen=True)
class Difference:
    """`label` says which version `old` is. `accepted` holds the keys of the edits that were accepted since."""

    label: str
    old: Skill
    new: Skill
    edits: tuple[Edit, ...]
    accepted: Collection[str] = ()
    _files: Sequence[_Versions] = field(default=(), repr=False)
    _reversals: Mapping[Edit, Reversal] = field(default_factory=dict, repr=False)

    def undo(self, edits: Collection[Edit]) -> Skill:
        """Today's skill without these edits."""
        return self.old if set(edits) >= set(self.edits) else self.rebuild_without(edits)

    def rebuild_without(self, edits: Collection[Edit]) -> Skill:
        """As `undo`, but always put together from today's files."""
        chosen, by_file = set(edits), defaultdict[str, list[Reversal]](list)
        renamed = {both.old.path: both.path for both in self._files if both.old}
        for edit in chosen & self._reversals.keys():
            for path in {edit.file, renamed[edit.old.file] if edit.old else edit.file}:
                by_file[path].append(self._reversals[edit])
        return assemble(
            self.new, filter(None, (both.undo(chosen, by_file[both.path]) for both in self._files))
        )


def find_changes(label: str, old: Skill, new: Skill) -> Difference:
    files, prose = _pair_files(old, new), {*prose_files(old), *prose_files(new)}
    for both in files:
        was, now = both.old, both.new
        if not (was and now and was.digest == now.digest):
            is_text = all(file.text is not None for file in (was, now) if file)
            if is_text and prose & {both.path, was and was.path}:
                both.rows = list(align(_cut(old, was), _cut(new, now)))
            if was and now and is_text and not both.rows:
                both.hunks = dict(_edit_hunks(was, now))
            elif not both.rows:
                both.aspects[_edit_whole(was, now)] = "whole"
        if was and now:
            both.aspects |= _edit_aspects(was, now, was.path in old.given, now.path in new.given)
    reversals = find_prose_edits(
        {both.path: both.rows for both in files if both.rows}, (old.header, new.header)
    )
    edits = [*(edit for both in files for edit in (*both.aspects, *both.hunks)), *reversals]
    order = {both.path: number for number, both in enumerate(files)}
    edits.sort(key=lambda edit: (order[edit.file], edit.line))
    return Difference(label, old, new, tuple(edits), (), files, reversals)


def _cut(skill: Skill, file: SkillFile | None) -> list[Piece]:
    return cut(skill, file.path, file.text or "") if file else []


def _pair_files(old: Skill, new: Skill) -> list[_Versions]:
    """Today's files in order, each with its old version, and then those that are gone."""
    before, after = ({file.path: file for file in skill.files} for skill in (old, new))
    gone = {path: file for path, file in before.items() if path not in after}
    copies = defaultdict[str, list[str]](list)
    for file in gone.values():
        copies[file.digest].append(file.path)
    for path, file in after.items():
        if path not in before and copies[file.digest]:
            before[path] = gone.pop(copies[file.digest].pop(0))
    olds = [file for file in gone.values() if file.text]
    news = [file for path, file in after.items() if path not in before and file.text]
    if olds and news:
        starts = [[(file.text or "")[:_COMPARED_CHARS] for file in side] for side in (olds, news)]
        for one, other in Likeness([]).pair(starts[0], starts[1], _LIKENESS_OF_RENAMED).items():
            before[news[other].path] = gone.pop(olds[one].path)
    return [
        *(_Versions(before.get(path), file) for path, file in after.items()),
        *(_Versions(file, None) for file in gone.values()),
    ]


def _edit_hunks(was: SkillFile, now: SkillFile) -> Iterator[tuple[Edit, Hunk]]:
    before, after = _place(was), _place(now)
    for hunk in find_hunks(before.words, after.words):
        old, new = narrow(before, hunk.old_start, hunk.old_end), narrow(after, hunk.new_start, hunk.new_end)
        written = after.words[hunk.new_start : hunk.new_end]
        key = digest(now.path, hunk.old_start, hunk.old_end, old.words, written)[:12]
        shown = quote_hunk(before.words, after.words, hunk)
        yield Edit("changed", now.path, new.line, old, new, "file", *shown, key), hunk


def _edit_whole(was: SkillFile | None, now: SkillFile | None, part: Part = "file") -> Edit:
    """If either version has no text, both are shown by their digests alone."""
    kind: EditKind = "changed" if was and now else "added" if now else "removed"

    def show(file: SkillFile) -> str:
        return bound(file.text) if file.text and kind != "changed" else f"{file.path} ({file.digest[:8]})"

    shown = [show(file) if file else None for file in (was, now)]
    return _edit_file(kind, was, now, part, shown[0], shown[1], was and was.digest, now and now.digest)


def _edit_aspects(was: SkillFile, now: SkillFile, was_given: bool, is_given: bool) -> dict[Edit, _Aspect]:
    edits: dict[Edit, _Aspect] = {}
    if was.path != now.path:
        edits[_edit_file("moved", was, now, "file", was.path, now.path)] = "name"
    if was.executable != now.executable:
        modes = [f"{file.path} is {'' if file.executable else 'not '}executable" for file in (was, now)]
        edits[_edit_file("changed", was, now, "file", modes[0], modes[1], was.digest)] = "mode"
    if was_given != is_given:
        pointer = _edit_whole(was, None, "pointer") if was_given else _edit_whole(None, now, "pointer")
        edits[replace(pointer, file=now.path)] = "pointer"
    return edits


def _edit_file(
    kind: EditKind,
    old: SkillFile | None,
    new: SkillFile | None,
    part: Part,
    was: str | None,
    now: str | None,
    *marks: object,
) -> Edit:
    path = _Versions(old, new).path
    key = digest(kind, part, path, was, now, marks)[:12]
    return Edit(
        kind, path, 1, _place(old) if old else None, _place(new) if new else None, part, was, now, key
    )


def _place(file: SkillFile) -> Place:
    text = file.text or ""
    return Place(file=file.path, line=1, end_line=text.count("\n") + 1, start=0, end=len(text), words=text)
