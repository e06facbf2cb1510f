"""Cut a skill into the statements that can be claims."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache

from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.text.markdown import Block, read_as_prose, read_blocks
from agent_audit.text.phrases import is_negative, without_quotations

_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")
_LEGAL = re.compile(r"(?i)(?:^|/)(?:licen[cs]e|copying|notice|changelog)[^/]*$")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[A-Z])[.!?](\s+)(?=[A-Z*\0])")
_WARNS = re.compile(
    r"(?i)^(?!.*\b(?:do['’]?s|always)\b).*(?:red flags?|anti-?patterns?|\bavoid\b|mistakes|forbidden|prohibited|"
    r"\b(?:never|not|don['’]ts?|not to do|never do|not do)\W*$)"
)
_LONGEST_FENCE_LINES = 30


def prose_files(skill: Skill) -> list[str]:
    """The files that can state a claim, main file first."""
    others = (
        path for path in skill.texts if path.lower().endswith(_PROSE_SUFFIXES) and not _LEGAL.search(path)
    )
    return list(dict.fromkeys([skill.main.path, *others]))


def split_statements(skill: Skill, file: str) -> list[Place]:
    """Sentences, table rows and code blocks, in order. A block stays with the sentence that introduces it."""
    text = skill.texts[file]
    spans: list[tuple[int, int]] = []
    for block in _read_file(skill, file):
        if block.kind == "fence":
            is_introduced = spans and text[spans[-1][0] : block.start].rstrip("*\n ").endswith(":")
            spans.append((spans.pop()[0] if is_introduced else block.start, block.end))
        elif block.kind != "heading":
            spans += _sentences(text, block.start, block.end)
    return list(_place_spans(file, text, (span for span in spans if re.search(r"\w", text[slice(*span)]))))


def heading_over(skill: Skill, place: Place) -> str:
    """The nearest heading above the statement, the file's title aside."""
    block = _find_block(skill, place)
    return block.heading if block else ""


def lead_in_to(skill: Skill, place: Place) -> str:
    """The line, ending in a colon, that introduces the list which the statement is in."""
    block = _find_block(skill, place)
    return block.lead_in if block else ""


def is_listed_as_wrong(skill: Skill, place: Place) -> bool:
    """True for an item under a heading or lead-in such as "Never:" or "Common mistakes"."""
    block = _find_block(skill, place)
    if block is None or block.kind != "item" or block.start != place.start:
        return False
    return _WARNS.search(block.lead_in or block.heading) is not None and not is_negative(place.words)


def _find_block(skill: Skill, place: Place) -> Block | None:
    blocks = _read_file(skill, place.file)
    after = bisect_right(blocks, place.line, key=lambda block: block.line)
    return blocks[after - 1] if after else None


def _read_file(skill: Skill, file: str) -> tuple[Block, ...]:
    return _open_long_fences(skill.texts[file], skill.body_line if file == skill.main.path else 1)


@lru_cache(maxsize=128)
def _open_long_fences(text: str, first_line: int) -> tuple[Block, ...]:
    """If a fence is long it is read as prose, since one statement would swallow all the rules inside it."""
    blocks: list[Block] = []
    for block in read_blocks(text, first_line):
        is_long = block.kind == "fence" and block.end_line - block.line > _LONGEST_FENCE_LINES
        blocks += read_as_prose(text, block) if is_long else [block]
    return tuple(blocks)


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    offset = start
    if not text.startswith("|", start):
        for match in _SENTENCE_END.finditer(without_quotations(text[start:end])):
            yield start, offset + match.start(1)
            start = offset + match.end(1)
    yield start, end


def _place_spans(file: str, text: str, spans: Iterable[tuple[int, int]]) -> Iterator[Place]:
    """The spans must be in order, so that lines are counted in one pass."""
    line, counted = 1, 0
    for start, end in spans:
        line, counted, words = line + text.count("\n", counted, start), start, text[start:end]
        yield Place(
            file=file, line=line, end_line=line + words.count("\n"), start=start, end=end, words=words
        )
