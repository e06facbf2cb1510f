"""Pair code fences as their author meant them, where CommonMark would pair them otherwise.

Authors nest fences of one length inside a template. CommonMark ends the template at the first inner closing
fence, and then reads the prose after it as code.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# The indentation with any quote and list markers, the fence's marks, and its language.
FENCE = re.compile(r"((?:[ \t>]|[-+*] |\d{1,9}[.)] )*+)(`{3,}+|~{3,}+)([^`]*)")
_HEADING = re.compile(r"#{1,6}[ \t]+\S")
_MARKDOWN = ("markdown", "md")
_RAW_HTML = (("<!--", "-->"), ("<pre>", "</pre>"), ("<pre ", "</pre>"))
# If a file is nothing but fences, an unlimited search for each one's end would take quadratic time.
_MOST_INNER_FENCES = 200


@dataclass(frozen=True)
class _Fence:
    index: int
    prefix: str
    marks: str
    language: str


def pair_fences(lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """The first and last line of each fenced block, and its language. An unclosed one is its first line alone."""
    fences = [
        _Fence(index, found[1], found[2], found[3].strip().lower())
        for index, line in enumerate(lines)
        if (found := FENCE.fullmatch(line))
    ]
    position = 0
    while position < len(fences):
        end = _find_end(fences, position, lines)
        yield fences[position].index, fences[end].index, "".join(fences[position].language.split()[:1])
        position = end + 1


def blank_out_code(text: str) -> str:
    """The text with its code blocks and HTML comments emptied. A block marked as Markdown is not code."""
    lines, opened, is_code, html_end = text.split("\n"), list[re.Match[str]](), False, ""
    for index, line in enumerate(lines):
        fence = None if html_end else FENCE.fullmatch(line)
        if fence and opened and _closes(fence, opened[-1]):
            opened.pop()
            is_code = False
        elif fence and not is_code:
            opened.append(fence)
            is_code = fence[3].strip().lower() not in _MARKDOWN
        elif not (is_code or html_end):
            html_end = next((end for start, end in _RAW_HTML if line.lstrip().startswith(start)), "")
        if fence or is_code or html_end:
            lines[index] = ""
        html_end = "" if html_end in line else html_end
    return "\n".join(lines)


def _closes(fence: re.Match[str], opening: re.Match[str]) -> bool:
    is_level = fence[1].count(">") == opening[1].count(">") and len(fence[1]) < len(opening[1]) + 4
    return is_level and fence[2].startswith(opening[2]) and not fence[3].strip()


def _find_end(fences: list[_Fence], start: int, lines: Sequence[str]) -> int:
    """The position of the fence that closes the one at `start`, or `start` if none does."""
    opening, depth, first = fences[start], 1, start
    for position in range(start + 1, min(start + _MOST_INNER_FENCES, len(fences))):
        fence = fences[position]
        if not fence.marks.startswith(opening.marks) or fence.prefix.count(">") != opening.prefix.count(">"):
            continue
        if fence.language and opening.language not in (*_MARKDOWN, ""):
            break
        if fence.language or (opening.language in _MARKDOWN and depth == 1 and _opens(fence, lines)):
            depth += 1
        else:
            depth -= 1
        if first == start and not fence.language:
            first = position
        if not depth:
            return position
    return first


def _opens(fence: _Fence, lines: Sequence[str]) -> bool:
    """A bare fence straight under a heading or a colon, with text straight after it, starts a block."""
    before, after = lines[fence.index - 1].strip(), "".join(lines[fence.index + 1 : fence.index + 2]).strip()
    return bool(after) and not _HEADING.match(after) and (before.startswith("#") or before.endswith(":"))
