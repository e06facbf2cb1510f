"""Markdown divided into prose and fenced code, with line numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# A command that Claude Code runs as it loads a skill.
INLINE_SHELL = re.compile(r"(?m)(?<!\S)!`[^`\n]+`|^[ \t]*```!")
_FENCE_LINE = re.compile(r"(?m)^([-+*>.)\d \t]*+)(`{3,}+|~{3,}+)(.*)")


@dataclass(frozen=True)
class Block:
    """A paragraph, heading or list item's text; or, with a `language` (maybe empty), a fence's code.

    A block is `doubtful` once a fence has held another as long: the author may have meant it as code.
    """

    line: int
    text: str
    language: str | None = None
    closed: bool = True
    doubtful: bool = False


def split_blocks(text: str, first_line: int = 1) -> list[Block]:
    """The blocks of `text` as CommonMark reads them. A fence's `line` is that of its opening marks."""
    blocks = []
    text = text.rstrip() + "\n"
    last_line, doubtful = text.count("\n"), False
    for token in _block_parser().parse(text):
        start, end = token.map or (0, 0)
        if token.type == "inline":
            blocks.append(Block(first_line + start, token.content, doubtful=doubtful))
        elif token.type == "fence":
            # A fence in a list item also ends with the item, and then hides nothing.
            closed = end - start - 1 > token.content.count("\n") or end < last_line
            language = "".join(token.info.lower().split()[:1])
            blocks.append(Block(first_line + start, token.content, language, closed, doubtful))
            doubtful = doubtful or f"\n{token.markup}" in f"\n{token.content}"
    return blocks


def find_unclosed_fence(text: str, first_line: int = 1) -> int | None:
    """The line of a fence that runs to the end of `text`."""
    marks = _FENCE_LINE.findall(text)
    # Parsing is slow, and needless when the marks plainly come in pairs.
    if len(marks) % 2 == 0 and all(
        opening[:2] == closing[:2] and not closing[2].strip()
        for opening, closing in zip(marks[::2], marks[1::2], strict=True)
    ):
        return None
    return next((block.line for block in split_blocks(text, first_line) if not block.closed), None)


def find_links(block: Block) -> Iterator[tuple[int, str]]:
    """The line and target of each link and image in prose. Code spans hold none."""
    if block.language is not None:
        return
    for offset, line in enumerate(block.text.split("\n")):
        if definition := re.fullmatch(r"\[[^\]^]{1,200}\]: +(\S+)", line):
            yield block.line + offset, unquote(definition[1])
    if "](" not in block.text:
        return
    at = 0
    for token in _inline_parser().parseInline(block.text)[0].children or ():
        if target := unquote(str(token.attrs.get("href") or token.attrs.get("src") or "")):
            at = max(at, block.text.find(target, at))
            yield block.line + block.text.count("\n", 0, at), target


def find_code_spans(block: Block) -> Iterator[tuple[int, str, str]]:
    """The line of each code span in prose, the text before it on that line, and its code."""
    for offset, line in enumerate(block.text.split("\n") if block.language is None else ()):
        for span in re.finditer(r"(?<!`)`([^`]+)`(?!`)", line):
            yield block.line + offset, line[max(0, span.start() - 200) : span.start()], span[1]


@cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Inline parsing is most of the cost, and few blocks need it. Skills wrap Markdown in tags such as
    # <steps>, which must not hide it.
    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "reference"])


@cache
def _inline_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark")
