"""The skill as the writer sees it: one prefix, shared by all the writer's calls so that it is cached."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from agent_audit.prompts.render import render
from agent_audit.records.call import Profile
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.skill.excerpt import choose_excerpt
from agent_audit.skill.statements import heading_over, lead_in_to, prose_files, split_statements

_BULLET = re.compile(r"(?m)^([ \t]*)[-*+] +\Z")


@dataclass(frozen=True)
class SkillPrompt:
    """`statements[n - 1]` is the one that is marked [n]. `left_out` names the files that `system` has no room for."""

    system: str
    statements: tuple[Place, ...]
    left_out: tuple[str, ...]


def number_statements(skill: Skill, writer: Profile) -> SkillPrompt:
    excerpt = choose_excerpt(skill, writer)
    too_long = {*excerpt.left_out, *([] if excerpt.fits else [skill.main.path])}
    files: dict[str, str] = {}
    statements: list[Place] = []
    for file in prose_files(skill):
        first = len(statements) + 1
        statements += split_statements(skill, file)
        if file not in too_long:
            files[file] = _number(skill, file, statements, range(first, len(statements) + 1))
    left_out = tuple(file for file in prose_files(skill) if file in too_long)
    return SkillPrompt(render_system(skill, files), tuple(statements), left_out)


def render_system(skill: Skill, files: Mapping[str, str]) -> str:
    return render("writer", name=skill.name, description=skill.description, files=files)


def show_part(skill: Skill, prompt: SkillPrompt, numbers: Sequence[int]) -> dict[str, object]:
    """What a question says of the statements that it is about: their numbers, and any text that the prefix lacks."""
    by_file = groupby(numbers, key=lambda number: prompt.statements[number - 1].file)
    runs = {file: list(run) for file, run in by_file}
    return {
        "ranges": [f"{run[0]} to {run[-1]}" for run in runs.values()]
        * (len(numbers) < len(prompt.statements)),
        "files": {
            file: _number(skill, file, prompt.statements, run)
            for file, run in runs.items()
            if file in prompt.left_out
        },
    }


def _number(skill: Skill, file: str, statements: Sequence[Place], numbers: Sequence[int]) -> str:
    """All that stands between the statements is kept, since a heading, tag or table header can reverse one."""
    text, pieces = skill.texts[file], []
    position = len(text) - len(skill.body) if file == skill.main.path else 0
    if numbers and numbers[0] > 1 and (before := statements[numbers[0] - 2]).file == file:
        first, position = statements[numbers[0] - 1], before.end
        pieces = [f"{words}\n" for words in (heading_over(skill, first), lead_in_to(skill, first)) if words]
    for number in numbers:
        place = statements[number - 1]
        pieces += [_BULLET.sub(r"\1", text[position : place.start]), f"[{number}] {place.words}"]
        position = place.end
    ends_file = not numbers or numbers[-1] == len(statements) or statements[numbers[-1]].file != file
    return ("".join(pieces) + text[position:] * ends_file).strip()
