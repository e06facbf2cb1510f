"""Cut text into words, also in scripts that put no space between them."""

import re

_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U000323af]"
)
_LETTER = re.compile(r"[^\W_]")
# An em dash is often set without spaces. Ethiopic and Tibetan have marks of their own for a space.
_GAP = re.compile(r"[\s—\u1361\u0f0b]+")


def split_words(text: str) -> list[str]:
    """What stands between spaces and holds a letter or digit. ICU's dictionaries cut Chinese, Thai and the like."""
    return [word for run in _GAP.split(text) for word in _split_run(run) if _LETTER.search(word)]


def is_unspaced(text: str) -> bool:
    """True if any of the text is in a script that is written without spaces."""
    return _UNSPACED.search(text) is not None


def _split_run(run: str) -> list[str]:
    if run.isascii() or not is_unspaced(run):
        return [run]
    from icu4py.breakers import WordBreaker

    return list(WordBreaker(run.encode(errors="replace").decode(), "und"))
