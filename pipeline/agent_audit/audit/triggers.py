"""Install a skill for real, and watch which messages make the agent load it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from agent_audit.audit.context import Engine
from agent_audit.audit.load import Subject
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.files import write_json
from agent_audit.formats.existing import read_trigger_queries
from agent_audit.generate.queries import score_queries, write_queries
from agent_audit.generate.skill_prompt import brief
from agent_audit.models.scheduler import Meter, Ticket
from agent_audit.models.structured import Asker
from agent_audit.records.call import CallError, Job, Target
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.records.summary import TriggerQuery, Triggers
from agent_audit.records.trial import Answer
from agent_audit.trials.runner import AGENT_GRACE_S

NEEDS_AGENT = "Trigger tests need a skill folder and the agent runner (--model anthropic:MODEL)."


@runtime_checkable
class Watcher(Target, Protocol):
    async def watch_triggers(self, query: str, skills: Sequence[Skill], timeout_s: float) -> Answer: ...


def can_test_triggers(engine: Engine, skill: Skill) -> bool:
    return skill.kind == "skill" and isinstance(engine.backends.target, Watcher)


def read_queries(subject: Subject, given: Path | None = None) -> tuple[TriggerQuery, ...]:
    stored = subject.home.find_beside_suite("triggers.json")
    return read_trigger_queries(subject.skill, given or (stored if stored.exists() else None))


async def measure_triggers(
    engine: Engine,
    subject: Subject,
    queries: Sequence[TriggerQuery],
    installed: Sequence[Skill],
    meter: Meter,
) -> Triggers:
    """With no `queries`, some are written and stored. Raises `CallError` if the writer fails."""
    skill, target = subject.skill, engine.backends.target
    if not isinstance(target, Watcher) or skill.kind != "skill":
        raise AuditError(NEEDS_AGENT)
    queries = queries or await _write_and_store(engine, subject, meter)
    timeout_s = engine.options.timeout_s or target.profile.timeout_s
    done = 0

    async def watch(query: TriggerQuery) -> TriggerQuery:
        nonlocal done
        bound_usd = target.bound_usd(Job(Case(id=0, prompt=query.query), skill, timeout_s))
        ticket = Ticket("trigger", "", bound_usd, timeout_s + AGENT_GRACE_S, meter)
        try:
            answer, _ = await engine.scheduler.call(
                target, ticket, lambda: target.watch_triggers(query.query, installed, timeout_s)
            )
        except CallError as error:
            answer = Answer(fault=error.fault)
        done += 1
        engine.progress.show(f"Testing the triggers of {skill.name}", done, len(queries))
        if answer.fault is not None:
            return query.model_copy(update={"error": answer.fault.message})
        taken_by = tuple(str(call.input["skill"]) for call in answer.tool_calls)
        return query.model_copy(update={"triggered": skill.name in taken_by, "taken_by": taken_by})

    return score_queries(await map_ordered(watch, queries))


async def _write_and_store(engine: Engine, subject: Subject, meter: Meter) -> tuple[TriggerQuery, ...]:
    if engine.options.frozen:
        raise CallError("setup", "there are no stored queries, and --frozen forbids writing them")
    writer = Asker(engine.backends.writer, engine.scheduler, meter, engine.options.timeout_s)
    queries = await write_queries(subject.skill.name, brief(subject.skill, writer.profile).system, writer)
    if not queries:
        raise CallError("empty", "the writer gave no queries")
    rows = [query.model_dump(include={"query", "should_trigger"}) for query in queries]
    write_json(subject.home.beside_suite("triggers.json"), rows, durable=True)
    return queries
