"""Find a claim's words in a skill again, and follow them through edits."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from unicodedata import normalize

from agent_audit.records.result import LocatedClaim, Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Claim
from agent_audit.skill.statements import prose_files, split_statements
from agent_audit.text.likeness import LIKENESS_ELSEWHERE, Likeness

_WORD = re.compile(r"[^\s*_`>]+")
# Emphasis and indentation can make the words in a file longer than their quote.
_STRETCH = 4


class WordIndex:
    """Where each word of a skill stands, so that a quote is sought only around its rarest word."""

    def __init__(self, skill: Skill, claims: Sequence[Claim]) -> None:
        self._skill = skill
        files = dict.fromkeys([*prose_files(skill), *(claim.file for claim in claims)])
        self._texts = {file: skill.texts[file] for file in files if file and file in skill.texts}
        self._line_ends, self._uses = _index(tuple(self._texts.items()))

    def find(self, claim: Claim, words: str) -> list[Place]:
        """Every statement of the words, the nearest to where the claim stood first."""
        skill, home = self._skill, claim.file or self._skill.main.path
        spans = {(file, *found.span()) for file, found in self._search(words, typed=claim.line is None)}
        places = []
        for file, start, end in sorted(spans):
            line, last = (bisect_right(self._line_ends[file], offset - 1) + 1 for offset in (start, end))
            words = self._texts[file][start:end]
            places.append(Place(file=file, line=line, end_line=last, start=start, end=end, words=words))

        def distance(place: Place) -> tuple[bool, bool, int]:
            in_header = place.file == skill.main.path and place.line < skill.body_line
            return place.file != home, in_header, abs(place.line - (claim.line or 0))

        return sorted(places, key=distance)

    def _search(self, words: str, *, typed: bool) -> Iterator[tuple[str, re.Match[str]]]:
        """If a person `typed` the quote, they may not have kept the capitals."""
        pieces, reach = _WORD.findall(words), _STRETCH * len(words)
        # The first and last word may be part of a longer one in the file, so only the others are in the index.
        if inner := pieces[1:-1]:
            uses = min((self._uses.get(_fold(word), ()) for word in inner), key=len)
        elif pieces and not typed:
            uses = list(self._scan(max(pieces, key=len)))
        else:
            uses, reach = [(file, 0) for file in self._texts], sum(map(len, self._texts.values()))
        windows = [(file, max(0, offset - reach), offset + reach) for file, offset in uses]
        if windows:
            forms = dict.fromkeys([words, normalize("NFC", words), normalize("NFD", words)])
            body = "|".join(
                r"[\s*_`>]+".join(map(re.escape, _WORD.findall(form) or [form])) for form in forms
            )
            pattern = re.compile(
                rf"(?<![A-Za-z0-9])[*_`]*(?:{body})[*_`]*(?![A-Za-z0-9])", re.I if typed else 0
            )
            for file, start, end in windows:
                whole = self._texts[file]
                found = pattern.finditer(whole, start, end)
                yield from ((file, one) for one in found if one.end() < end or end >= len(whole))

    def _scan(self, word: str) -> Iterator[tuple[str, int]]:
        for form in {word, normalize("NFC", word), normalize("NFD", word)}:
            for file, text in self._texts.items():
                offset = -1
                while (offset := text.find(form, offset + 1)) >= 0:
                    yield file, offset


@lru_cache(maxsize=2)
def _index(
    texts: tuple[tuple[str, str], ...],
) -> tuple[Mapping[str, Sequence[int]], Mapping[str, Sequence[tuple[str, int]]]]:
    """Each file's line ends, and each word's places. A review goes back and forth between two versions."""
    uses = defaultdict[str, list[tuple[str, int]]](list)
    for file, text in texts:
        for word in _WORD.finditer(text):
            uses[_fold(word[0])].append((file, word.start()))
    return {file: [end.start() for end in re.finditer("\n", text)] for file, text in texts}, uses


def _fold(word: str) -> str:
    return normalize("NFC", word).casefold()


def locate_claims(
    skill: Skill, claims: Sequence[Claim], edited: Mapping[str, Sequence[Place]] | None = None
) -> list[LocatedClaim]:
    """A claim whose words are gone is stale, and stands where they went.

    `edited` names the claims whose words were edited, each with the places of its rewordings.
    If that is not known, it is tied to a statement that is much like them, or to none.
    """
    if not claims:
        return []
    index, edited = WordIndex(skill, claims), edited or {}
    located, lost = [], []
    for claim in claims:
        places = [place for words in (claim.quote, *claim.also) for place in index.find(claim, words)]
        is_edited = claim.id in edited
        reworded = [new for new in edited.get(claim.id, ()) if not any(overlap(new, p) for p in places)]
        if reworded or (is_edited and not places):
            located.append(LocatedClaim(claim=claim, places=tuple(reworded), stale=True))
        elif places and (is_edited or index.find(claim, claim.quote)):
            located.append(LocatedClaim(claim=claim, places=tuple(places)))
        else:
            lost.append(len(located))
            located.append(LocatedClaim(claim=claim, stale=True))
    if lost:
        taken = {
            (place.file, place.line, place.words.strip("*_` ")) for one in located for place in one.places
        }
        statements = [place for file in prose_files(skill) for place in split_statements(skill, file)]
        free = [
            place for place in statements if (place.file, place.line, place.words.strip("*_` ")) not in taken
        ]
        likeness, quotes = Likeness([place.words for place in statements]), [claims[n].quote for n in lost]
        for position, other in likeness.pair(
            quotes, [place.words for place in free], LIKENESS_ELSEWHERE
        ).items():
            located[lost[position]] = LocatedClaim(
                claim=claims[lost[position]], places=(free[other],), stale=True
            )
    return located


def overlap(one: Place, other: Place) -> bool:
    return one.file == other.file and one.start < other.end and other.start < one.end
