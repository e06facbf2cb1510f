"""A changed description runs the trigger queries on both versions."""

import json

import anyio
import pytest

from agent_audit.audit.load import load_skill
from agent_audit.audit.run import audit_skill
from agent_audit.audit.services import Services
from agent_audit.models.budget import Budget
from agent_audit.models.mock import MockModel
from agent_audit.models.scheduler import Scheduler
from agent_audit.records.options import Options
from agent_audit.records.progress import Silent
from agent_audit.records.trial import Answer, ToolCall
from agent_audit.targets.chat import ChatRunner
from agent_audit.targets.select import Backends
from harness import edit, wants, write_skill

QUERIES = [("notes", True), ("minutes", True), ("agendas", True), ("invoices", False)]


class Loading(ChatRunner):
    """Loads the skill whose description has the query's word."""

    async def watch_triggers(self, query, wanted, skills, timeout_s, budget, plugin):
        loaded = [skill for skill in skills if query in skill.description]
        return Answer(tool_calls=tuple(ToolCall(name="Skill", input={"skill": one.name}) for one in loaded))


def audit(skill, **flags):
    model, options = MockModel(), Options(model="mock", **flags)
    services = Services(options, Backends(Loading(model), model, model), Scheduler(8, Budget(None)), Silent())
    return anyio.run(audit_skill, services, load_skill(skill, options)).summary


@pytest.mark.parametrize(
    ("new", "intent", "code", "finding"),
    [
        ("notes", None, 1, "lost"),
        ("notes", "Stop mentioning minutes", 1, "side-effect"),
        ("notes, minutes and invoices", None, 1, "lost"),
        ("notes, minutes and agendas", None, 0, "works"),
        ("minutes and notes", None, 0, "no-difference"),
    ],
)
def test_a_query_that_went_right_must_still_do_so(tmp_path, new, intent, code, finding):
    skill = write_skill(tmp_path, "Be brief.", description="Writes notes and minutes.", evals=[wants("mock")])
    rows = [{"query": query, "should_trigger": wanted} for query, wanted in QUERIES]
    (skill / "refs" / "triggers.json").write_text(json.dumps(rows))
    audit(skill)
    edit(skill, "notes and minutes", new)
    summary = audit(skill, intent=intent)
    assert (summary.exit_code, summary.changes[0].finding) == (code, finding)
    assert summary.calls["trigger"] == 8 + 12 * code
