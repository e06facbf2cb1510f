"""What each edit did, in the words that every report shares."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest
from string import punctuation
from typing import TypeVar, get_args

from agent_audit.records.edit import EditOutcome, EditResult
from agent_audit.records.summary import Summary
from agent_audit.report.status import spell_counts
from agent_audit.text.phrases import count_of, name_cases, shorten
from agent_audit.text.words import split_words

Listed = TypeVar("Listed", bound=EditResult)
OUTCOME_MEANINGS = {
    "broke": "The earlier version kept a rule, and with this edit the skill does not.",
    "fails": "The model does not obey the new words.",
    "unverified": "No test decided what the edit does.",
    "holds": "The model obeys the new words.",
    "kept": "What worked before still works.",
    "accepted": "It was accepted, and the tests follow the new words.",
    "no-rule": "The words order nothing, so there is nothing to test.",
}
_WORST_FIRST = get_args(EditOutcome)
_MOST_ACCEPTED_SINGLY = 2
_WIDTH = 130
_LEAD_IN_CHARS = 40


def sort_edits(edits: Iterable[Listed]) -> list[Listed]:
    return sorted(edits, key=lambda edit: (not edit.blocking, _WORST_FIRST.index(edit.outcome)))


def tally_outcomes(edits: Iterable[EditResult]) -> Counter[str]:
    return Counter(edit.outcome for edit in sort_edits(edits))


def count_outcomes(edits: Iterable[EditResult]) -> str:
    return spell_counts(tally_outcomes(edits).items())


def describe_edits(summary: Summary) -> Iterator[str]:
    if edits := summary.edits:
        since = summary.edits_since or "the earlier version"
        yield f"{count_of(len(edits), 'edit')} since {since}: {count_outcomes(edits)}."
    if sum(edit.blocking for edit in edits) > _MOST_ACCEPTED_SINGLY:
        yield "If every one of them was meant, `agent-audit accept PATH` accepts them all."


def name_change(edit: EditResult) -> str:
    if edit.kind == "moved" and edit.was_at:
        return f"moved from {edit.was_at}"
    return "reworded" if edit.kind == "changed" and edit.same_meaning else edit.kind


def outline_edit(edit: EditResult) -> str:
    """All of an edit that needs no action, in one line."""
    words = shorten(edit.now or edit.was or "", 60)
    reason = f" ({shorten(edit.reason, 80)})" if edit.outcome == "unverified" and edit.reason else ""
    return f"{edit.file}:{edit.line} {name_change(edit)}{': ' * bool(words)}{words}{reason}"


def detail_edit(edit: EditResult, evidence: str | None = None) -> Iterator[str]:
    """The words, and then what was tried. `evidence` is a fuller account of the assertion that failed."""
    yield from set_side_by_side(("was", "now"), edit.was if edit.was != edit.now else None, edit.now)
    if others := [name for name in edit.broke_claims if name not in edit.claims]:
        yield f"it broke {'other rules' if others[1:] else 'another rule'}: {shorten(', '.join(others), _WIDTH)}"
    if edit.prompt:
        yield f"{name_cases(edit.cases) if edit.cases else 'tried with'}: {shorten(edit.prompt, _WIDTH)}"
    replies = set_side_by_side(("before", "after"), edit.before, edit.after, _list_edited_words(edit))
    yield from (f"  {line}" for line in replies)
    if evidence or edit.assertion or edit.reason:
        assertion = shorten(edit.assertion or "", 120).rstrip(".")
        finding = evidence or ": ".join(filter(None, [assertion, edit.reason]))
        yield "  " * bool(edit.prompt) + shorten(finding, 300)


def _list_edited_words(edit: EditResult) -> set[str]:
    old, new = (
        {word.strip(punctuation) for word in split_words(text or "")} for text in (edit.was, edit.now)
    )
    return old ^ new


def set_side_by_side(
    labels: tuple[str, str], old: str | None, new: str | None, clues: Collection[str] = ()
) -> Iterator[str]:
    """A line for each text. A long one starts near the longest clue that it alone has, or where the two part."""
    first, second = (" ".join((text or "").split()) for text in (old, new))
    parting = next((at for at, (one, other) in enumerate(zip_longest(first, second)) if one != other), 0)
    found = [_find_clue(first, second, clues), _find_clue(second, first, clues)]
    width = max(map(len, labels)) + 1
    for label, given, text, own in zip(labels, (old, new), (first, second), found, strict=True):
        focus = min(next(at for at in (own, *found, parting) if at is not None), len(text))
        start = focus - _LEAD_IN_CHARS if focus > _WIDTH - _LEAD_IN_CHARS else 0
        if given is not None:
            yield f"{label + ':':<{width}} {'…' * bool(start)}{shorten(text[start:], _WIDTH)}"


def _find_clue(text: str, other: str, clues: Collection[str]) -> int | None:
    telling = sorted(clue for clue in clues if clue in text and clue not in other)
    return text.index(max(telling, key=len)) if telling else None


def ask_if_meant(edit: EditResult) -> str:
    accept = f"`agent-audit accept PATH --claim {shlex.quote(edit.id)}`"
    otherwise = {
        "fails": "To have it obeyed, reword it or remove what contradicts it.",
        "unverified": "If not, undo it. Another run tries it again.",
    }
    return f"Was this meant? If so, run {accept}. {otherwise.get(edit.outcome, 'If not, undo it.')}"
