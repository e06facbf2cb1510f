"""Run the suite, take the chosen edits into it, and save its results as the accepted ones."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from agent_audit.audit.all_cases import run_cases
from agent_audit.audit.context import Context, open_context
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.plan import plan_audit
from agent_audit.audit.record import Findings, record_run
from agent_audit.audit.review import read_commit, review_commit
from agent_audit.audit.services import Services
from agent_audit.audit.suite_file import SuiteFile
from agent_audit.changes.earlier import save_version
from agent_audit.changes.find import Edit, find_changes
from agent_audit.commands.accept.choice import (
    WhatToAccept,
    check_names,
    describe_change,
    find_last_run,
    list_all_edits,
    recall_changes,
)
from agent_audit.commands.accept.claims import keep_test, rewrite_claim, rewrite_outdated
from agent_audit.errors import AuditError
from agent_audit.files import write_json
from agent_audit.lint.rules import lint_skill
from agent_audit.records.call import CallError
from agent_audit.records.change import Change
from agent_audit.records.last_results import LastResults
from agent_audit.records.progress import Silent
from agent_audit.records.record import digest
from agent_audit.records.remarks import Remarks, note, stop
from agent_audit.records.result import SKILL, AssertionResult, CaseResult
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill
from agent_audit.report.plain import near
from agent_audit.results.regressions import advance
from agent_audit.store.edit_tests import SavedReview
from agent_audit.store.suite_draft import to_json
from agent_audit.text.phrases import shorten


async def accept_edits(services: Services, loaded: LoadedSkill, names: Collection[str] = ()) -> Run:
    """With `names`, only those changes and claims are accepted, and the rest go on failing."""
    last_run, listed = find_last_run(loaded), list_all_edits(loaded)
    check_names(names, loaded, listed)
    with open_context(services, loaded) as context:
        # A review on another model, such as the mock, has tried nothing on this one.
        is_own = last_run and last_run.summary.model == context.grader.target.model
        changes = recall_changes(last_run if is_own else None, loaded, listed)
        before, _ = await _run_suite(context)
        saved = SavedReview.open(loaded.paths.runs, context.folder.path, context.writer.model.profile.model)
        reviewed = last_run.cases if last_run and changes is not None else ()
        if listed and (changes is None or any(change.try_with == "again" for change in changes)):
            read = await read_commit(context)
            found = await review_commit(context, Findings(before), read)
            changes, reviewed, saved = found.changes, found.results, read.saved
        choice = WhatToAccept(listed, changes or (), names, last_run, reviewed)
        remarks, refused = await _rewrite_suite(context, choice, before, saved)
        left = [
            change
            for change in choice.changes
            if change.edits
            and change.finding != "accepted"
            and (change not in choice.taken or refused & {*change.claims})
        ]
        open_edits = [edit for change in left for edit in choice.list_edits_of(change)]
        context, version = _move_on(context, open_edits)
        graded, said = await _run_suite(context)
        results = [_accept_failures(result, choice, refused, left) for result in graded]
        last = _accept_flaky(advance(context.grader.history, results), results, choice)
        said += Remarks(rewritten=tuple(_list_accepted_failures(graded, results)))
        if any(result.verdict in ("passed", "failed", "pending") for result in results):
            last = _save_accepted(context.loaded, version, last, results)
            said += Remarks(
                rewritten=(f"Saved in {near(loaded.paths.accepted.parent)}. Commit that folder.",)
            )
            context = replace(context, suite=SuiteFile(replace(context.loaded, accepted=last, base=None)))
        findings = Findings(results, remarks + said, lint_skill(loaded.skill))
        return record_run(
            context,
            replace(findings, edits=tuple(listed[edit] for edit in open_edits), changes=tuple(left)),
            last,
        )


async def _run_suite(context: Context) -> tuple[Sequence[CaseResult], Remarks]:
    return await run_cases(context, plan_audit(context.loaded, context.options, context.grader.target))


async def _rewrite_suite(
    context: Context, choice: WhatToAccept, results: Sequence[CaseResult], saved: SavedReview
) -> tuple[Remarks, set[str]]:
    """Also returns the claims that could not be rewritten."""
    told, remarks, refused = dict[str, list[str]](), Remarks(), set[str]()
    for change in choice.named:
        if reason := choice.why_not(change):
            remarks += (stop if change.finding == "errored" else note)(
                f"{change.id} was not accepted: {reason}."
            )
    for located in context.locate_claims():
        name = located.claim.id
        if choice.takes_claim(name) if located.stale else choice.takes_outdated(name):
            own = [change for change in choice.taken if name in change.claims]
            same_meaning = bool(own) and all(change.finding in ("wording", "still-stated") for change in own)
            try:
                if not located.stale:
                    lines = await rewrite_outdated(context, located.claim, results, choice.outdated)
                    remarks += Remarks(rewritten=tuple(line.strip() for line in lines))
                    continue
                told[name] = await rewrite_claim(context, located, results, same_meaning=same_meaning)
            except (CallError, AuditError) as error:
                refused.add(name)
                remarks += stop(
                    f"The tests of {name} could not be rewritten, so it was not accepted: {error}"
                )
                continue
            if not own:
                words = located.places and shorten(located.places[0].words, 160)
                now = f'now reads "{words}"' if words else "is gone from the skill"
                remarks += Remarks(rewritten=(f"{name} {now}", *told[name]))
    for change in choice.taken:
        if change.finding != "accepted" and refused.isdisjoint(change.claims):
            edits = choice.list_edits_of(change)
            lines = [line for name in change.claims for line in told.pop(name, ())]
            if test := saved.find_test_of([edit.key for edit in edits]):
                lines += keep_test(context, change, edits, test)
            remarks += Remarks(rewritten=(describe_change(change), *lines))
    return remarks, refused


def _move_on(context: Context, left: Sequence[Edit]) -> tuple[Context, Skill]:
    """The context in which only the edits that are `left` stand, and the version that they are measured from."""
    loaded = context.loaded
    version = loaded.changes.undo(left) if loaded.changes and left else loaded.skill
    suite = SuiteFile(replace(loaded, changes=find_changes("the last accept", version, loaded.skill)))
    context = replace(context, suite=suite, services=replace(context.services, progress=Silent()))
    stale = {one.claim.id for one in context.locate_claims() if one.stale}
    return replace(context, grader=replace(context.grader, stale=stale)), version


def _accept_failures(
    result: CaseResult, choice: WhatToAccept, refused: Collection[str], left: Sequence[Change]
) -> CaseResult:
    """What a meant change has outdated stays so while that change is left."""

    def mark(one: AssertionResult) -> AssertionResult:
        claim = result.case.claim_of(one.assertion)
        if one.outcome != "failed" or claim in refused:
            return one
        if choice.takes_failure(result, one):
            return one.model_copy(update={"accepted": True, "regressed": False})
        is_meant = any(change.meant and claim in change.claims for change in left)
        if one.assertion.untouched and (is_meant or one.key in choice.outdated):
            return one.model_copy(update={"outdated": True, "regressed": False})
        return one

    return result.model_copy(update={"assertions": tuple(map(mark, result.assertions))})


def _list_accepted_failures(before: Sequence[CaseResult], after: Sequence[CaseResult]) -> Iterator[str]:
    for old, result in zip(before, after, strict=True):
        for was, one in zip(old.assertions, result.assertions, strict=True):
            if one.accepted and not was.accepted:
                yield f"case {result.case.id}: this failure is now accepted: {one.assertion.text}"


def _accept_flaky(last: LastResults, results: Sequence[CaseResult], choice: WhatToAccept) -> LastResults:
    """An assertion that has failed as often as it has passed may later fail every trial. A clean pass ends that."""
    decided = dict(last.results)
    for result in results:
        for one in result.assertions:
            before = decided.get(one.key)
            if before and one.outcome == "flaky" and choice.takes_failure(result, one):
                own = [
                    grade.passed for grade in one.grades if grade.arm == SKILL and grade.passed is not None
                ]
                counted = before if before.is_flaky else replace(before, passes=sum(own), trials=len(own))
                is_seldom = 2 * counted.passes <= counted.trials
                decided[one.key] = replace(counted, state="accepted" if is_seldom else "passed")
            elif before and one.outcome == "passed" and before.state == "accepted":
                decided[one.key] = replace(before, state="passed")
    return last.model_copy(update={"results": decided})


def _save_accepted(
    loaded: LoadedSkill, version: Skill, last: LastResults, results: Sequence[CaseResult]
) -> LastResults:
    """Write the accepted files, and return the results that have taken them in."""
    current = {one.key for result in results for one in result.assertions}
    unfinished = {result.case.id for result in results if not result.assertions}
    kept = {key: one for key, one in last.results.items() if key in current or one.case in unfinished}
    accepted = LastResults(model=last.model, runner=last.runner, results=kept)
    save_version(version, loaded.paths, with_suite=True, base=loaded.base)
    write_json(loaded.paths.accepted, {"format": accepted.format, **to_json(accepted)}, durable=True)
    return accepted.model_copy(update={"accepted": digest(accepted)})
