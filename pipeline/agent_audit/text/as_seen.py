"""Text as a reader sees it: characters that look the same are made the same."""

import unicodedata

import regex

from agent_audit.text.phrases import strip_invisible

# En and em dashes stay as they are, since a reader tells them from a hyphen and skills have rules on them.
_SAME_MARKS = str.maketrans(
    {
        **dict.fromkeys("‘’‚‛ʼʹ′´", "'"),
        **dict.fromkeys("“”„‟″", '"'),
        **dict.fromkeys("‐‑‒−⁃", "-"),
        **dict.fromkeys("\u1680\u2800", " "),
        **dict.fromkeys("\x85\u2028\u2029", "\n"),
        "…": "...",
        "ɡ": "g",
    }
)
_CYRILLIC, _CYRILLIC_TWINS = "аеорсухіјѕԁһӏԛԝАВЕКМНОРСТХІЈЅ", "aeopcyxijsdhlqwABEKMHOPCTXIJS"
_AS_LATIN = str.maketrans(_CYRILLIC + "ονΑΒΕΖΗΙΚΜΝΟΡΤΥΧօս", _CYRILLIC_TWINS + "ovABEZHIKMNOPTYXou")
_AS_CYRILLIC = str.maketrans(_CYRILLIC_TWINS, _CYRILLIC)
# What Unicode calls another shape of the same character: a font, a width, a ligature or a joined form.
# Raised, circled and fraction forms mean something else, and so does the punctuation of Chinese and Japanese.
_STYLED = regex.compile(
    r"(?V1)[[\p{dt=font}\p{dt=wide}\p{dt=narrow}\p{dt=small}\p{dt=isolated}\p{dt=initial}\p{dt=medial}"
    r"\p{dt=final}\p{Zs}\p{Radical}µ\ufb00-\ufb06]--[\p{Extended_Pictographic} ，．！？：；（）]]+"
)
_WORD = regex.compile("[A-Za-z\u0370-\u0587]+")


def as_seen(text: str) -> str:
    text = strip_invisible(text.replace("\r\n", "\n").replace("\r", "\n"))
    if text.isascii():
        return text
    text = _STYLED.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return unicodedata.normalize("NFC", _WORD.sub(_in_one_alphabet, text.translate(_SAME_MARKS)))


def _in_one_alphabet(found: "regex.Match[str]") -> str:
    """A letter is read as its twin in another alphabet only if the whole word then fits that alphabet."""
    word = found[0]
    if word.isascii() or not any(map(str.isascii, word)):
        return word
    if (latin := word.translate(_AS_LATIN)).isascii():
        return latin
    cyrillic = word.translate(_AS_CYRILLIC)
    return cyrillic if regex.fullmatch(r"\p{Cyrillic}+", cyrillic) else word
