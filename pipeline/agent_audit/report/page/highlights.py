"""Cut text into pieces that a template can mark up, so that no markup is built from the text itself."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

from agent_audit.report.contrast import Clipping

Tag = TypeVar("Tag")
_LONGEST_COMPARED_CHARS = 2000
_LEAST_LIKENESS = 0.4


class Stretch(NamedTuple, Generic[Tag]):
    text: str
    tags: list[Tag]


def cut(text: str, spans: Sequence[tuple[int, int, Tag]]) -> list[Stretch[Tag]]:
    """The whole text, in order. Each piece has the tags of all the spans that cover it."""
    inner = {edge for start, end, _ in spans for edge in (start, end) if 0 < edge < len(text)}
    return [
        Stretch(text[left:right], [tag for start, end, tag in spans if start <= left and right <= end])
        for left, right in pairwise(sorted({0, len(text), *inner}))
    ]


def compare_words(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Both wordings as one text, in pieces that are `same`, `del` or `ins`."""
    old, new = (re.findall(r"\S+\s*", text[:_LONGEST_COMPARED_CHARS]) for text in (before, after))
    for action, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        removed, added = "".join(old[start:end]), "".join(new[new_start:new_end])
        pieces = [("same", removed)] if action == "equal" else [("del", removed), ("ins", added)]
        yield from (piece for piece in pieces if piece[1])


def mark_differences(before: Clipping, after: Clipping) -> list[list[tuple[str, bool]]]:
    """Each excerpt in pieces, with whether the other lacks the piece. Those that share little are left unmarked."""
    old, new = (re.findall(r"\w+|\s+|.", part.text) for part in (before, after))
    matcher = SequenceMatcher(str.isspace, old, new, autojunk=False)
    if matcher.ratio() < _LEAST_LIKENESS:
        return [[(part.text, False)] for part in (before, after)]
    steps = matcher.get_opcodes()
    differing = {number for number, step in enumerate(steps) if step[0] != "equal"}
    # Two texts that were cut short may differ at their edges only because of the cut.
    edges = {0: before.before or after.before, len(steps) - 1: before.after or after.after}
    marked = differing - {number for number, is_cut in edges.items() if is_cut} or differing
    return [
        [("".join(old[a:b]), number in marked) for number, (_, a, b, _, _) in enumerate(steps) if b > a],
        [("".join(new[a:b]), number in marked) for number, (_, _, _, a, b) in enumerate(steps) if b > a],
    ]
