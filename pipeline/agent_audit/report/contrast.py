"""Find the place where two texts differ, however long they are, and cut it out."""

from collections.abc import Collection, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from agent_audit.text.words import split_words

_LINE_CHARS = 110
# Two texts are at the same place where they share this many characters, not far ahead of a quote.
_ANCHOR_CHARS, _ANCHOR_REACH_CHARS = 24, 60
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


def cut_out(
    old: str, new: str, clues: Collection[str], width: int, quotes: Sequence[str | None] = (None, None)
) -> list[Clipping]:
    """Of each text, the part around its quote; with no quotes, the part where the two differ."""
    starts = _start_at_quotes(old, new, clues, width, quotes) or _start_at_difference(old, new, clues, width)
    return [
        Clipping(text[start : start + width], start, max(0, len(text) - start - width))
        for text, start in zip((old, new), starts, strict=True)
    ]


def _start_at_quotes(
    old: str, new: str, clues: Collection[str], width: int, quotes: Sequence[str | None]
) -> list[int] | None:
    """A text with no quote is shown at the place that matches the other's, at a clue, or else at its end."""
    places = [text.find(quote) if quote else -1 for text, quote in zip((old, new), quotes, strict=True)]
    if max(places) < 0:
        return None
    lead = max(width // 10, (width - max(len(quote or "") for quote in quotes)) // 2)
    starts = []
    for text, other, own in ((old, new, places[0]), (new, old, places[1])):
        found = (
            (own,) if own >= 0 else (_match_place(text, other, max(places)), _find_clue(text, other, clues))
        )
        focus = next((at for at in found if at is not None), len(text))
        starts.append(max(0, min(focus - lead, len(text) - width)))
    return starts


def _match_place(text: str, other: str, place: int) -> int | None:
    """Where `text` has the words that lead up to `place` in the other. Words that recur mark no place."""
    if text.startswith(other[:place]):
        return place
    for end in range(place, max(_ANCHOR_CHARS, place - _ANCHOR_REACH_CHARS) - 1, -1):
        anchor = other[end - _ANCHOR_CHARS : end]
        if text.count(anchor) == other.count(anchor) == 1:
            return text.index(anchor) + _ANCHOR_CHARS + place - end
    return None


def _start_at_difference(old: str, new: str, clues: Collection[str], width: int) -> list[int]:
    """Near the longest clue that a text alone has, or else where the two part."""
    parting = next((at for at, pair in enumerate(zip_longest(old, new)) if pair[0] != pair[1]), 0)
    found = [_find_clue(old, new, clues), _find_clue(new, old, clues)]
    starts, lead = [], width // 3
    for text, own in zip((old, new), found, strict=True):
        focus = next(at for at in (own, *found, parting) if at is not None)
        starts.append(
            max(0, min(focus, len(text)) - lead) if focus > width - lead and len(text) > width else 0
        )
    return starts


def set_side_by_side(
    labels: tuple[str, str],
    old: str | None,
    new: str | None,
    clues: Collection[str] = (),
    quotes: Sequence[str | None] = (None, None),
) -> Iterator[str]:
    """A line for each text that there is."""
    first, second, *passages = (" ".join((text or "").split()) for text in (old, new, *quotes))
    if first == second and old != new:
        first, second = ((text or "").replace("\n", "⏎").replace("\t", "⇥") for text in (old, new))
        passages = ["", ""]
    width = max(map(len, labels)) + 1
    for label, given, part in zip(
        labels, (old, new), cut_out(first, second, clues, _LINE_CHARS, passages), strict=True
    ):
        if given is not None:
            yield f"{label + ':':<{width}} {'…' * bool(part.before)}{part.text}{'…' * bool(part.after)}"


def _find_clue(text: str, other: str, clues: Collection[str]) -> int | None:
    telling = sorted(clue for clue in clues if clue in text and clue not in other)
    return text.index(max(telling, key=len)) if telling else None
