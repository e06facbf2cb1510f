"""The skill's own files, line by line, with each claim at its place."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from agent_audit.records.result import ClaimResult
from agent_audit.records.run import Run
from agent_audit.report.page.highlights import Stretch, cut
from agent_audit.text.phrases import loose_pattern

_MOST_LINES = 1500
_CONTEXT_LINES = 3


@dataclass
class Line:
    """Claims are given by number: those that start here, and those that end here."""

    number: int
    pieces: list[Stretch[int]]
    skipped_before: int
    unreached: bool
    starts: list[int] = field(default_factory=list)
    ends: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Sheet:
    file: str
    lines: list[Line]
    skipped_after: int


@dataclass(frozen=True)
class Listing:
    """`gone` holds the claims whose words are no longer in the skill."""

    sheets: list[Sheet]
    gone: list[int]


def list_skill(run: Run) -> Listing:
    texts = run.skill.texts
    placed: dict[str, dict[int, ClaimResult]] = {run.skill.main: {}}
    gone = []
    for number, claim in enumerate(run.summary.claims):
        if claim.file in texts and claim.line and claim.end_line:
            placed.setdefault(claim.file, {})[number] = claim
        else:
            gone.append(number)
    unreached = set(run.summary.coverage.unreached_edits)
    return Listing([_lay_out(file, texts[file], claims, unreached) for file, claims in placed.items()], gone)


def _lay_out(file: str, text: str, claims: dict[int, ClaimResult], unreached: set[str]) -> Sheet:
    texts = text.removesuffix("\n").split("\n")
    spans: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    reach = {}
    for number, claim in claims.items():
        first, last = reach[number] = min(claim.line or 1, len(texts)), min(claim.end_line or 1, len(texts))
        start, end = _find_words(texts[first - 1 : last], claim.current_words or claim.quote)
        for at in range(first, last + 1):
            spans[at].append((start, end, number))
            start, end = (edge - len(texts[at - 1]) - 1 for edge in (start, end))
    near = {at + step for at in spans for step in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    lines: dict[int, Line] = {}
    previous = 0
    for at, line in enumerate(texts, 1):
        if at <= _MOST_LINES or at in near:
            lines[at] = Line(at, cut(line, spans.get(at, ())), at - previous - 1, f"{file}:{at}" in unreached)
            previous = at
    for number, (first, last) in reach.items():
        lines[first].starts.append(number)
        lines[last].ends.append(number)
    return Sheet(file, list(lines.values()), len(texts) - previous)


def _find_words(lines: Sequence[str], words: str) -> tuple[int, int]:
    text = "\n".join(lines)
    exact = r"\s+".join(map(re.escape, words.split()))
    match = re.search(exact, text) or re.search(loose_pattern(words), text, re.IGNORECASE)
    return match.span() if match else (0, len(text))
