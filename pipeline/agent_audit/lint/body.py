"""Rules on the main file as a whole: its weight, its encoding, its fences and its dollar signs."""

import codecs
import re
from collections.abc import Iterator

from agent_audit.lint.catalogue import Hit
from agent_audit.lint.lines import find_by_line
from agent_audit.records.skill import Skill
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.text.markdown import find_unclosed_fence

_MAX_LINES = 500
_MAX_TOKENS = {"skill": 5_000, "agent": 10_000}
_ARGUMENT = re.compile(r"(?<!\\)\$(\d+)(?!\w)")
_GOES_ON_AS_A_PRICE = re.compile(
    r"[.,]\d|/(?:mo|y|h|d|w|user|seat)|\+| (?:an?|per|each|off|fee|fine|[mb]illion)\b"
)


def check_body(skill: Skill) -> Iterator[Hit]:
    body, data = skill.body, skill.main.data
    if not body.strip():
        yield Hit("body-empty", max(1, skill.body_line - 1), "There are no instructions. Write them here.")
    lines = (skill.main.text or "").rstrip().count("\n") + 1
    if skill.kind == "skill" and lines > _MAX_LINES:
        message = (
            f"{lines:,} lines; the specification advises under {_MAX_LINES}. Move detail to reference files."
        )
        yield Hit("body-too-long", _MAX_LINES + 1, message)
    tokens = estimate_tokens(body)
    if tokens > _MAX_TOKENS[skill.kind]:
        message = (
            f"About {round(tokens, -2):,} tokens are loaded on every use. "
            f"Bring that under {_MAX_TOKENS[skill.kind]:,} by moving out what is seldom needed."
        )
        yield Hit("token-weight", skill.body_line, message)
    if b"\0" in data:
        yield Hit(
            "file-encoding", 1, "This file is UTF-16 or UTF-32, which few tools expect. Save it as UTF-8."
        )
    elif skill.kind == "skill" and data.startswith(codecs.BOM_UTF8):
        message = (
            "The specification's validator sees no frontmatter after a byte-order mark. Save it without."
        )
        yield Hit("byte-order-mark", 1, message)
    if line := find_unclosed_fence(body, skill.body_line):
        message = (
            "This fence is never closed, so the rest of the file reads as code. "
            "Close it; a fence that holds another needs more backticks than the inner one."
        )
        yield Hit("fence-unclosed", line, message)
    if skill.kind == "skill" and (figures := list(_find_dollar_figures(skill))):
        (line, sign), more = figures[0], f", and {len(figures) - 1} more below," * (len(figures) > 1)
        message = (
            f"Claude Code replaces {sign}{more} with a word of the skill's arguments. "
            f"To keep it as it is, write \\{sign}."
        )
        yield Hit("dollar-figure", skill.body_line + line - 1, message)


def _find_dollar_figures(skill: Skill) -> Iterator[tuple[int, str]]:
    """Each `$N` that is not plainly meant as an argument."""
    body, hint = skill.body, skill.header.get("argument-hint") or skill.header.get("arguments")
    taken = len(str(hint).split()) if hint else 0
    for line, found in find_by_line(_ARGUMENT, body):
        is_field = "awk" in body[max(0, found.start() - 200) : found.start()].rpartition("\n")[2]
        is_taken = taken and len(found[1]) == 1 and int(found[1]) <= taken
        if is_field or not is_taken or _GOES_ON_AS_A_PRICE.match(body, found.end()):
            yield line, found[0]
