"""Find words in text as a reader would, and say what kind of sentence a rule is."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_INVISIBLE = (
    r"(?V1)[[\p{Default_Ignorable_Code_Point}\p{Cc}\ufff9-\ufffb]--[\s\u200d]]"
    r"|\u200d(?!\p{Extended_Pictographic})"
)
# No script stacks more marks on a letter, and sorting a longer run of them takes quadratic time.
_SURPLUS_MARKS = r"(?<=\p{M}{30})\p{M}+"
_ASCII_CONTROL = re.compile(r"[\0-\x08\x0e-\x1f\x7f]")
_JSON_ESCAPE = re.compile(
    r'\\(?:[nrt"]|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4})'
)
_MARKUP = "*_`"
_DASHES = "-‐‑‒–—"
# The digits, and the letters of the Latin, Greek and Cyrillic alphabets.
_LETTER = "[0-9A-Za-zÀ-ÖØ-öø-ɏΆ-ӿ]"
_LOOK_ALIKES = {**dict.fromkeys("'‘’", "['‘’]"), **dict.fromkeys('"“”', '["“”]')}
_GAP = rf"[\s{_MARKUP}{re.escape(_DASHES)}]"
_NEGATION = re.compile(
    r"(?i)\b(?:no|not|never|none|nothing|neither|nor|cannot|without|avoid\w*|omit\w*|refrain\w*|exclud\w*|"
    r"free (?:of|from)|lacks?|absent|leaves? out|nicht|kein\w*|nie|ohne|jamais|aucun\w*|sans|pas|nunca|não)\b"
    r"|n['’]t\b|[不没勿❌✗🚫]|ない"
)
_CONDITION = re.compile(
    r"(?i)^\W*(?:if|when|whenever|unless|in case|for)\b([^,:]*)[,:]|\b(?:if|when|whenever|unless)\b([^,.;:]*)"
)
_FILLER = frozenset(
    """a about after all also always an and any are as ask asks at be been before but by can do does each
    every for from has have her his how i if in into is it its may me must my of on one or our out please
    reply response should so that the their them then there these they this to up us use user was we
    what when which who will with would you your""".split()  # noqa: SIM905
)


def loose_pattern(phrase: str) -> str:
    """A regular expression for the phrase as whole words, blind to emphasis, spacing and quote style."""
    trimmed = phrase.strip().rstrip(".,!;。，！；") or phrase
    tokens = [token for token in re.findall(r"[^\W_]+|\S", trimmed) if token not in _MARKUP]
    words = [index for index, token in enumerate(tokens) if token not in _DASHES]
    if not words:
        return re.escape(phrase)
    # A leading dash belongs to the phrase, as in a flag; dashes between words are spacing.
    kept = tokens[: words[0]] + [tokens[index] for index in words]
    pattern = f"{_GAP}*".join(_LOOK_ALIKES.get(token, re.escape(token)) for token in kept)
    before = rf"(?<!{_LETTER})(?!(?<=\d[.,])\d)" if re.match(_LETTER, kept[0][0]) else ""
    after = rf"(?!{_LETTER}|(?<=\d)[.,]\d)" if re.match(_LETTER, kept[-1][-1]) else ""
    return before + pattern + after


def has_phrase(text: str, phrase: str) -> bool:
    return re.search(loose_pattern(phrase), text, re.IGNORECASE) is not None


def find_quote(text: str, quote: str) -> str | None:
    """Return the passage of `text` that a judge quoted. Every part of an elided quote must be there.

    Punctuation or a short word is found in nearly any text, so it counts only if it is all of the text.
    A tool call's arguments are JSON, so an escape on either side may stand for its character.
    """
    quote, text = strip_invisible(quote), strip_invisible(text)
    if found := _find_passage(text, quote.replace("\\n", "\n")):
        return found
    if "\\" not in text + quote or not (found := _find_passage(plain := _unescape(text), _unescape(quote))):
        return None
    start = plain.index(found)
    return text[_find_offset(text, start) : _find_offset(text, start + len(found))]


def _unescape(text: str) -> str:
    return _JSON_ESCAPE.sub(lambda escape: str(json.loads(f'"{escape[0]}"')), text)


def _find_offset(text: str, unescaped: int) -> int:
    """Where a place in the unescaped text lies in `text`. Each escape stands for one character."""
    offset = unescaped
    for escape in _JSON_ESCAPE.finditer(text):
        if escape.start() >= offset:
            break
        offset += len(escape[0]) - 1
    return offset


def _find_passage(text: str, quote: str) -> str | None:
    found = []
    for part in re.split(r"\.{3}|…", quote):
        if words := re.findall(r"[^\W_]+", part):
            whole = r"(?![A-Za-z0-9])" if len(words) == 1 else ""
            pattern = r"(?<![A-Za-z0-9])" + r"[\W_]*".join(map(re.escape, words)) + whole
            if (match := re.search(pattern, text, re.IGNORECASE)) is None:
                return None
            found.append(match[0])
    if not found and quote.strip() and quote.strip() in text:
        found.append(quote.strip())
    passage = max(found, key=len, default=None)
    if passage is None or _is_telling(passage):
        return passage
    return passage if quote.strip() == text.strip() or text.strip().strip("*_`.!。") == passage else None


def _is_telling(passage: str) -> bool:
    if len(passage.split()) > 2:
        return True
    if any(letter.isdigit() or unicodedata.category(letter) in ("So", "Sc") for letter in passage):
        return True
    letters = sum(map(str.isalpha, passage))
    # A capital marks a name or an opening, such as "Hi". Scripts without case say more with each letter.
    return bool(key_words(passage)) and letters >= (4 if passage.islower() else 2)


def strip_invisible(text: str) -> str:
    """Without the characters that take no room, and with accents composed. The joiners within an emoji stay."""
    if text.isascii():
        return _ASCII_CONTROL.sub("", text)
    import regex

    return unicodedata.normalize("NFC", regex.sub(_SURPLUS_MARKS, "", regex.sub(_INVISIBLE, "", text)))


def shows_nothing(text: str) -> bool:
    """True if a reader would see nothing."""
    return not strip_invisible(text).strip()


def is_negative(sentence: str) -> bool:
    """True when the sentence, its condition aside, may be about something being absent."""
    return _NEGATION.search(without_quotations(split_condition(sentence)[1])) is not None


def split_condition(sentence: str) -> tuple[str, str]:
    """Return what a rule waits for ("" if nothing), and the rest of it."""
    match = _CONDITION.search(without_quotations(sentence))
    if match is None:
        return "", sentence
    start, end = match.span(1 if match[1] is not None else 2)
    return sentence[start:end].strip(), (sentence[: match.start()] + sentence[match.end() :]).strip()


def without_quotations(sentence: str) -> str:
    """Blank out quoted text, keeping every offset."""
    return re.sub(r'(?s)```.*?```|`[^`]*`|"[^"\n]*"|“[^”\n]*”', lambda match: "\0" * len(match[0]), sentence)


def key_words(text: str) -> set[str]:
    """The stems of the words that carry meaning."""
    return {
        word.removesuffix("s")[:6] for word in re.findall(r"[^\W_]+", text.lower()) if word not in _FILLER
    }


def shorten(text: str, length: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else line[: length - 1] + "…"


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def shorten_start(text: str, length: int) -> str:
    """`shorten`, but the end is what is kept."""
    return shorten(text[::-1], length)[::-1]


def name_cases(ids: Sequence[object]) -> str:
    return ("case " if len(ids) == 1 else "cases ") + shorten(", ".join(map(str, ids)), 120)


def slug(text: str, length: int) -> str:
    """A name that is safe as a file's. It may be empty."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:length].rstrip("-")


def encodable(text: str) -> str:
    """Without the half characters that JSON escapes and file names can hold, and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def find_nearest(word: str, known: Iterable[str], likeness: float = 0.8) -> str | None:
    """The known word that `word` may be a misspelling of."""
    return next(iter(get_close_matches(word.lower(), list(known), 1, likeness)), None)
