"""Find where two texts differ, character for character, and quote each place briefly."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate

MOST_SHOWN_CHARS = 4000
_CONTEXT_LINES, _CONTEXT_CHARS = 2, 160
# Differences with no more than this between them, white space aside, are one hunk.
_NEAR_CHARS = 12
# The last hunk of a file takes in all that come after it.
_MOST_HUNKS = 100
# A line, or a short stretch of a long one. Cuts follow the content, so that an insertion does not shift them all.
_UNIT = re.compile(r"(?m)^.{0,300}(?:\n|\Z)|[^,;\s]{0,64}[,;\s]?")
# The best alignment keeps a bit for each pair of items. The second best is quick only while few items differ.
_MOST_PAIRS, _MOST_STEPS = 10**9, 4 * 10**9


@dataclass(frozen=True)
class Hunk:
    """Offsets in the old text and in the new."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def find_common(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int, int]]:
    """The runs that both have, in order: a start in each, and a length. The last is empty, at both ends."""
    from rapidfuzz.distance import Indel, Levenshtein, Postfix, Prefix

    numbers: dict[Hashable, int] = {}
    one, other = ([numbers.setdefault(item, len(numbers)) for item in side] for side in (old, new))
    most_apart = _MOST_STEPS // max(len(one), len(other), 1)
    if len(one) * len(other) <= _MOST_PAIRS:
        steps = Indel.editops(one, other)
    elif (apart := Levenshtein.distance(one, other, score_cutoff=most_apart)) <= most_apart:
        steps = Levenshtein.editops(one, other, score_hint=apart)
    else:
        head = Prefix.similarity(one, other)
        tail = Postfix.similarity(one[head:], other[head:])
        return [(0, 0, head), (len(one) - tail, len(other) - tail, tail), (len(one), len(other), 0)]
    return [(run.a, run.b, run.size) for run in steps.as_matching_blocks()]


def find_hunks(old: str, new: str) -> list[Hunk]:
    units = [list(filter(None, _UNIT.findall(text))) for text in (old, new)]
    old_at, new_at = (list(accumulate(map(len, side), initial=0)) for side in units)
    hunks, old_end, new_end = list[Hunk](), 0, 0
    for one, other, length in find_common(*units):
        hunk = Hunk(old_end, old_at[one], new_end, new_at[other])
        old_end, new_end = old_at[one + length], new_at[other + length]
        if (hunk.old_start, hunk.new_start) == (hunk.old_end, hunk.new_end):
            continue
        if hunks and (len(hunks) == _MOST_HUNKS or _is_slight(old[hunks[-1].old_end : hunk.old_start])):
            last = hunks.pop()
            hunk = Hunk(last.old_start, hunk.old_end, last.new_start, hunk.new_end)
        hunks.append(hunk)
    return hunks


def _is_slight(between: str) -> bool:
    return len("".join(between.split())) <= _NEAR_CHARS


def quote_hunk(old: str, new: str, hunk: Hunk) -> tuple[str, str]:
    """Both sides, each between the same few words of the old text, so that they differ by this hunk alone."""
    before = old[max(0, hunk.old_start - _CONTEXT_CHARS) : hunk.old_start]
    after = old[hunk.old_end : hunk.old_end + _CONTEXT_CHARS]
    before = "\n".join(before.split("\n")[-_CONTEXT_LINES - 1 :])
    after = "\n".join(after.split("\n")[:_CONTEXT_LINES])
    was, now = old[hunk.old_start : hunk.old_end], new[hunk.new_start : hunk.new_end]
    return bound((before + was + after).strip("\n")), bound((before + now + after).strip("\n"))


def quote_both(old: str, new: str) -> tuple[str, str]:
    """The texts if they are short, and otherwise the places where they differ."""
    if max(len(old), len(new)) <= MOST_SHOWN_CHARS or old == new:
        return bound(old), bound(new)
    was, now = zip(*(quote_hunk(old, new, hunk) for hunk in find_hunks(old, new)), strict=True)
    return bound("\n[…]\n".join(was)), bound("\n[…]\n".join(now))


def bound(text: str) -> str:
    if len(text) <= MOST_SHOWN_CHARS:
        return text
    kept = MOST_SHOWN_CHARS // 2 - 30
    return f"{text[:kept]}\n[… {len(text) - 2 * kept:,} characters not shown …]\n{text[-kept:]}"


def undo_hunks(old: str, new: str, hunks: Sequence[Hunk]) -> str:
    parts, position = [], 0
    for hunk in sorted(hunks, key=lambda one: one.new_start):
        parts += [new[position : hunk.new_start], old[hunk.old_start : hunk.old_end]]
        position = hunk.new_end
    return "".join(parts) + new[position:]
