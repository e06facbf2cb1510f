"""Say what changed between two versions of a skill, statement by statement. Every command uses this answer."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal, get_args
from unicodedata import normalize

from agent_audit.records.edit import EditKind
from agent_audit.records.record import digest
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill.statements import heading_over, lead_in_to, prose_files, split_statements
from agent_audit.skill.versions import assemble
from agent_audit.text.likeness import LIKENESS_ELSEWHERE, LIKENESS_IN_PLACE, Likeness

_LINE_WORDS = re.compile(
    r"(?m)^[ \t>]*(?:(?:[-*+]|#{1,6}|\d+[.)])(?:[ \t]+\[[ xX]\])?(?:[ \t]+|$))?(.*?)[ \t]*$"
)
_MOST_SHOWN_LINES = 20

# A statement; a line that is none, such as a title; a line of the frontmatter; or a whole script or asset.
Part = Literal["prose", "title", "header", "file"]


@dataclass(frozen=True, eq=False)
class _Piece:
    """A statement, or a line that is none, such as a heading. `gap` is the text between it and the last."""

    place: Place
    gap: str
    is_statement: bool

    @property
    def key(self) -> str:
        return " ".join(normalize("NFC", self.place.words).replace("**", "").split())


@dataclass(frozen=True, eq=False)
class Edit:
    """A moved statement is `in_new_light` if its heading, lead-in or number is no longer the same."""

    kind: EditKind
    file: str
    line: int
    old: Place | None
    new: Place | None
    part: Part = "prose"
    in_new_light: bool = False

    @property
    def was(self) -> str | None:
        return self.old.words if self.old else None

    @property
    def now(self) -> str | None:
        return self.new.words if self.new else None

    @property
    def key(self) -> str:
        """Stays the same while the edit stands, wherever other edits push it."""
        return digest(self.kind, self.file, self.was, self.now)[:12]


_Row = tuple[_Piece | None, _Piece | None]


@dataclass(frozen=True)
class Difference:
    """`label` says which version `old` is. `accepted` holds the keys of the edits that were accepted since."""

    label: str
    old: Skill
    new: Skill
    edits: tuple[Edit, ...]
    _rows: dict[str, list[_Row]] = field(repr=False)
    accepted: Collection[str] = ()

    def undo(self, edits: Collection[Edit]) -> Skill:
        """Today's skill without these edits."""
        if len(edits) == len(self.edits):
            return self.old
        files, olds = ({file.path: file for file in skill.files} for skill in (self.new, self.old))
        back, out = {edit.old for edit in edits}, {edit.new for edit in edits}
        for path in {place.file for place in back | out if place}:
            if path in self._rows:
                is_whole = all(
                    edit in edits for edit in self.edits if path in (edit.file, edit.old and edit.old.file)
                )
                text = self.old.texts.get(path, "") if is_whole else _join(self._rows[path], back, out)
                files[path] = SkillFile(path, text.encode(), text)
            elif path in olds:
                files[path] = olds[path]
            if path not in olds and (path not in self._rows or not re.search(r"\w", files[path].text or "")):
                del files[path]
        return assemble(self.new, files.values())


def find_changes(label: str, old: Skill, new: Skill) -> Difference:
    before, after = ({file.path: file for file in skill.files} for skill in (old, new))
    prose = {*prose_files(old), *prose_files(new)}
    rows: dict[str, list[_Row]] = {}
    edits: list[Edit] = []
    for path in dict.fromkeys([*after, *before]):
        if _content(before.get(path)) == _content(after.get(path)):
            continue
        if path in prose:
            rows[path] = list(_align(_cut(old, path), _cut(new, path)))
        else:
            edits.append(_edit_whole_file(path, before.get(path), after.get(path)))
    edits += _pair(old, new, rows)
    order = {path: number for number, path in enumerate(dict.fromkeys([*after, *before]))}
    return Difference(
        label, old, new, tuple(sorted(edits, key=lambda edit: (order[edit.file], edit.line))), rows
    )


def _content(file: SkillFile | None) -> str | bytes | None:
    return None if file is None else file.data if file.text is None else file.text


def _cut(skill: Skill, path: str) -> list[_Piece]:
    """All that the file says, so that the pieces with their gaps spell it out again."""
    if (text := skill.texts.get(path)) is None:
        return []
    stated = dict.fromkeys((place.start, place.end) for place in split_statements(skill, path))
    spans, position = list[tuple[int, int]](), 0
    for start, end in [*stated, (len(text), len(text))]:
        for line in _LINE_WORDS.finditer(text[position:start]):
            spans += [(position + line.start(1), position + line.end(1))] if line[1] else []
        spans += [(start, end)] if start < end else []
        position = end
    pieces, line_number, position = [], 1, 0
    for start, end in spans:
        gap, words = text[position:start], text[start:end]
        first = line_number + gap.count("\n")
        line_number, position = first + words.count("\n"), end
        place = Place(file=path, line=first, end_line=line_number, start=start, end=end, words=words)
        pieces.append(_Piece(place, gap, (start, end) in stated))
    return pieces


