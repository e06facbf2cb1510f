"""The sections in which an agent sets its own standards, however their headings are worded."""

import re
from dataclasses import dataclass

from agent_audit.text.markdown import Block, read_blocks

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
_LONGEST_HEADING = 200


@dataclass(frozen=True)
class Sections:
    """Each is the text under the matching headings, or empty if there are none."""

    success_metrics: str = ""
    critical_rules: str = ""
    deliverables: str = ""
    identity: str = ""
    workflow: str = ""


def find_sections(body: str) -> Sections:
    lines = body.split("\n")
    headings = [block for block in read_blocks(body, 1) if block.kind == "heading" and block.text]
    return Sections(
        **{
            kind: next(filter(None, (_gather(lines, headings, wording) for wording in wordings)), "")
            for kind, wordings in _WORDINGS.items()
        }
    )


def _plain_words(title: str) -> str:
    """Lower case, without emoji, numbering, emphasis or a leading "your"."""
    return " ".join(re.findall(r"[a-z]+", title[:_LONGEST_HEADING].lower())).removeprefix("your ")


def _gather(lines: list[str], headings: list[Block], wording: str) -> str:
    # If the first heading is above all others it is the agent's name, not a section.
    titled = len(headings) > 1 and all(later.level > headings[0].level for later in headings[1:])
    parts, covered = [], 0
    for position, heading in enumerate(headings):
        is_match = re.fullmatch(wording, _plain_words(heading.text))
        if not is_match or (titled and not position) or heading.line <= covered:
            continue
        later = (headings[after] for after in range(position + 1, len(headings)))
        covered = next((one.line - 1 for one in later if one.level <= heading.level), len(lines))
        parts.append("\n".join(lines[heading.line : covered]).strip())
    return "\n\n".join(filter(None, parts))
