"""The skill as the writer sees it: one prefix, shared by all the writer's calls so that it is cached."""

from dataclasses import dataclass

from agent_audit.excerpt import choose_excerpt
from agent_audit.passages import prose_files, split_passages
from agent_audit.prompting import render
from agent_audit.records.call import Profile
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill


@dataclass(frozen=True)
class Briefing:
    """`passages[n - 1]` is the statement that `system` marks with [n]."""

    system: str
    passages: tuple[Place, ...]
    left_out: tuple[str, ...]


def brief(skill: Skill, writer: Profile) -> Briefing:
    left_out = choose_excerpt(skill, writer).left_out
    passages: list[Place] = []
    numbered = {}
    for file in prose_files(skill):
        if file in left_out:
            continue
        text, pieces = skill.texts[file], []
        position = len(text) - len(skill.body) if file == skill.main.path else 0
        for place in split_passages(skill, file):
            passages.append(place)
            pieces += [text[position : place.start].rstrip("-*+ "), f" [{len(passages)}] {place.words}"]
            position = place.end
        numbered[file] = "".join(pieces).replace("\n ", "\n").strip()
    system = render("writer", name=skill.name, description=skill.description, files=numbered)
    return Briefing(system, tuple(passages), tuple(file for file in prose_files(skill) if file in left_out))
