"""Tell from the requests to the model whether a skill's text has reached it. A program's events cannot."""

import re
import secrets
from collections.abc import Sequence

from agent_audit.records.skill import Skill

# Tools number lines, and programs escape quotes and brackets, so only plain runs of words are looked for.
_PLAIN_RUN = re.compile(r"\w[\w ]{0,60}\w")


class ReadingWatch:
    """`complete` once a piece of every line of the skill's body has been sent."""

    def __init__(self, body: str) -> None:
        runs = (_PLAIN_RUN.findall(line[:500]) for line in body.split("\n"))
        self._unseen = {max(found, key=len) for found in runs if found}

    @property
    def complete(self) -> bool:
        return not self._unseen

    def see(self, request: str) -> None:
        self._unseen = {piece for piece in self._unseen if piece not in request}


class TriggerWatch:
    """`marked` are the skills to install. `used` names those that have been loaded, in order.

    The watch ends at the `wanted` one, before its text is sent. Another may still lead to it.
    """

    def __init__(self, skills: Sequence[Skill], wanted: str) -> None:
        self._wanted = wanted
        self._names = {secrets.token_hex(12): skill.name for skill in skills}
        self.marked = [_mark(skill, mark) for skill, mark in zip(skills, self._names, strict=True)]
        self.used: list[str] = []

    def see(self, request: str) -> bool:
        self.used += [name for mark, name in self._names.items() if mark in request and name not in self.used]
        return self._wanted in self.used


def _mark(skill: Skill, mark: str) -> Skill:
    """The mark follows the body's first line: a program may list that line, and an agent may read only the top."""
    lines = (skill.main.text or "").split("\n")
    body = range(skill.body_line - 1, len(lines))
    first = next((number for number in body if lines[number].strip()), len(lines))
    lines.insert(first + 1, mark)
    return skill.with_texts({skill.main.path: "\n".join(lines)})
