"""Text as a reader sees it: characters that look the same are made the same."""

import re
import unicodedata

from agent_audit.text.phrases import strip_invisible

# En and em dashes stay as they are, since a reader tells them from a hyphen and skills have rules on them.
_SAME_MARKS = str.maketrans(
    {
        **dict.fromkeys("‘’‛ʼ′", "'"),
        **dict.fromkeys("“”‟″", '"'),
        **dict.fromkeys("‐‑‒−", "-"),
        **dict.fromkeys([*"\xa0\u202f\u205f\u3000", *map(chr, range(0x2000, 0x200B))], " "),
        "…": "...",
    }
)
_AS_LATIN = str.maketrans(
    "аеорсухіјѕАВЕКМНОРСТХІЈЅοΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "aeopcyxijsABEKMHOPCTXIJSoABEZHIKMNOPTYX"
)
# Ligatures, and the full-width and mathematical forms of letters and digits.
_STYLED = re.compile("[\ufb00-\ufb06\uff10-\uff19\uff21-\uff3a\uff41-\uff5a\U0001d400-\U0001d7ff]+")
_WORD = re.compile("[A-Za-z\u0370-\u04ff]+")


def as_seen(text: str) -> str:
    text = text.replace("\r\n", "\n")
    if text.isascii():
        return text
    text = _STYLED.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    text = _WORD.sub(_in_one_alphabet, strip_invisible(text).translate(_SAME_MARKS))
    return unicodedata.normalize("NFC", text)


def _in_one_alphabet(word: re.Match[str]) -> str:
    """A Cyrillic or Greek letter is read as its Latin twin only in a word that is otherwise Latin."""
    latin = word[0].translate(_AS_LATIN)
    return latin if latin.isascii() and any(map(str.isascii, word[0])) else word[0]
