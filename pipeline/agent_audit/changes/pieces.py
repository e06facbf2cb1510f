"""Cut a file of prose into the pieces that an edit can add, remove, change or move, and see what each stands under."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple
from unicodedata import normalize

from agent_audit.changes.edit import Part
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.skill.statements import split_text
from agent_audit.text.elements import find_structure_tags
from agent_audit.text.markdown import Block, read_blocks
from agent_audit.text.phrases import shorten, shorten_start

_LINE_WORDS = re.compile(
    r"(?m)^[ \t>]*+(?:(?:[-*+]|#{1,6}|\d+[.)])(?:[ \t]+\[[ xX]\])?[ \t]++(?!\n))?(.*\S)?"
)
_ORDINAL = re.compile(r"(?i)(?:step \d\d?[a-z]?[:.)]?|\d{1,3}[a-z]?[.)](?:\d\d?\.)*)(?: |$)")
# Words that are given exactly: a code span, or a quotation.
_LITERAL = re.compile(
    r"(?<!`)(`++)(?:[^`]++|(?!\1(?!`))`++)++\1|<code>[^<]{1,200}+</code>"
    r'|(?<![\w"])"[^"`|]{1,200}+"(?!\w)|“[^“”`|]{1,200}+”'
)
# Only a pair that can be nothing but bold type: not the stars of a glob, a power or an argument.
_BOLD = re.compile(r"(?<![A-Za-z0-9/*\\])\*\*(?![\s/*.])(?:[^*]++|\*(?!\*))++(?<![\s/])\*\*(?![A-Za-z0-9/*])")
_LABEL = re.compile(r"(\*\*|__)(?:(?!\1).)+\1[:：]?")
_HEADER_KEY = re.compile(r"""(?:\| *)?["'*]*([^:|"'*]+?)["'*]* *[:|]""")
_MARKDOWN = (".md", ".markdown", ".mdx")
# Headings rank by their level. A label ends at any heading, and a tag only at its closing tag.
_TAG_RANK, _LABEL_RANK = 0, 7
_SETTING_CHARS, _TITLE_CHARS = 200, 60


@dataclass(eq=False)
class Piece:
    """`gap` is the white space and the markers between it and the last piece.

    `key` is its words apart from spacing, bold type and numbering, and `marks` those of its item or heading.
    `exact` is the part whose spacing matters if it `is_code`. `group` is its paragraph, item or row.
    It `is_in_order` unless it has a number that does not follow from those before it.
    """

    place: Place
    gap: str
    part: Part
    key: str
    exact: str = ""
    is_code: bool = False
    header_key: str | None = None
    marks: str = ""
    group: Sequence["Piece"] = field(default=(), repr=False)
    parent: "Piece | None" = field(default=None, repr=False)
    setting: str = ""
    depth: int = 0
    is_in_order: bool = True
    opens_section: bool = False

    def is_under(self, other: "Piece | None") -> bool:
        above = self.parent
        while above is not None and above is not other:
            above = above.parent
        return above is other

    @property
    def title(self) -> str:
        """The setting of what stands under this piece."""
        own = shorten(self.key, _TITLE_CHARS)
        return shorten_start(f"{self.setting} > {own}", _SETTING_CHARS) if self.setting else own


class _Span(NamedTuple):
    start: int
    end: int
    is_statement: bool


def cut(skill: Skill, path: str, text: str) -> list[Piece]:
    """The pieces with their gaps spell out the text again, up to its last word."""
    first_line = skill.body_line if path == skill.main.path else 1
    header = "\n".join(text.split("\n", first_line)[: first_line - 1])
    pieces = list(_cut_header(skill, header)) if first_line > 1 else []
    blocks = read_blocks(text, first_line)
    fences = [block for block in blocks if block.kind == "fence"]
    plain, tags = _blank_out_bold(text, blocks), find_structure_tags(text)
    line, position, body = header.count("\n") + 1, len(header), list[tuple[Piece, Block | None]]()
    for start, end, is_statement in _list_spans(path, text, first_line, position, fences):
        gap, words = text[position:start], text[start:end]
        first = line + gap.count("\n")
        line, position = first + words.count("\n"), end
        place = Place(file=path, line=first, end_line=line, start=start, end=end, words=words)
        block, fence = _find_block(blocks, start), _find_block(fences, end - 1)
        code_start = max(start, fence.start) if fence else end
        key = _fold(plain[start:code_start], block) + " " + " ".join(text[code_start:end].split())
        piece = Piece(place, gap, "prose" if is_statement else "title", key.strip())
        if fence:
            margin = fence.start - text.rfind("\n", 0, fence.start) - 1
            piece.exact, piece.is_code = re.sub(rf"\n[ >]{{0,{margin}}}", "\n", text[fence.start : end]), True
        else:
            piece.exact = gap.rpartition("\n")[2] + words
            piece.is_code = not path.lower().endswith(_MARKDOWN) and path != skill.main.path
        body.append((piece, block))
    _Outline(text, tags).read(body)
    return pieces + [piece for piece, _ in body]


def _cut_header(skill: Skill, header: str) -> Iterator[Piece]:
    """A piece for each key, with all its lines, and one for each of the lines that enclose them."""
    lines, starts = header.split("\n"), dict[int, str | None]({0: None})
    for number, line in enumerate(lines):
        if (found := _HEADER_KEY.match(line)) and found[1] in skill.header:
            starts[number] = found[1]
        elif line.rstrip() == "---" and number == len(lines) - 1:
            starts[number] = None
    position = 0
    for first, stop in pairwise([*starts, len(lines)]):
        words = "\n".join(lines[first:stop])
        end = position + len(words)
        place = Place(
            file=skill.main.path, line=first + 1, end_line=stop, start=position, end=end, words=words
        )
        key = f"{starts[first] or bool(first)}\0"
        yield Piece(place, "\n" * bool(first), "header", key, words, is_code=True, header_key=starts[first])
        position = end + 1


def _list_spans(path: str, text: str, first_line: int, start: int, fences: Sequence[Block]) -> list[_Span]:
    """The statements, with every fenced block in one piece, and each line that is left between them."""
    stated = [(place.start, place.end) for place in split_text(path, text, first_line)]
    merged: list[tuple[int, int]] = []
    for first, last in sorted([*stated, *((fence.start, fence.end) for fence in fences)]):
        if merged and (first < merged[-1][1] or _is_number_of(text, merged[-1], first)):
            earlier = merged.pop()
            first, last = earlier[0], max(earlier[1], last)
        merged.append((first, last))
    spans, padded = list[_Span](), text + "\n"
    for first, last in [*merged, (len(padded), len(padded))]:
        lines = _LINE_WORDS.finditer(padded[start:first])
        spans += [_Span(start + line.start(1), start + line.end(1), False) for line in lines if line[1]]
        spans += [_Span(first, last, True)] if first < last else []
        start = last
    return spans


def _is_number_of(text: str, span: tuple[int, int], following: int) -> bool:
    """A fragment such as `**1.` belongs to the words after it."""
    return bool(_ORDINAL.fullmatch(text[span[0] : span[1]].strip("*"))) and text[span[1] : following] == " "


def _find_block(blocks: Sequence[Block], offset: int) -> Block | None:
    after = bisect_right(blocks, offset, key=lambda block: block.start)
    return blocks[after - 1] if after and offset < blocks[after - 1].end else None


def _blank_out_bold(text: str, blocks: Sequence[Block]) -> str:
    """The text at the same length, with NUL in place of the marks of bold type."""
    parts, position = [], 0
    for block in blocks:
        if block.kind != "fence" and "**" in (words := text[block.start : block.end]):
            for bold in _BOLD.finditer(_LITERAL.sub(lambda span: "x" * len(span[0]), words)):
                start, end = block.start + bold.start(), block.start + bold.end()
                parts += [text[position:start], "\0\0", text[start + 2 : end - 2], "\0\0"]
                position = end
    return "".join(parts) + text[position:]


def _fold(words: str, block: Block | None) -> str:
    """Spacing counts only inside a literal. Until the end, NUL stands for each white character there."""
    words = re.sub(r"(?<! ) *+\n[ \t>]*", " ", normalize("NFC", words).replace("\0\0", ""))
    kept = (space for span in _LITERAL.finditer(words) for space in re.findall(r"\s", span[0]))
    masked = _LITERAL.sub(lambda span: re.sub(r"\s", "\0", span[0]), words)
    if block and block.kind == "row":
        masked = masked.replace("|", " | ")
    return re.sub("\0", lambda _: next(kept, " "), " ".join(masked.split()))


@dataclass
class _Outline:
    """What is open as a file is read: sections by rank, list items by indentation, and the last paragraph."""

    text: str
    tags: Sequence[tuple[int, int]]
    sections: list[tuple[int, Piece]] = field(default_factory=list)
    items: list[tuple[int, Piece]] = field(default_factory=list)
    lead_in: Piece | None = None
    columns: Piece | None = None
    numbers: dict[object, int] = field(default_factory=dict)

    def read(self, body: Sequence[tuple[Piece, Block | None]]) -> None:
        for _, members in groupby(
            body, lambda one: one[0] if not one[1] or self._tags_in(one[0]) else one[1].start
        ):
            pieces, blocks = zip(*members, strict=True)
            if tags := self._tags_in(pieces[0]):
                self._read_tags(pieces[0], tags)
            else:
                self._read_block(pieces, blocks[0])

    def _tags_in(self, piece: Piece) -> Sequence[tuple[int, int]]:
        if piece.part != "title":
            return ()
        first, last = (bisect_left(self.tags, (offset, 0)) for offset in (piece.place.start, piece.place.end))
        return self.tags[first:last]

    def _read_tags(self, piece: Piece, tags: Sequence[tuple[int, int]]) -> None:
        self.items, self.lead_in, self.columns = [], None, None
        for start, _ in tags:
            if self.text.startswith("</", start):
                while self.sections and self.sections.pop()[0] != _TAG_RANK:
                    pass
            self._place([piece], piece.gap.rpartition("\n")[2], self._section)
            if not self.text.startswith("</", start):
                self.sections.append((_TAG_RANK, piece))

    def _read_block(self, pieces: Sequence[Piece], block: Block | None) -> None:
        first, kind = pieces[0], block.kind if block else "paragraph"
        marks = first.gap.rpartition("\n")[2].expandtabs(4)
        indent = len(marks) - len(marks.lstrip("> "))
        is_item = kind == "item" or bool(marks.strip("> ") and kind != "heading")
        # One space more is a slip of the hand, and starts no sublist.
        while self.items and self.items[-1][0] + 2 > indent:
            self.items.pop()
        is_label = not (is_item or self.items) and _LABEL.fullmatch(first.place.words) and len(pieces) == 1
        if rank := block.level if block and block.level else _LABEL_RANK if is_label else 0:
            while self.sections and self.sections[-1][0] >= rank:
                self.sections.pop()
            self.items, self.lead_in = [], None
        elif kind in ("paragraph", "indented") and not is_item and not self.items:
            self.lead_in = None
        above = self.items[-1][1] if self.items else self.lead_in or self._section
        self._place(pieces, marks, self.columns or above if kind == "row" else above)
        if block and self._is_laid_out(block, indent):
            for piece in pieces:
                piece.is_code = True
        self.columns = self.columns or first if kind == "row" else self.columns if block is None else None
        if rank:
            self.sections.append((rank, first))
            first.opens_section = True
        elif is_item:
            self.items.append((indent, first))
        elif kind == "paragraph" and not self.items and re.search(r"\w", first.key):
            self.lead_in = pieces[-1]

    def _is_laid_out(self, block: Block, indent: int) -> bool:
        """Whether the block may be code without a fence, as its indentation is not that of prose."""
        if block.kind == "indented" or (block.doubtful and block.kind == "paragraph"):
            return True
        lines = self.text[block.start : block.end].expandtabs(4).split("\n")[1:]
        indents = {len(line) - len(line.lstrip("> ")) for line in lines}
        is_deep = bool(self.items) and indent >= self.items[-1][0] + 6
        return is_deep or len(indents | {indent} if block.kind == "paragraph" else indents) > 1

    @property
    def _section(self) -> Piece | None:
        return self.sections[-1][1] if self.sections else None

    def _place(self, pieces: Sequence[Piece], marks: str, parent: Piece | None) -> None:
        first, setting = pieces[0], parent.title if parent else ""
        marks = "".join(marks.split())
        if (ordinal := _ORDINAL.match(first.key)) and ordinal.end() < len(first.key):
            marks, first.key = marks + ordinal[0].strip(), first.key[ordinal.end() :]
        if found := re.search(r"\d{1,9}", marks):
            # The count goes on from the last step beside it, or from the last in another section.
            number, counts = int(found[0]), (parent, re.sub(r"\d+", "", marks))
            last = self.numbers.get(counts, 0)
            first.is_in_order = number in (last, last + 1, self.numbers.get(counts[1], 0) + 1)
            self.numbers[counts] = self.numbers[counts[1]] = number
        for piece in pieces:
            piece.group, piece.marks, piece.depth = pieces, marks, len(self.items)
            piece.parent, piece.setting = parent, setting
