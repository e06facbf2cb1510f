"""Pair texts that are versions of each other."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import regex

# Scripts that are written without spaces are compared by character.
_TOKEN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|[\p{L}\p{M}\p{N}]+")
_STEM_CHARS = 5
# Candidates are found through a text's rarest words, so that the work grows with the number of texts.
_RAREST_WORDS, _MOST_CANDIDATES = 4, 30
# If the only rare word of a text is the one that changed, the weights alone would call the two unrelated.
_ONE_WORD_APART = 0.3


def _stems(text: str) -> set[str]:
    return {word[:_STEM_CHARS] if word.isalpha() else word for word in _TOKEN.findall(text.casefold())}


# Words that took another's place need less in common with it than words found elsewhere.
LIKENESS_IN_PLACE, LIKENESS_ELSEWHERE = 0.25, 0.5


class Likeness:
    """The share of words that two texts have in common. A word that many of the `corpus` use counts for little."""

    def __init__(self, corpus: Sequence[str]) -> None:
        self._uses = Counter(word for text in corpus for word in _stems(text))
        self._read: dict[str, tuple[set[str], float]] = {}

    def __call__(self, one: str, other: str) -> float:
        (first, first_weight), (second, second_weight) = self._measure(one), self._measure(other)
        shared = first & second
        weighed = 2 * self._weigh(shared) / (first_weight + second_weight or 1)
        one_word_apart = len(shared) > 1 and max(len(first), len(second)) <= len(shared) + 1
        return max(weighed, _ONE_WORD_APART * one_word_apart)

    def _measure(self, text: str) -> tuple[set[str], float]:
        if text not in self._read:
            self._read[text] = (words := _stems(text)), self._weigh(words)
        return self._read[text]

    def _weigh(self, words: set[str]) -> float:
        return sum(1 / self._uses.get(word, 1) for word in words)

    def pair(self, old: Sequence[str], new: Sequence[str], least: float) -> dict[int, int]:
        """Positions in `old` and `new`, likest first. Each text is in one pair at most."""
        holders: dict[str, list[int]] = defaultdict(list)
        for position, text in enumerate(new):
            for word in _stems(text):
                holders[word].append(position)
        scored = []
        for position, text in enumerate(old):
            shared = sorted(_stems(text) & holders.keys(), key=lambda word: (len(holders[word]), word))
            near = {other for word in shared[:_RAREST_WORDS] for other in holders[word][:_MOST_CANDIDATES]}
            scored += [(-self(text, new[other]), position, other) for other in near]
        pairs: dict[int, int] = {}
        taken: set[int] = set()
        for score, position, other in sorted(scored):
            if -score >= least and position not in pairs and other not in taken:
                pairs[position] = other
                taken.add(other)
        return pairs
