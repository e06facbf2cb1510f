"""The skill as the writer sees it: one prefix, shared by all the writer's calls so that it is cached."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from agent_audit.prompts.render import render
from agent_audit.records.call import Profile
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.skill.excerpt import choose_excerpt
from agent_audit.skill.statements import prose_files, split_statements


@dataclass(frozen=True)
class SkillPrompt:
    """`statements[n - 1]` is the one that `system` marks with [n]. `left_out` names the files that did not fit."""

    system: str
    statements: tuple[Place, ...]
    left_out: tuple[str, ...]


def number_statements(skill: Skill, writer: Profile) -> SkillPrompt:
    too_long = choose_excerpt(skill, writer).left_out
    files: dict[str, str] = {}
    statements: list[Place] = []
    for file in prose_files(skill):
        if file not in too_long:
            places = split_statements(skill, file)
            files[file] = _number(skill, file, places, len(statements) + 1)
            statements += places
    left_out = tuple(file for file in prose_files(skill) if file in too_long)
    return SkillPrompt(render_system(skill, files), tuple(statements), left_out)


def render_system(skill: Skill, files: Mapping[str, str]) -> str:
    return render("writer", name=skill.name, description=skill.description, files=files)


def _number(skill: Skill, file: str, places: Sequence[Place], first: int) -> str:
    text, pieces = skill.texts[file], []
    position = len(text) - len(skill.body) if file == skill.main.path else 0
    for number, place in enumerate(places, first):
        pieces += [text[position : place.start].rstrip("-*+ "), f" [{number}] {place.words}"]
        position = place.end
    return "".join(pieces).replace("\n ", "\n").strip()
