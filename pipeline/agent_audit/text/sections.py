"""The sections in which an agent sets its own standards, however their headings are worded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# For each kind: the usual wordings, and then those that count only if none of these is found.
_WORDINGS = {
    "success_metrics": (
        r".*\bsuccess (?:metrics?|criteria)\b.*",
        r".*\b(?:definition of done|quality (?:standards|checklist|gates|bar)|acceptance criteria"
        r"|success measure\w*|measures? of success|key metrics|kpis)|metrics|success",
    ),
    "critical_rules": (
        r".*\bcritical (?:\w+ )?rules?\b.*",
        r".*\b(?:rules|guardrails|constraints|anti patterns|non negotiables?)(?: you must follow)?",
    ),
    "deliverables": (
        r"(?!step |phase ).*\b(?:deliverables|deliverable (?:templates?|formats?))\b.*",
        r".*\b(?:(?:output|response|report) (?:formats?|templates?|artifacts)|expected outputs?)"
        r"|outputs?|templates?|deliverable",
    ),
    "identity": (r"identity\b.*|.*\bcommunication style", r"persona(?:lity)?|role|voice|tone"),
    "workflow": (r"workflow(?: process)?", r".*\b(?:workflow|process|methodology)"),
}
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r"[ \t]*+(`{3,}+|~{3,}+)([^`]*)")
_MARKDOWN = ("markdown", "md")
_LONGEST_HEADING = 200


@dataclass(frozen=True)
class Sections:
    """Each is the text under the matching headings, or empty if there are none."""

    success_metrics: str = ""
    critical_rules: str = ""
    deliverables: str = ""
    identity: str = ""
    workflow: str = ""


@dataclass(frozen=True)
class _Heading:
    index: int
    level: int
    words: str


@dataclass(frozen=True)
class _Fence:
    index: int
    marks: str
    language: str


def find_sections(body: str) -> Sections:
    lines = body.split("\n")
    code = {index for start, end in _find_code(lines) for index in range(start, end + 1)}
    headings = [
        _Heading(index, len(found[1]), _plain_words(found[2]))
        for index, line in enumerate(lines)
        if index not in code and (found := _HEADING.match(line))
    ]
    return Sections(
        **{
            kind: next(filter(None, (_gather(lines, headings, wording) for wording in wordings)), "")
            for kind, wordings in _WORDINGS.items()
        }
    )


def _plain_words(title: str) -> str:
    """Lower case, without emoji, numbering, emphasis or a leading "your"."""
    return " ".join(re.findall(r"[a-z]+", title[:_LONGEST_HEADING].lower())).removeprefix("your ")


def _gather(lines: list[str], headings: list[_Heading], wording: str) -> str:
    # The file's title names the agent, and spans everything.
    titled = len(headings) > 1 and all(later.level > headings[0].level for later in headings[1:])
    parts, covered = [], 0
    for position, heading in enumerate(headings):
        if (titled and not position) or heading.index < covered or not re.fullmatch(wording, heading.words):
            continue
        later = (headings[after] for after in range(position + 1, len(headings)))
        covered = next((one.index for one in later if one.level <= heading.level), len(lines))
        parts.append("\n".join(lines[heading.index + 1 : covered]).strip())
    return "\n\n".join(filter(None, parts))


def _find_code(lines: list[str]) -> Iterator[tuple[int, int]]:
    """The first and last line of each fenced block, as its author meant it rather than as CommonMark reads it.

    Templates hold fences as long as their own. A fence that is never closed hides nothing.
    """
    fences = [
        _Fence(index, found[1], found[2].strip().lower())
        for index, line in enumerate(lines)
        if (found := _FENCE.fullmatch(line))
    ]
    position = 0
    while position < len(fences):
        end = _find_end(fences, position, lines)
        yield fences[position].index, fences[end].index
        position = end + 1


def _find_end(fences: list[_Fence], start: int, lines: list[str]) -> int:
    """The position of the fence that closes the one at `start`, or `start` if none does."""
    opening, depth, first = fences[start], 1, start
    # The window keeps a file of nothing but fences from taking quadratic time.
    for position in range(start + 1, min(start + 200, len(fences))):
        fence = fences[position]
        if not fence.marks.startswith(opening.marks):
            continue
        is_template = opening.language in (*_MARKDOWN, "")
        if fence.language and not is_template:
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


def _opens(fence: _Fence, lines: list[str]) -> bool:
    """A bare fence straight under a heading or a colon, with text straight after it, starts a block."""
    before, after = lines[fence.index - 1].strip(), "".join(lines[fence.index + 1 : fence.index + 2]).strip()
    return bool(after) and not _HEADING.match(after) and (before.startswith("#") or before.endswith(":"))
