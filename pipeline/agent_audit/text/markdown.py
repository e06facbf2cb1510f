"""The one Markdown reader: a text's blocks, each with its place and what stands above it."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import unquote

from agent_audit.text.fences import FENCE, pair_fences

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# A command that Claude Code runs as it loads a skill.
INLINE_SHELL = re.compile(r"(?m)(?<!\S)!`([^`\n]+)`|^[ \t]*```!((?s:.*?))```")
# A line's indentation, with any quote markers, list marker and check box. It matches every line.
_MARKER = re.compile(r"\s*(?:>\s*)*(?:(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?)?")
_OTHER_MARKER = re.compile(r"[・•①-⑳]|（?[\d一二三四五六七八九十]{1,3}[、．）]")
_TABLE_RULE = re.compile(r"\s*+:?-++:?\s*+(?:\|\s*+:?-++:?\s*+)++\|?\s*")
_INDENTED_HASH = re.compile(r"(?m)^((?: {4}|\t)[ \t]*+)#")

Kind = Literal["heading", "paragraph", "item", "row", "indented", "fence"]


@dataclass(frozen=True)
class Block:
    """`start` and `end` are offsets in the whole text. They leave out a list marker but take in a fence's marks.

    An `item` is a list item or a quoted line. `text` is the prose without indentation, a heading's title or a
    fence's code. `heading` is the title of its section, of level 2 or deeper, and `lead_in` the line, ending in a
    colon, that introduces an item's list. After a nested or unclosed fence every block is `doubtful`, since
    its author may have meant it as code.
    """

    kind: Kind
    start: int
    end: int
    line: int
    end_line: int
    text: str
    heading: str = ""
    lead_in: str = ""
    level: int = 0
    language: str = ""
    doubtful: bool = False

    @property
    def is_code(self) -> bool:
        return self.kind in ("fence", "indented")


class _BlockLines(NamedTuple):
    """A block's lines as a slice, before its surroundings are known."""

    first: int
    stop: int
    kind: Kind
    text: str
    level: int = 0
    language: str = ""


