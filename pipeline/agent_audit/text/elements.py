"""Find the XML tags that give a text its structure, as against those that it speaks of."""

import re

_TAG = re.compile(r"<(/?)([^\W\d][\w:.-]*+)(?:\s[^<>]*+)?>")
_STARTS_LINE = re.compile(r"(?:\A|\n)[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?\Z")
_ENDS_LINE = re.compile(r"[ \t\r]*+(?:\n|<|\Z)")


def find_structure_tags(text: str) -> list[tuple[int, int]]:
    """The start and end, in order, of both tags of each element that shares its lines with no other text."""
    tags = list(_TAG.finditer(text))
    opened: dict[str, list[re.Match[str]]] = {}
    closings: dict[int, re.Match[str]] = {}
    for tag in tags:
        if not tag[1]:
            opened.setdefault(tag[2], []).append(tag)
        elif opened.get(tag[2]):
            closings[opened[tag[2]].pop().start()] = tag
    spans: set[tuple[int, int]] = set()
    previous = (0, 0)
    for tag in tags:
        closing = closings.get(tag.start())
        if closing and _ENDS_LINE.match(text, closing.end()):
            follows_tag = previous in spans and not text[previous[1] : tag.start()].strip()
            if follows_tag or _STARTS_LINE.search(text, max(0, tag.start() - 80), tag.start()):
                spans |= {tag.span(), closing.span()}
        previous = tag.span()
    return sorted(spans)
