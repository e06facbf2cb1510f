"""Install a skill for real, and watch which messages make the agent load it."""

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
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.records.trial import Answer

NEEDS_AGENT = "Trigger tests need a skill folder and an agent runner (--model anthropic:MODEL, or --runner)."


@runtime_checkable
class Watcher(Target, Protocol):
    async def watch_triggers(
        self, query: str, skills: Sequence[Skill], timeout_s: float, budget: Purse
    ) -> Answer: ...


def can_test_triggers(services: Services, skill: Skill) -> bool:
    return skill.kind == "skill" and isinstance(services.backends.target, Watcher)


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
    """With no `queries`, some are written and stored. Raises `CallError` if the writer fails."""
    skill, target = loaded.skill, services.backends.target
    if not isinstance(target, Watcher) or skill.kind != "skill":
        raise AuditError(NEEDS_AGENT)
    queries = queries or await _write_and_store(services, loaded, meter)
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
                    query.query, installed, timeout_s, services.scheduler.purse(meter)
                ),
            )
        except CallError as error:
            answer = Answer(fault=error.fault)
        done += 1
        services.progress.show(f"Testing the triggers of {skill.name}", done, len(queries))
        if answer.fault is not None:
            return query.model_copy(update={"error": answer.fault.message})
        taken_by = tuple(str(call.input["skill"]) for call in answer.tool_calls)
        return query.model_copy(update={"triggered": skill.name in taken_by, "taken_by": taken_by})

    return score_queries(await map_ordered(watch, queries))


async def _write_and_store(services: Services, loaded: LoadedSkill, meter: Meter) -> tuple[TriggerQuery, ...]:
    if services.options.frozen:
        raise CallError("setup", "there are no stored queries, and --frozen forbids writing them")
    queries = await write_queries(services.choose_writer(loaded, meter))
    if not queries:
        raise CallError("empty", "the writer gave no queries")
    rows = [query.model_dump(include={"query", "should_trigger"}) for query in queries]
    write_json(loaded.paths.triggers, rows, durable=True)
    return queries
