"""Markdown divided into prose and fenced code, with line numbers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

from markdown_it import MarkdownIt


@dataclass(frozen=True)
class Block:
    """A paragraph, heading or list item's text; or, with a `language` (maybe empty), a fence's code."""

    line: int
    text: str
    language: str | None = None
    closed: bool = True


def split_blocks(text: str, first_line: int = 1) -> list[Block]:
    """The blocks of `text` as CommonMark reads them. A fence's `line` is that of its opening marks."""
    blocks = []
    last_line = text.rstrip().count("\n") + 1
    for token in _block_parser().parse(text):
        if token.map is None:
            continue
        start, end = token.map
        if token.type == "inline":
            blocks.append(Block(first_line + start, token.content))
        elif token.type == "fence":
            has_closing = end - start - 1 > len(token.content.removesuffix("\n").split("\n")) - (
                not token.content
            )
            language = "".join(token.info.lower().split()[:1])
            # A fence in a list item also ends with the item, and then hides nothing.
            blocks.append(Block(first_line + start, token.content, language, has_closing or end < last_line))
    return blocks


def find_links(block: Block) -> Iterator[tuple[int, str]]:
    """The line and target of each link and image in prose. Code spans hold none."""
    if block.language is not None or "](" not in block.text:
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
def _block_parser() -> MarkdownIt:
    # Inline parsing is most of the cost, and few blocks need it. Skills wrap Markdown in tags such as
    # <steps>, which must not hide it.
    return MarkdownIt("commonmark", {"html": False}).disable("inline")


@cache
def _inline_parser() -> MarkdownIt:
    return MarkdownIt("commonmark")
