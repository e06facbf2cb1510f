"""Set text as Markdown. Whatever is not a plain word is set as code, where nothing links or pings."""

import re
from collections.abc import Iterable
from itertools import groupby

from agent_audit.report.plain import printable
from agent_audit.text.phrases import shorten

# GitHub refuses a comment of more than 65,536 characters.
MOST_CHARS = 60_000
_PLAIN_WORD = re.compile(r"""[("“]*[+$-]?[^\W_]+(?:[-'’^][^\W_]+|[.,]\d+)*%?[).,;:?"”…]*""")


def fit_comment(blocks: Iterable[str]) -> str:
    kept, room = [], MOST_CHARS
    for block in blocks:
        room -= len(block) + 2
        if room < 0:
            kept.append("The rest is too long for a comment. See each run's `report.html`.")
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def as_block(lines: Iterable[str]) -> str:
    text = printable("\n".join(lines)[:3000])
    fence = _choose_fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"


def as_list(lines: list[str], most: int, total: int = 0) -> str:
    """`total` is how many there are, if not all are in `lines`."""
    more = max(total, len(lines)) - most
    rest = [f"{more:,} more in `report.html`"] if more > 0 else []
    return "\n".join(f"- {line}" for line in [*lines[:most], *rest])


def fold(title: str, block: str, *, unfolded: bool = False) -> str:
    """`title` holds only words of ours."""
    return f"<details{' open' * unfolded}><summary>{title}</summary>\n\n{block}\n\n</details>"


def _choose_fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def as_code(text: str, length: int = 200) -> str:
    return as_command(shorten(text, length))


def as_command(text: str) -> str:
    """One line of code, whole and with its spacing."""
    line = printable(text) or " "
    fence, pad = _choose_fence(line, 1), " " * ("`" in line)
    return f"{fence}{pad}{line}{pad}{fence}"


def as_prose(sentence: str) -> str:
    """One of our sentences, which may quote a file's name or a server's message."""
    words = re.findall(r'"?`[^`]+`[.,;:"]*(?!\S)|\S+', shorten(sentence, 2000))
    parts = []
    for plain, group in groupby(words, lambda word: _PLAIN_WORD.fullmatch(word) is not None):
        text = " ".join(group)
        if plain:
            parts.append(text)
        elif quoted := re.fullmatch(r'("?)`([^`]+)`([.,;:"]*)', text):
            parts.append(quoted[1] + as_code(quoted[2], 1000) + quoted[3])
        else:
            parts.append(as_code(text, 1000))
    # A number with a full stop would start a list.
    return re.sub(r"^(\d+)([.)])(?!\S)", r"\1\\\2", " ".join(parts))
