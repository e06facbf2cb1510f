"""Cut a skill into the statements that can be claims."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.text.elements import find_structure_tags
from agent_audit.text.markdown import Block, read_as_prose, read_blocks
from agent_audit.text.phrases import is_negative
from agent_audit.text.sentences import split_sentences
from agent_audit.text.words import split_words

_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst")
_WARNS = re.compile(
    r"(?i)^(?!.*\b(?:do['’]?s|always)\b).*(?:red flags?|anti-?patterns?|\bavoid\b|mistakes|forbidden|prohibited|"
    r"\b(?:never|not|don['’]ts?|not to do|never do|not do)\W*$)"
)
_LINE = re.compile(r"\S(?:.*\S)?")
_LONGEST_FENCE_LINES = 30
_LONGEST_SENTENCE_CHARS = 3000
_PROSE_LANGUAGES = ("", "markdown", "md", "text", "txt", "xml")


def prose_files(skill: Skill) -> list[str]:
    """The files that can state a claim, main file first."""
    others = (path for path in skill.texts if path.lower().endswith(_PROSE_SUFFIXES))
    return list(dict.fromkeys([skill.main.path, *others]))


def split_statements(skill: Skill, file: str) -> list[Place]:
    """Sentences, table rows, code blocks and the headings that may be rules, in order.

    A code block stays with the sentence that introduces it. XML tags that only hold rules are left out.
    """
    return list(split_text(file, skill.texts[file], _first_line(skill, file)))


@lru_cache(maxsize=512)
def split_text(file: str, text: str, first_line: int) -> tuple[Place, ...]:
    blocks = _open_long_fences(text, first_line)
    tags = find_structure_tags(text)
    spans: list[tuple[int, int]] = []
    for index, block in enumerate(blocks):
        if block.kind == "fence":
            is_introduced = spans and text[spans[-1][0] : block.start].rstrip("*\n ").endswith((":", "："))
            spans.append((spans.pop()[0] if is_introduced else block.start, block.end))
        elif block.kind == "row":
            spans.append((block.start, block.end))
        elif block.kind != "heading":
            for start, end in _between_tags(tags, block.start, block.end):
                spans += _sentences(text, start, end)
        elif _may_be_rule(blocks, index) and (start := text.find(block.text, block.start, block.end)) >= 0:
            spans.append((start, start + len(block.text)))
    return tuple(_place_spans(file, text, (span for span in spans if re.search(r"\w", text[slice(*span)]))))


def _may_be_rule(blocks: Sequence[Block], index: int) -> bool:
    """False for the file's title, and for a heading that is too short to do more than name its section."""
    heading, following = blocks[index], blocks[index + 1] if index + 1 < len(blocks) else None
    words = [word for word in split_words(heading.text) if any(map(str.isalpha, word))]
    ending = heading.text.rstrip("*_")
    if len(words) < 2 or ending.endswith((":", "：")):
        return False
    if following is None or 0 < following.level <= heading.level or ending.endswith((".", "!", "。", "！")):
        return True
    is_title = index == 0 and heading.level == 1 and sum(block.level == 1 for block in blocks) == 1
    # With a capital on its last word it is more likely a name, as in "The Experiment Loop".
    # Two words above a list or code only label it. Above prose they may be the rule that it explains.
    least = 4 if words[-1].istitle() else 2 if following.kind == "paragraph" else 3
    return len(words) >= least and not is_title


def _between_tags(tags: Sequence[tuple[int, int]], start: int, end: int) -> Iterator[tuple[int, int]]:
    for opening, closing in tags[bisect_left(tags, (start, 0)) : bisect_left(tags, (end, 0))]:
        yield start, opening
        start = closing
    yield start, end


def heading_over(skill: Skill, place: Place) -> str:
    """The nearest heading above the statement, the file's title aside."""
    block = _find_block(skill, place)
    return block.heading if block else ""


def lead_in_to(skill: Skill, place: Place) -> str:
    """The line, ending in a colon, that introduces the list which the statement is in."""
    block = _find_block(skill, place)
    return block.lead_in if block else ""


def list_under(skill: Skill, place: Place) -> str:
    """The list or table, as it is written, that a statement which ends in a colon introduces."""
    text, blocks = skill.texts[place.file], _read_file(skill, place.file)
    after = bisect_right(blocks, place.line, key=lambda block: block.line)
    if not after or not place.words.rstrip("*_ ").endswith((":", "：")):
        return ""
    lead = blocks[after - 1]
    if text[place.end : lead.end].strip("*_ \n"):
        return ""

    def indent(block: Block) -> int:
        line = text[text.rfind("\n", 0, block.start) + 1 : block.end]
        return len(line) - len(line.lstrip())

    end = lead.end
    for block in blocks[after:]:
        is_beside = (
            lead.kind == "paragraph" and block.kind in ("item", "row") and indent(block) == indent(lead)
        )
        if not (is_beside or indent(block) > indent(lead)) or block.end - lead.end > _LONGEST_SENTENCE_CHARS:
            break
        end = block.end
    return text[lead.end : end].lstrip(" ").strip("\n")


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
    return _open_long_fences(skill.texts[file], _first_line(skill, file))


def _first_line(skill: Skill, file: str) -> int:
    return skill.body_line if file == skill.main.path else 1


@lru_cache(maxsize=128)
def _open_long_fences(text: str, first_line: int) -> tuple[Block, ...]:
    """If a fence is long it is read as prose, since one statement would swallow all the rules inside it."""
    blocks: list[Block] = []
    for block in read_blocks(text, first_line):
        is_long = block.kind == "fence" and block.end_line - block.line > _LONGEST_FENCE_LINES
        inside = read_as_prose(text, block) if is_long else [block]
        # In code, a line that starts with # is a comment.
        blocks += (one for one in inside if not one.level or block.language in _PROSE_LANGUAGES)
    return tuple(blocks)


def _sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Many lines with no end of a sentence are a list or a table of data, so each stands alone."""
    for first, last in split_sentences(text[start:end]):
        if last - first <= _LONGEST_SENTENCE_CHARS:
            yield start + first, start + last
        else:
            yield from (line.span() for line in _LINE.finditer(text, start + first, start + last))


def _place_spans(file: str, text: str, spans: Iterable[tuple[int, int]]) -> Iterator[Place]:
    """The spans must be in order, so that lines are counted in one pass."""
    line, counted = 1, 0
    for start, end in spans:
        line, counted, words = line + text.count("\n", counted, start), start, text[start:end]
        yield Place(
            file=file, line=line, end_line=line + words.count("\n"), start=start, end=end, words=words
        )
