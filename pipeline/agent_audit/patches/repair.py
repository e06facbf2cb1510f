"""Mend failures: propose edits, choose one on the failing cases, and judge it once on unseen ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_audit.audit.context import Context
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.plan import AuditPlan
from agent_audit.concurrency import both, map_ordered
from agent_audit.errors import AuditError
from agent_audit.patches.changes import RefusedError, Splice, apply_changes
from agent_audit.patches.choice import choose_edit
from agent_audit.patches.failures import Failure
from agent_audit.patches.proof import list_models, prove_edit, write_unseen
from agent_audit.patches.rerun import Rerun, list_rerun_trials, rerun_suite
from agent_audit.patches.review import review_patch
from agent_audit.patches.search import Found, plan_work
from agent_audit.patches.small_writer import choose_patch_writer
from agent_audit.patches.writer import MOST_EDITS, PatchWriter
from agent_audit.records.call import CallError
from agent_audit.records.patch import Item
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.skill.locate import locate_claims
from agent_audit.text.phrases import shorten

QUESTIONS = ("repair", *["harm"] * MOST_EDITS)


@dataclass(frozen=True)
class _RepairResult:
    failure: Failure
    item: Item
    changes: Sequence[Splice] = ()


def plan_repairs(loaded: LoadedSkill, failures: Sequence[Failure]) -> AuditPlan:
    """The work if every edit is tried and one is proved."""
    questions, trials = list[str](), list[tuple[Case, int]]()
    for failure in failures:
        first = failure.cases[0]
        questions += [*QUESTIONS, *["unseen"] * len(list_models(failure))]
        case = first.case.model_copy(update={"assertions": first.assertions})
        trials.append((case, failure.effort.count_trials(MOST_EDITS)))
    return plan_work(loaded.skill, questions, trials + list_rerun_trials(loaded) * bool(failures))


async def repair_failures(context: Context, run: Run | None, failures: Sequence[Failure]) -> Found:
    writer = choose_patch_writer(context.writer)
    at_once = 1 if context.grader.target.serial else context.options.concurrency
    repairs = await map_ordered(lambda failure: _repair(context, writer, failure), failures, at_once)
    proved = [one for one in repairs if one.item.outcome == "proved"]
    items = {one.item.title: one.item for one in repairs}
    if not proved:
        return Found(list(items.values()))
    patched, rerun = await _try_together(context, run, proved)
    calls = rerun.calls
    if rerun.objection:
        kept, patched, together = list[_RepairResult](), None, rerun
        for one in proved:
            wider, tried = await _try_together(context, run, [*kept, one]) if proved[1:] else (None, together)
            calls += tried.calls * (tried is not together)
            if tried.objection:
                company = f" It was tried with {', '.join(k.item.title for k in kept)}." if kept else ""
                items[one.item.title] = one.item.ending(tried.objection[0], tried.objection[1] + company)
            else:
                patched, rerun, kept = wider, tried, [*kept, one]
    return Found(list(items.values()), patched, rerun.notes if patched else (), rerun_calls=calls)


async def _try_together(
    context: Context, run: Run | None, repairs: Sequence[_RepairResult]
) -> tuple[Skill | None, Rerun]:
    try:
        patched = apply_changes(context.loaded.skill, (change for one in repairs for change in one.changes))
    except RefusedError as error:
        return None, Rerun(("unproved", f"It cannot join the other repairs, since {error}."))
    mended = {c.case.key_of(a) for one in repairs for c in one.failure.cases for a in c.assertions}
    failure = repairs[0].failure
    if failure.complaint is None:
        return patched, await rerun_suite(context, run, patched, mended)
    # A rule that led to the fault may be reworded, which outdates the assertions that we wrote for it.
    stale = {one.claim.id for one in locate_claims(patched, context.loaded.suite.claims) if one.stale}
    outdated = stale - {*context.grader.stale, failure.located and failure.located.claim.id}
    rerun, review = await both(
        lambda: rerun_suite(context, run, patched, outdated=outdated),
        lambda: review_patch(context, failure, patched),
    )
    return patched, Rerun(rerun.objection or review.objection, [*rerun.notes, *review.notes], rerun.calls)


async def _repair(context: Context, writer: PatchWriter, failure: Failure) -> _RepairResult:
    item = failure.item
    try:
        context.progress.show(f"Finding why {item.title} fails")
        diagnosis, unseen = await both(
            lambda: writer.diagnose(failure), lambda: write_unseen(context, writer, failure)
        )
        said = {"cause": diagnosis.cause, "why": diagnosis.why, "contradicted_by": diagnosis.contradiction}
        item = item.model_copy(update=said)
        item, chosen = await choose_edit(context, writer, replace(failure, item=item), diagnosis)
        if chosen is None:
            return _RepairResult(failure, item)
        context.progress.say(f'{item.title}: proving "{shorten(chosen.idea, 160)}" on new cases.')
        patched = apply_changes(context.loaded.skill, chosen.changes)
        item = await prove_edit(context, replace(failure, item=item), patched, unseen)
        return _RepairResult(failure, item, chosen.changes)
    except (CallError, AuditError) as error:
        return _RepairResult(failure, item.ending("incomplete", f"It could not be worked on: {error}"))