@lru_cache(maxsize=128)
def read_blocks(text: str, first_line: int) -> tuple[Block, ...]:
    """The blocks of `text` in order, from `first_line` on."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    lines[: first_line - 1] = [""] * (first_line - 1)
    lead_ins = list(accumulate(lines, _update_lead_in, initial=""))
    prose, fences = list(lines), []
    for first, last, language in pair_fences(lines):
        prose[first : last + 1] = [""] * (last + 1 - first)
        fences.append(
            _BlockLines(first, last + 1, "fence", "\n".join(lines[first + 1 : last]), language=language)
        )
    blocks, titles, doubtful = [], dict[int, str](), False
    for first, stop, kind, words, level, language in sorted([*fences, *_parse_prose(prose)]):
        if kind == "fence" and stop == first + 1:
            doubtful = True
            continue
        start = starts[first] + _measure_marker(lines[first])
        end = max(start, starts[stop - 1] + len(lines[stop - 1].rstrip()))
        lead_in = lead_ins[first] if kind == "item" else ""
        if level > 1:
            titles = {above: title for above, title in titles.items() if above < level}
        heading = next(reversed(titles.values()), "")
        blocks.append(
            Block(kind, start, end, first + 1, stop, words, heading, lead_in, level, language, doubtful)
        )
        if level > 1:
            titles[level] = words
        doubtful = doubtful or (kind == "fence" and f"\n{lines[stop - 1].strip()}" in f"\n{words}")
    return tuple(blocks)


def _parse_prose(lines: Sequence[str]) -> Iterator[_BlockLines]:
    # Indented code is off because it would hide the lists that authors indent inside XML tags. An indented `#`
    # would then start a heading, so it is masked. Underlined headings are off because rules often sit above `---`.
    masked = _INDENTED_HASH.sub(r"\1x", "\n".join(lines).replace("\r", " "))
    for token, inner in pairwise(_block_parser("code", "fence", "lheading").parse(masked)):
        first, stop = token.map or (0, 0)
        if token.type == "heading_open":
            yield _BlockLines(first, stop, "heading", inner.content, level=len(token.markup))
        elif token.type == "paragraph_open":
            is_indented = token.level == 0 and lines[first].startswith(("    ", "\t"))
            for kind, top, bottom in _split_paragraph(lines, first, stop):
                own = [lines[top][_measure_marker(lines[top]) :], *lines[top + 1 : bottom]]
                words = "\n".join(map(str.strip, own))
                yield _BlockLines(
                    top, bottom, "indented" if is_indented and kind == "paragraph" else kind, words
                )


def read_as_prose(text: str, fence: Block) -> Iterator[Block]:
    """The blocks that a fence in `text` would hold if its marks, and those of the fences in it, were gone."""
    lines = text[fence.start : fence.end].split("\n")
    inside = "\n".join(" " * len(line) if FENCE.fullmatch(line) else line for line in lines)
    # The cache is bypassed, since a file's many fences would push whole files out of it.
    for block in read_blocks.__wrapped__(inside, 1):
        yield replace(
            block,
            start=fence.start + block.start,
            end=fence.start + block.end,
            line=fence.line + block.line - 1,
            end_line=fence.line + block.end_line - 1,
            heading=block.heading or fence.heading,
        )


def _split_paragraph(lines: Sequence[str], first: int, stop: int) -> Iterator[tuple[Kind, int, int]]:
    """Cut at table rows and items, which CommonMark runs together if a table or list is loosely written."""
    is_table = any(map(_TABLE_RULE.fullmatch, lines[first:stop]))
    kinds = {index: _classify(lines[index], is_table) for index in range(first, stop)}
    cuts = [at for at, kind in kinds.items() if at == first or kind != "paragraph" or kinds[at - 1] == "row"]
    return ((kinds[top], top, bottom) for top, bottom in pairwise([*cuts, stop]))


def _classify(line: str, is_table: bool) -> Kind:
    words = line.lstrip()
    if line[: _measure_marker(line)].strip():
        return "item"
    if words.startswith("|") or (is_table and "|" in words):
        return "row"
    return "item" if _is_bulleted(words) else "paragraph"


def _is_bulleted(words: str) -> bool:
    """With a marker that Markdown does not know: a symbol, or a number as Chinese and Japanese write it."""
    return bool(_OTHER_MARKER.match(words)) or "So" in map(unicodedata.category, words[:1])


def _measure_marker(line: str) -> int:
    return marker.end() if (marker := _MARKER.match(line)) else 0


def _update_lead_in(lead_in: str, line: str) -> str:
    """A line that ends in a colon introduces items until the next unindented line that is no item."""
    if line.rstrip("* ").endswith(":"):
        return "" if re.match(r" {0,3}#{1,6}\s", line) else line
    return lead_in if not line or _measure_marker(line) else ""


def find_unclosed_fence(text: str, first_line: int = 1) -> int | None:
    """The line of a fence that runs to the end of `text` as CommonMark reads it, with no repair."""
    text = text.rstrip() + "\n"
    marks = [found.groups() for line in text.split("\n") if (found := FENCE.fullmatch(line))]
    # If the marks plainly come in pairs, the slow parse is not needed.
    if len(marks) % 2 == 0 and all(
        opening[:2] == closing[:2] and not closing[2].strip()
        for opening, closing in zip(marks[::2], marks[1::2], strict=True)
    ):
        return None
    last = next((token for token in reversed(_block_parser().parse(text)) if token.type == "fence"), None)
    if last is None or last.map is None:
        return None
    first, stop = last.map
    # If a fence ends early with its list item, it has no closing marks but hides nothing.
    is_closed = stop - first - 1 > last.content.count("\n") or stop < text.count("\n")
    return None if is_closed else first_line + first


def find_links(block: Block) -> Iterator[tuple[int, str]]:
    """The line and target of each link and image in prose. Code spans hold none."""
    if block.is_code:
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
    for offset, line in enumerate(() if block.is_code else block.text.split("\n")):
        for span in re.finditer(r"(?<!`)`([^`]+)`(?!`)", line):
            yield block.line + offset, line[max(0, span.start() - 200) : span.start()], span[1]


@cache
def _block_parser(*disabled: str) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Inline parsing is off because it is most of the cost and few blocks need it. HTML is off because skills
    # wrap Markdown in tags such as <steps>. The parser drops whatever is nested deeper than `maxNesting`.
    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 200})
    return parser.disable(["inline", "reference", *disabled])


@cache
def _inline_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark")
