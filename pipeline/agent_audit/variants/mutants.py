"""Make a claim's mutants."""

import re
from collections.abc import Sequence

from agent_audit.prompts.transcript import show_diff
from agent_audit.records.result import LocatedClaim
from agent_audit.records.skill import Skill
from agent_audit.skill.statements import prose_files, split_statements

_FORBIDS = re.compile(r"(?i)^(\W*)(?:never|do not|don['’]t)\b")
# Where words were cut, with the one space that would otherwise be doubled or left hanging.
_GAP = re.compile(r"(?m)(?<!\S)\0 | \0$|\0")
_EMPTY_ITEM = re.compile(r"(?m)^[ \t>]*(?:[-*+]|\d+[.)]|#{1,6})?[ \t*_]*\0[ \t*_\0]*(?:\n|\Z)")


def mutate(skill: Skill, located: LocatedClaim, replacement: str = "") -> tuple[Skill, str]:
    """Replace every statement of the claim, or with no replacement delete it. Also returns the diff."""
    return mutate_all(skill, [(located, replacement)])


def mutate_all(skill: Skill, changes: Sequence[tuple[LocatedClaim, str]]) -> tuple[Skill, str]:
    """`mutate`, for several claims at once. If two share a statement, it is replaced once."""
    texts = {}
    for file in dict.fromkeys(place.file for located, _ in changes for place in located.places):
        text = skill.texts[file]
        header_end, done = len(text) - len(skill.body) if file == skill.main.path else 0, len(text)
        spans = [(*span, words) for one, words in changes for span in _whole_statements(skill, one, file)]
        for start, end, replacement in sorted(spans, reverse=True):
            if end <= done:
                # The header keeps its lines, so that the body still starts where it did.
                filler = "\n" * text.count("\n", start, end) if start < header_end else replacement or "\0"
                text, done = text[:start] + filler + text[end:], start
        texts[file] = _GAP.sub("", _EMPTY_ITEM.sub("", text))
    diff = "\n".join(show_diff(skill.texts[file], text, file, context=1) for file, text in texts.items())
    return skill.with_texts(texts), diff


def _whole_statements(skill: Skill, located: LocatedClaim, file: str) -> list[tuple[int, int]]:
    """A quote may be part of a sentence, and half a rule would still say something."""
    passages = split_statements(skill, file) if file in prose_files(skill) else []
    spans: list[tuple[int, int]] = []
    for place in sorted(
        (place for place in located.places if place.file == file), key=lambda place: place.start
    ):
        around = [place, *(p for p in passages if p.start < place.end and place.start < p.end)]
        start, end = min(p.start for p in around), max(p.end for p in around)
        if spans and start < spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def lift_ban(rule: str) -> str | None:
    """The opposite of a plain prohibition, which needs no writer."""
    return _FORBIDS.sub(r"\1Always", rule) if _FORBIDS.match(rule) else None
