"""What a skill needs of its surroundings, as far as its text and its suite tell, and what a target gives."""

from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.stand_ins import list_stand_ins, wants_stand_ins
from agent_audit.generate.writer import Writer
from agent_audit.grading.obstacles import gives
from agent_audit.records.options import Options
from agent_audit.records.suite import NEEDS, Need
from agent_audit.skill.needs import guess_needs

WHO_GIVES: dict[Need, str] = {
    "dialogue": "Every runner gives it, with a simulated user.",
    "mcp": "An agent runner gives it, with stand-ins.",
    "shell": "An agent runner gives it, in its sandbox.",
    "network": "No trial has one, but an agent runner can stand in for commands that use it.",
    "browser": "An agent runner gives it, if one is installed under /usr.",
    "vision": "A model with vision gives it.",
    "skills": "An agent runner gives those of the skill's own plugin.",
}


def list_needs(loaded: LoadedSkill) -> dict[Need, str]:
    """Each with the first sign of it."""
    needs = guess_needs(loaded.skill)
    for case in loaded.cases:
        signs: dict[Need, object] = {
            "dialogue": case.most_turns > 1,
            "mcp": case.mcp or loaded.suite.mcp,
            "shell": case.setup or case.commands,
            "vision": case.image,
        }
        for need in (*case.needs, *filter(signs.get, signs)):
            needs.setdefault(need, f"case {case.id}")
    return {need: needs[need] for need in NEEDS if need in needs}


def weigh_needs(loaded: LoadedSkill, options: Options, writer: Writer) -> dict[Need, bool]:
    """Whether the writer's target gives each need, with the stand-ins that are stored or are yet to be written."""
    target, stand_ins = writer.target, list_stand_ins(loaded, writer.target)
    for case in loaded.cases:
        stand_ins = stand_ins.overlay(
            {name: tools for name, tools in case.mcp.items() if tools}, case.commands
        )
    given = {need: gives(need, target, stand_ins) for need in list_needs(loaded)}
    if "mcp" in given:
        given["mcp"] |= wants_stand_ins(loaded, options, writer)
    return given
