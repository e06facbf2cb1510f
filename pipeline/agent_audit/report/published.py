"""A run's summary as other programs get it: in `summary.json`, from `--json` and from the Python API."""

from typing import TypeVar

from agent_audit.records.change import Change
from agent_audit.records.not_run import NotRun
from agent_audit.records.result import ClaimResult
from agent_audit.records.run import Run
from agent_audit.records.summary import Action, Summary
from agent_audit.report.commands import Commands, say
from agent_audit.results.advice import advise_change

Advised = TypeVar("Advised", Action, Change, ClaimResult)
Explained = TypeVar("Explained", Action, NotRun)


def publish(run: Run) -> Summary:
    """Every command in it runs as it stands, from any folder."""
    summary, commands = run.summary, Commands.of(run).anywhere()

    def advise(one: Advised) -> Advised:
        steps = commands.fill(one.steps)
        return one.model_copy(update={"steps": steps, "advice": " ".join(map(say, steps)) or None})

    def complete(one: Explained) -> Explained:
        return one.model_copy(update={"reason": commands.complete(one.reason)})

    changes = (one.model_copy(update={"steps": advise_change(one, summary)}) for one in summary.changes)
    update = {
        "changes": tuple(map(advise, changes)),
        "claims": tuple(map(advise, summary.claims)),
        "actions": tuple(advise(complete(action)) for action in summary.actions),
        "not_run": tuple(map(complete, summary.not_run)),
        "notes": tuple(map(commands.complete, summary.notes)),
        "stopped": summary.stopped and commands.complete(summary.stopped),
    }
    return summary.model_copy(update=update)
