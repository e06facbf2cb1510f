"""The skill as the writer sees it: one prefix, shared by all the writer's calls so that it is cached."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.generate.small.rule_ranking import pick_rules
from agent_audit.prompts.render import render
from agent_audit.records.call import Profile
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.skill.excerpt import choose_excerpt
from agent_audit.skill.statements import heading_over, prose_files, split_statements
from agent_audit.text.phrases import shorten

MOST_PICKED = 8
_LEAST_PICKED = 3


@dataclass(frozen=True)
class Briefing:
    """`passages[n - 1]` is the statement that `system` marks with [n], unless code has `picked` them as rules."""

    system: str
    passages: tuple[Place, ...]
    left_out: tuple[str, ...]
    picked: bool = False


def brief(skill: Skill, writer: Profile) -> Briefing:
    too_long = choose_excerpt(skill, writer).left_out
    left_out = tuple(file for file in prose_files(skill) if file in too_long)
    passages = pick_rules(skill, MOST_PICKED, left_out) if writer.small else []
    picked = len(passages) >= _LEAST_PICKED
    files = _abridge(skill, passages) if picked else {}
    if not picked:
        passages = []
        for file in prose_files(skill):
            if file not in left_out:
                places = split_statements(skill, file)
                files[file] = _number(skill, file, places, len(passages) + 1)
                passages += places
    system = render("writer", name=skill.name, description=skill.description, files=files)
    return Briefing(system, tuple(passages), left_out, picked)


def _number(skill: Skill, file: str, places: Sequence[Place], first: int) -> str:
    text, pieces = skill.texts[file], []
    position = len(text) - len(skill.body) if file == skill.main.path else 0
    for number, place in enumerate(places, first):
        pieces += [text[position : place.start].rstrip("-*+ "), f" [{number}] {place.words}"]
        position = place.end
    return "".join(pieces).replace("\n ", "\n").strip()


def _abridge(skill: Skill, rules: Sequence[Place]) -> dict[str, str]:
    """Each file's opening sentence, which says when it applies, and its rules under their headings."""
    files = {}
    for file in prose_files(skill):
        own = sorted((place for place in rules if place.file == file), key=lambda place: place.start)
        if not own:
            continue
        opening = split_statements(skill, file)[0]
        lines = [] if opening in own else [shorten(opening.words, 200)]
        for place in own:
            if (heading := heading_over(skill, place)) and f"## {heading}" not in lines:
                lines.append(f"## {heading}")
            lines.append(place.words)
        files[file] = "\n".join(lines)
    return files
