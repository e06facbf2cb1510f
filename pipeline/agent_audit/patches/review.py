"""Review a proved repair as a commit whose intent is the complaint."""

from dataclasses import replace

from agent_audit.audit.context import Context
from agent_audit.audit.record import Findings
from agent_audit.audit.review import read_commit, review_commit
from agent_audit.audit.suite_file import SuiteFile
from agent_audit.changes.find import find_changes
from agent_audit.patches.failures import Failure
from agent_audit.patches.rerun import Rerun
from agent_audit.records.skill import Skill

QUESTIONS = ("changes", "intent")
_MOST_CALLS = 60


async def review_patch(context: Context, failure: Failure, patched: Skill) -> Rerun:
    """The proof has shown that the repair works, so only what else it may do is tried."""
    intent = f"Put an end to this: {failure.complaint}\nFrom now on: {failure.cases[0].assertions[0].text}"
    loaded = replace(
        context.loaded, skill=patched, changes=find_changes("the patch", context.loaded.skill, patched)
    )
    context = replace(
        context,
        services=replace(context.services, options=replace(context.options, intent=intent)),
        suite=SuiteFile(loaded, frozen=True),
        writer=replace(context.writer, skill=patched),
        grader=replace(context.grader, skill=patched),
    )
    read = await read_commit(context)
    doubted = [one for one in read.grouping.subjects if one.is_unmentioned_loss or one.read.risk]
    read = replace(
        read,
        plan=replace(read.plan, allowance=_MOST_CALLS),
        grouping=replace(read.grouping, subjects=doubted),
    )
    changes = (await review_commit(context, Findings(()), read)).changes
    for change in changes:
        if change.blocking and change.finding != "not-obeyed":
            reason = f"Its review as a commit found: {change.title.rstrip('.')}. {change.reason}"
            return Rerun(("unproved" if change.fails else "incomplete", reason))
    if read.grouping.error:
        return Rerun(("incomplete", f"It could not be reviewed as a commit. {read.grouping.error}"))
    gone = [f"{one.title.rstrip('.')}. {one.reason}" for one in changes if one.finding == "kept-anyway"]
    return Rerun(None, ["The patch was reviewed as a commit, and no side effect was found.", *gone])
