"""What an audit has left untested, and the command and price that would test it."""

from dataclasses import replace

from agent_audit.audit.context import Context
from agent_audit.audit.estimate import Estimate
from agent_audit.audit.plan import foresee_audit
from agent_audit.generate.groups import find_untested
from agent_audit.records.run import Run
from agent_audit.report.commands import Commands


def add_coverage(context: Context, run: Run) -> Run:
    """The price is that of the plan which `--cover all` would carry out."""
    loaded = context.loaded
    unread = {file: count for file, count in loaded.suite.unread.items() if file in loaded.skill.texts}
    fields: dict[str, object] = {"unread_statements": sum(unread.values()), "unread_files": tuple(unread)}
    is_open = unread or find_untested(loaded.suite.claims, loaded.own_cases)
    if is_open and not (loaded.foreign or loaded.scores_all):
        options = replace(
            context.options, cover="all", frozen=False, cases=(), mutants=None, mode="flash", repeat=None
        )
        plan = foresee_audit(loaded, options, context.writer)
        if any(one.case.planned for one in plan.cases):
            estimate = Estimate().add_plan(plan, loaded.skill, context.services.backends)
            fields |= {
                "cover_command": Commands.of(run).spell("run", "--cover", "all"),
                "cover_calls": estimate.calls.total(),
                "cover_usd": estimate.cost_usd,
            }
    coverage = run.summary.coverage.model_copy(update=fields)
    return run.model_copy(update={"summary": run.summary.model_copy(update={"coverage": coverage})})
