"""Find where sentences end, in any language. sentencex proposes the ends, and Markdown rules some out."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import sentencex

# A skill does not say what language it is in, so an abbreviation in any of these counts. Many of theirs are
# English words, such as "file" and "not", so a paragraph that is plainly English goes by English alone.
_LANGUAGES = ("en", "de", "es", "fr", "pt", "it", "nl", "pl", "ru")
_ENGLISH = re.compile(
    r"(?i)\b(?:the|and|you|your|with|that|this|then|it|if|when|not|never|always|are|for|from|should|must|say)\b"
)
# sentencex lets these end a sentence before a capital, and does not let "no" or "etc" end one.
_NEVER_LAST = ("e.g", "i.e", "vs", "approx", "incl", "cf", "dr", "mr", "mrs", "prof")
_LAST_AFTER_ALL = re.compile(r"\bno(?=\.\s+\D)|\betc(?=\.\s+[A-Z])")
_NEXT_LETTER = re.compile(r"\s+[*_¡¿]*(.)")
_QUOTED = re.compile(r'`[^`]*`|"[^"\n]*"|“[^“”\n]*”|„[^„“\n]*“|«[^«»\n]*»|「[^「」\n]*」|『[^『』\n]*』')
_CLOSERS = re.compile(r"[*_~]*(?=\s|$)")
_LAST_WORD = re.compile(r"(?<![\w'’/.-])((?:[^\W\d_]+\.)*[^\W\d_]+)\.$")
_ORDINAL = re.compile(r"\b(\d\d?\.) [A-Z]\w+")
# On unspaced text sentencex takes quadratic time, so it is given this much at once.
_WINDOW = 2000


def split_sentences(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each sentence of one paragraph, without the white space around it."""
    masked = _QUOTED.sub(_mask, text).replace("\n", " ").encode(errors="replace").decode()
    languages = _LANGUAGES[:1] if _ENGLISH.search(masked) else _LANGUAGES
    masked = _LAST_AFTER_ALL.sub(lambda word: "x" * len(word[0]), masked)
    ends = {end for proposed in _propose_ends(masked) if (end := _settle(masked, proposed, languages))}
    for start, end in pairwise(sorted({0, *ends, len(text)})):
        if words := text[start:end].strip():
            start = text.index(words[0], start)
            yield start, start + len(words)


def _mask(quoted: re.Match[str]) -> str:
    """No sentence ends inside quotation marks, but one ends with them if a capital follows their full stop."""
    after = _NEXT_LETTER.match(quoted.string, quoted.end())
    ends = quoted[0][0] != "`" and quoted[0][-2] in ".!?" and after and after[1].isupper()
    return "X" * (len(quoted[0]) - 1) + ("!" if ends else "X")


def _propose_ends(text: str) -> Iterator[int]:
    start = 0
    while start < len(text):
        found = sentencex.get_sentence_boundaries("en", text[start : start + _WINDOW])
        ends = [start + sentence["start_index"] + len(sentence["text"].rstrip()) for sentence in found[:-1]]
        yield from ends
        if start + _WINDOW >= len(text):
            return
        start = max([*ends, start + _WINDOW // 2])


def _settle(text: str, end: int, languages: tuple[str, ...]) -> int | None:
    """Where the sentence really ends, after any emphasis that it closes. None if it goes on."""
    closers = _CLOSERS.match(text, end)
    if closers is None:
        # With no space after it, an ASCII mark is part of a file's name, an address or code.
        is_joined = text[end - 1].isascii() and text[end].isascii()
        return None if is_joined else end + 2 * (text.startswith("**", end) and _is_bold(text, end))
    if (day := _ORDINAL.search(text, max(0, end - 3), end + 12)) and day.end(1) == end and _is_date(day[0]):
        return None
    word = _LAST_WORD.search(text, max(0, end - 30), end)
    return None if word and _is_abbreviation(word[1], languages) else closers.end()


def _is_date(words: str) -> bool:
    """German writes a day with a full stop, and its month with a capital."""
    return len(sentencex.segment("de", f"Xx {words} xx.")) == 1


def _is_bold(text: str, position: int) -> bool:
    return text.count("**", max(0, position - _WINDOW), position) % 2 == 1


@lru_cache(maxsize=4096)
def _is_abbreviation(word: str, languages: tuple[str, ...]) -> bool:
    if len(word) == 1:
        return word.lower() != word.upper()
    # English is not asked again, since it proposed this end with the word in its place.
    others = () if word.isupper() else languages[1:]
    return word.lower() in _NEVER_LAST or any(
        len(sentencex.segment(code, f"Xx {word}. Berlin xx.")) == 1 for code in others
    )