def _align(old: Sequence[_Piece], new: Sequence[_Piece]) -> Iterator[_Row]:
    """Each piece beside the one that stands in its place in the other version, if any does."""
    matcher = SequenceMatcher(None, [piece.key for piece in old], [piece.key for piece in new])
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        yield from zip_longest(old[start:end], new[new_start:new_end])


def _pair(old: Skill, new: Skill, rows: dict[str, list[_Row]]) -> Iterator[Edit]:
    gone: dict[_Piece, tuple[int, _Piece | None]] = {}
    come: dict[_Piece, None] = {}
    for file_rows in rows.values():
        line = 0
        for was, now in file_rows:
            if was and now and was.key == now.key:
                line = now.place.end_line
                continue
            if was and re.search(r"\w", was.key):
                gone[was] = (now.place.line if now else line + ("\n" in was.gap or not line), now)
            if now and re.search(r"\w", now.key):
                come[now], line = None, now.place.end_line
    likeness = Likeness([was.key for file_rows in rows.values() for was, _ in file_rows if was])
    pairs = _match(gone, list(come), likeness)
    for was, (line, _) in gone.items():
        if (now := pairs.get(was)) is None:
            yield Edit("removed", was.place.file, line, was.place, None, _part(old, was))
            continue
        del come[now]
        kind: EditKind = "moved" if was.key == now.key else "changed"
        part = min(_part(old, was), _part(new, now), key=get_args(Part).index)
        relit = _surroundings(old, was) != _surroundings(new, now)
        yield Edit(kind, now.place.file, now.place.line, was.place, now.place, part, relit)
    yield from (
        Edit("added", now.place.file, now.place.line, None, now.place, _part(new, now)) for now in come
    )


def _match(
    gone: dict[_Piece, tuple[int, _Piece | None]], come: Sequence[_Piece], likeness: Likeness
) -> dict[_Piece, _Piece]:
    """A close rewording in place comes first, so that a copy of the old words elsewhere is not taken for a move."""
    old_keys, pairs, free = {piece.key for piece in gone}, dict[_Piece, _Piece](), dict.fromkeys(come)

    def join(was: _Piece, now: _Piece) -> None:
        pairs[was] = now
        del free[now]

    def pair_in_place(least: float) -> None:
        for was, (_, now) in gone.items():
            if now and now in free and was not in pairs and now.key not in old_keys:  # noqa: SIM102
                if likeness(was.key, now.key) >= least:
                    join(was, now)

    pair_in_place(0.7)
    by_key: dict[str, list[_Piece]] = defaultdict(list)
    for piece in reversed(free):
        by_key[piece.key].append(piece)
    for was in gone:
        if was not in pairs and by_key[was.key]:
            join(was, by_key[was.key].pop())
    olds, news = [piece for piece in gone if piece not in pairs], list(free)
    found = likeness.pair([piece.key for piece in olds], [piece.key for piece in news], LIKENESS_ELSEWHERE)
    for position, other in found.items():
        join(olds[position], news[other])
    pair_in_place(LIKENESS_IN_PLACE)
    return pairs


def _part(skill: Skill, piece: _Piece) -> Part:
    if piece.place.file == skill.main.path and piece.place.line < skill.body_line:
        return "header"
    return "prose" if piece.is_statement else "title"


def _surroundings(skill: Skill, piece: _Piece) -> tuple[object, ...]:
    is_heading, number = "#" in piece.gap, re.findall(r"\d+", piece.gap)
    # If a heading or a numbered step moves, other statements stand under it or after it.
    shifted = piece if is_heading or number else None
    return piece.place.file, heading_over(skill, piece.place), lead_in_to(skill, piece.place), shifted


def _edit_whole_file(path: str, old: SkillFile | None, new: SkillFile | None) -> Edit:
    """Its words are the first lines that differ."""
    lines = [(file.text or "").split("\n") if file else [] for file in (old, new)]
    shared = set(lines[0]) & set(lines[1])

    def differing(file: SkillFile | None, own: list[str]) -> Place | None:
        found = [(number, line) for number, line in enumerate(own, 1) if line.strip() and line not in shared]
        words, line = "\n".join(line for _, line in found[:_MOST_SHOWN_LINES]), found[0][0] if found else 1
        return Place(file=path, line=line, end_line=line, start=0, end=0, words=words) if file else None

    was, now = differing(old, lines[0]), differing(new, lines[1])
    return Edit(
        "changed" if old and new else "added" if new else "removed",
        path,
        now.line if now else 1,
        was,
        now,
        "file",
    )


def _join(rows: Sequence[_Row], back: Collection[Place | None], out: Collection[Place | None]) -> str:
    parts, opening = list[str](), ""
    for was, now in rows:
        if was and was.place in back:
            parts += [was.gap, was.place.words]
        if now and now.place in out:
            # If a line loses its first sentence, the next one takes over its list marker.
            opening = now.gap if "\n" in now.gap and not (was and was.place in back) else opening
        elif now:
            parts += [now.gap if "\n" in now.gap or not opening else opening, now.place.words]
            opening = ""
    return "".join(parts) + "\n"
