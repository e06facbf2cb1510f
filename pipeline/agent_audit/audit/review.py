"""Review the skill's edits as a commit, with the audit's own models, trials and suite."""

import math
from dataclasses import dataclass, replace
from functools import partial

from agent_audit.audit.case import why_not_testable
from agent_audit.audit.context import Context
from agent_audit.audit.estimate import plan_review
from agent_audit.audit.excuses import mark_edited_rules, mark_inherited, mark_other_rules
from agent_audit.audit.plan import count_trial_calls, foresee_audit
from agent_audit.audit.record import Findings
from agent_audit.audit.triggers import can_test_triggers, measure_triggers, read_queries, why_never_loaded
from agent_audit.changes.earlier import read_intent
from agent_audit.changes.grouping import Grouping, group_edits
from agent_audit.changes.lab import Lab, Queries, TriggerTester
from agent_audit.changes.listing import list_edits
from agent_audit.changes.plan import ReviewPlan
from agent_audit.changes.review import review_changes
from agent_audit.generate.queries import write_queries
from agent_audit.records.not_run import WITHOUT_MAIN_JOB
from agent_audit.records.remarks import Remarks, stop
from agent_audit.records.skill import Skill
from agent_audit.store.edit_tests import SavedReview


@dataclass(frozen=True)
class ReadCommit:
    """A commit whose changes are known, and not yet tried."""

    plan: ReviewPlan
    grouping: Grouping
    saved: SavedReview
    has_intent: bool


async def read_commit(context: Context) -> ReadCommit:
    """It needs no trial, so it can go on while the stored cases run. The skill must have an earlier version."""
    loaded, options, services = context.loaded, context.options, context.services
    plan = plan_review(foresee_audit(loaded, options, context.writer), loaded, services)
    if plan is None:
        assert loaded.changes is not None
        plan = ReviewPlan(loaded.changes, (), 0)
    difference, writer = plan.difference, services.choose_change_writer(context.writer)
    saved = SavedReview.open(loaded.paths.runs, context.folder.path, context.writer.model.profile.model)
    listed = dict(zip(difference.edits, list_edits(difference, loaded.suite.claims), strict=True))
    intent, keys = options.intent, {edit.key for edit in difference.edits}
    if intent is None and options.since is not None:
        intent = read_intent(loaded.skill, options.since)
    # An intent that was given for an earlier edit counts as a commit message while that edit stands.
    earlier = [] if options.since or intent == "" else saved.recall_intents(loaded.skill.digest, keys)
    said = "\n\n".join([*earlier, intent or ""]).strip()
    grouping = await group_edits(writer, saved, plan, listed, said)
    meant = [edit.key for one in grouping.subjects if one.change.meant for edit in one.edits]
    if intent and meant:
        saved.keep_intent(loaded.skill.digest, intent, meant)
    return ReadCommit(plan, grouping, saved, bool(said))


async def review_commit(context: Context, findings: Findings, read: ReadCommit | None = None) -> Findings:
    """`findings` holds the stored cases' results."""
    read, loaded = read or await read_commit(context), context.loaded
    plan = read.plan
    lab = Lab(
        difference=plan.difference,
        writer=context.services.choose_change_writer(context.writer),
        judge=context.grader.judge,
        target=context.grader.target,
        saved=read.saved,
        open_trials=context.open_trials,
        count_calls=lambda case: count_trial_calls(case, context.grader.target).total(),
        equip=lambda case: case.with_stand_ins_of(loaded.suite.evals, loaded.suite.mcp or ()),
        why_not_testable=partial(why_not_testable, context),
        triggers=_make_tester(context, plan),
    )
    context.progress.show("Trying the changes")
    quotes = {claim.id: claim.quote for claim in loaded.suite.claims}
    calls = math.inf if plan.allowance is None else plan.allowance
    results = await mark_other_rules(context, findings.results, read.grouping.subjects)
    changes = await review_changes(lab, read.grouping, results, quotes, calls)
    results, labels = mark_edited_rules(results, read.grouping.subjects), findings.labels
    # An author who says what a commit is for asks what it did, and not what else is wrong with the skill or the target.
    if read.has_intent:
        results = await mark_inherited(lab, results, loaded.suite.claims)
        if any(one.case.main_job and one.verdict == "untestable" and not one.trials for one in results):
            labels += (WITHOUT_MAIN_JOB,)
    return findings.adding(
        stop(read.grouping.error) if read.grouping.error else Remarks(),
        results=results,
        labels=labels,
        changes=changes,
        edits=tuple(read.grouping.listed.values()),
    )


def _make_tester(context: Context, plan: ReviewPlan) -> TriggerTester | None:
    versions, runner = (plan.difference.old, plan.difference.new), context.grader.target.runner
    if not can_test_triggers(context.services, versions[1]) or any(
        why_never_loaded(one, runner) for one in versions
    ):
        return None

    async def list_queries() -> Queries:
        return read_queries(context.loaded) or await write_queries(context.writer)

    async def watch(skill: Skill, queries: Queries) -> Queries:
        loaded = replace(context.loaded, skill=skill)
        return (await measure_triggers(context.services, loaded, queries, [skill], context.meter)).queries

    return TriggerTester(list_queries, watch)
