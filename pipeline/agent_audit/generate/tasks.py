"""Write tasks for an agent that has none, to be scored by a rubric."""

from agent_audit.models.structured import Question, StructuredModel, fields, string
from agent_audit.prompts.render import render
from agent_audit.records.call import CallError
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case, is_blank

# An agent's role and mission come first. The rest is mostly templates, which a task should not give away.
_SMALL_BYTES, _LARGE_BYTES = 3000, 12_000


async def write_tasks(skill: Skill, writer: StructuredModel, count: int = 2) -> list[Case]:
    """Up to `count` different tasks from one call. Raises `CallError` if the writer gives none."""
    profile = writer.profile
    whole = f"{skill.name}: {skill.description}\n\n{skill.body.strip()}".encode()
    definition = whole[: _SMALL_BYTES if profile.small else _LARGE_BYTES].decode(errors="ignore")
    keys = [f"task_{number}" for number in range(1, count + 1)]
    schema = fields(**dict.fromkeys(keys, string(600 if profile.small else 1500)))
    facts = {"definition": definition, "count": count}
    answer = await writer.ask(Question("tasks", render("tasks_system"), facts, schema, temperature=0.7))
    written = [
        f"[mock] {key.replace('_', ' ')} for {skill.name}" if profile.mock else answer[key].strip()
        for key in keys
    ]
    prompts = [prompt for prompt in dict.fromkeys(written) if not is_blank(prompt)]
    if not prompts:
        raise CallError("empty", f"{profile.model} wrote no task. Run again, or name a larger --writer.")
    cases = [Case(id=number, prompt=prompt, protocol="rubric") for number, prompt in enumerate(prompts, 1)]
    return [case.model_copy(update={"generated": case.fingerprint}) for case in cases]
