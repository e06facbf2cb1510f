"""Install a skill for real, and watch which messages make the agent load it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.services import Services
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.files import write_json
from agent_audit.formats.existing import read_trigger_queries
from agent_audit.generate.queries import score_queries, write_queries
from agent_audit.models.scheduler import CallSpec, Meter
from agent_audit.records.call import CallError, Job, Purse, Target
from agent_audit.records.plugin import Plugin
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.records.trial import Answer
from agent_audit.skill.conduct import read_conduct
from agent_audit.skill.plugin import UNDECLARED
from agent_audit.skill.read import read_skill
from agent_audit.text.phrases import has_phrase

NEEDS_AGENT = "Trigger tests need a skill folder and an agent runner (--model anthropic:MODEL, or --runner)."
_NOT_IMPLICIT = re.compile(r"(?m)^[^#\n]*\ballow_implicit_invocation: *false\b")


@runtime_checkable
class Watcher(Target, Protocol):
    async def watch_triggers(
        self, query: str, wanted: str, skills: Sequence[Skill], timeout_s: float, budget: Purse, plugin: str
    ) -> Answer: ...


def can_test_triggers(services: Services, skill: Skill) -> bool:
    return skill.kind == "skill" and isinstance(services.backends.target, Watcher)


def why_never_loaded(skill: Skill, runner: str) -> str | None:
    """Its author's setting that keeps this program's model from choosing the skill. Each reads only its own."""
    header = read_conduct(skill).header
    if runner == "agent" and str(header.get("disable-model-invocation")).lower() == "true":
        return "it sets disable-model-invocation, so only a person can start it."
    if runner == "agent" and header.get("paths"):
        return "it sets paths, so the model is offered it only beside matching files, and a query has none."
    policy = next((file.text for file in skill.files if file.path == "agents/openai.yaml"), None)
    if runner == "codex" and _NOT_IMPLICIT.search(policy or ""):
        return "agents/openai.yaml turns allow_implicit_invocation off, so only a person can start it."
    return None


def read_queries(loaded: LoadedSkill, given: Path | None = None) -> tuple[TriggerQuery, ...]:
    stored = loaded.paths.readable(loaded.paths.triggers)
    return read_trigger_queries(loaded.skill, given or (stored if stored.exists() else None))


async def measure_triggers(
    services: Services,
    loaded: LoadedSkill,
    queries: Sequence[TriggerQuery],
    installed: Sequence[Skill],
    meter: Meter,
) -> Triggers:
    """With no `queries`, some are written and stored. Raises `CallError` if there can be none, or no test."""
    skill, target = loaded.skill, services.backends.target
    if not isinstance(target, Watcher) or skill.kind != "skill":
        raise AuditError(NEEDS_AGENT)
    if reason := why_never_loaded(skill, target.profile.runner):
        raise CallError("setup", reason)
    plugin = loaded.read_plugin()
    siblings = _list_siblings(skill, installed, plugin)
    queries = queries or await _write_and_store(services, loaded, siblings, meter)
    leaders = {one.name for one in siblings if has_phrase(one.body, skill.name)}
    timeout_s = services.options.timeout_s or target.profile.timeout_s
    done = 0

    async def watch(query: TriggerQuery) -> TriggerQuery:
        nonlocal done
        bound_usd = target.bound_usd(Job(Case(id=0, prompt=query.query), skill, timeout_s))
        spec = CallSpec("trigger", "", bound_usd, timeout_s + target.profile.grace_s, meter)
        try:
            answer, _ = await services.scheduler.call(
                target,
                spec,
                lambda: target.watch_triggers(
                    query.query,
                    skill.name,
                    [skill, *siblings],
                    timeout_s,
                    services.scheduler.purse(meter),
                    plugin.name if plugin else UNDECLARED,
                ),
            )
        except CallError as error:
            answer = Answer(fault=error.fault)
        done += 1
        services.progress.show(f"Testing the triggers of {skill.name}", done, len(queries))
        if answer.fault is not None:
            return query.model_copy(update={"error": answer.fault.message})
        taken_by = tuple(str(call.input["skill"]) for call in answer.tool_calls)
        # Where a near miss went to a sibling that orders this skill next, its description is not at fault.
        was_ordered = not query.should_trigger and not leaders.isdisjoint(taken_by)
        return query.model_copy(
            update={"triggered": skill.name in taken_by and not was_ordered, "taken_by": taken_by}
        )

    return score_queries(await map_ordered(watch, queries))


def _list_siblings(skill: Skill, installed: Sequence[Skill], plugin: Plugin | None) -> list[Skill]:
    """Those that were named with it, and the rest of its plugin."""
    others = {one.name: one for one in installed if one.name != skill.name}
    for name, way in plugin.skills.items() if plugin else ():
        if name not in others:
            sibling = read_skill(Path(os.path.normpath(skill.root / way)))
            others.setdefault(sibling.name, sibling)
    return list(others.values())


async def _write_and_store(
    services: Services, loaded: LoadedSkill, siblings: Sequence[Skill], meter: Meter
) -> tuple[TriggerQuery, ...]:
    if services.options.frozen:
        raise CallError("setup", "there are no stored queries, and --frozen forbids writing them")
    queries = await write_queries(services.choose_writer(loaded, meter), siblings)
    if not queries:
        raise CallError("empty", "the writer gave no queries")
    rows = [query.model_dump(include={"query", "should_trigger"}) for query in queries]
    write_json(loaded.paths.triggers, rows, durable=True)
    return queries
