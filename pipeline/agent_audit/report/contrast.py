"""Find the place where two texts differ, however long they are, and cut it out."""

from collections.abc import Collection, Iterator
from itertools import zip_longest
from typing import NamedTuple

from agent_audit.text.words import split_words

_LINE_CHARS = 110
# A dash stays, as in a flag.
_AROUND_WORDS = "\"'`*_.,;:!?()[]{}<>“”‘’"


class Clipping(NamedTuple):
    """`before` and `after` count the characters that are left out on each side."""

    text: str
    before: int
    after: int


def list_clues(old: str, new: str) -> set[str]:
    """The words that only one of two wordings has."""
    first, second = ({word.strip(_AROUND_WORDS) for word in split_words(text)} for text in (old, new))
    return first ^ second


def cut_out(old: str, new: str, clues: Collection[str], width: int) -> list[Clipping]:
    """Of each text, the part around the longest clue that it alone has, or else where the two part."""
    parting = next((at for at, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1]), 0)
    found = [_find_clue(old, new, clues), _find_clue(new, old, clues)]
    excerpts = []
    for text, own in zip((old, new), found, strict=True):
        focus = next(at for at in (own, *found, parting) if at is not None)
        lead = width // 3
        start = max(0, min(focus, len(text)) - lead) if focus > width - lead and len(text) > width else 0
        excerpts.append(Clipping(text[start : start + width], start, max(0, len(text) - start - width)))
    return excerpts


def set_side_by_side(
    labels: tuple[str, str], old: str | None, new: str | None, clues: Collection[str] = ()
) -> Iterator[str]:
    """A line for each text that there is."""
    first, second = (" ".join((text or "").split()) for text in (old, new))
    if first == second and old != new:
        first, second = ((text or "").replace("\n", "⏎").replace("\t", "⇥") for text in (old, new))
    width = max(map(len, labels)) + 1
    for label, given, part in zip(
        labels, (old, new), cut_out(first, second, clues, _LINE_CHARS), strict=True
    ):
        if given is not None:
            yield f"{label + ':':<{width}} {'…' * bool(part.before)}{part.text}{'…' * bool(part.after)}"


def _find_clue(text: str, other: str, clues: Collection[str]) -> int | None:
    telling = sorted(clue for clue in clues if clue in text and clue not in other)
    return text.index(max(telling, key=len)) if telling else None
