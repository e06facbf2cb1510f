"""Run the suite, take the chosen edits into it, and save its results as the accepted ones."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from agent_audit.audit.all_cases import run_cases
from agent_audit.audit.context import Context, open_context
from agent_audit.audit.edits import try_edits
from agent_audit.audit.load import LoadedSkill, edits_to_test
from agent_audit.audit.plan import plan_audit
from agent_audit.audit.record import Findings, record_run
from agent_audit.audit.services import Services
from agent_audit.audit.suite_file import SuiteFile
from agent_audit.changes.earlier import save_version
from agent_audit.changes.find import Edit, find_changes
from agent_audit.commands.accept.choice import Choice, choose_edits, describe_edit, find_current_run
from agent_audit.commands.accept.claims import keep_test, rewrite_claim
from agent_audit.errors import AuditError
from agent_audit.files import write_json
from agent_audit.lint.rules import lint_skill
from agent_audit.records.call import CallError
from agent_audit.records.last_results import LastResults
from agent_audit.records.progress import Silent
from agent_audit.records.record import digest
from agent_audit.records.remarks import Remarks, stop
from agent_audit.records.result import CaseResult
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill
from agent_audit.report.plain import near
from agent_audit.results.regressions import advance, digest_lines
from agent_audit.store.edit_tests import load_edit_tests
from agent_audit.store.suite_draft import to_json
from agent_audit.text.phrases import shorten


async def accept_edits(services: Services, loaded: LoadedSkill, names: Collection[str] = ()) -> Run:
    """With `names`, only those edits and claims are accepted, and the rest go on failing."""
    last_run = find_current_run(loaded)
    choice = choose_edits(loaded, names, last_run.summary.edits if last_run else ())
    with open_context(services, loaded) as context:
        before, _ = await _run_suite(context)
        if loaded.changes and edits_to_test(loaded, context.options) and last_run is None:
            tested = await try_edits(context, loaded.changes, Findings(before))
            choice = choose_edits(loaded, names, tested.edits or ())
        remarks, refused = await _rewrite_suite(context, choice, before)
        left = [
            edit for edit, one in choice.edits.items() if edit not in choice.taken or refused & {*one.claims}
        ]
        context, version = _move_on(context, left)
        graded, said = await _run_suite(context)
        results = [_accept_failures(result, choice, refused) for result in graded]
        last = _accept_flaky(advance(context.grader.history, results), results, choice)
        if any(result.verdict in ("passed", "failed", "pending") for result in results):
            last = _save_accepted(context.loaded, version, last, results)
            said += Remarks(
                rewritten=(f"Saved in {near(loaded.paths.accepted.parent)}. Commit that folder.",)
            )
        edits = tuple(choice.edits[edit] for edit in left)
        return record_run(
            context, Findings(results, remarks + said, lint_skill(loaded.skill), edits=edits), last
        )


async def _run_suite(context: Context) -> tuple[Sequence[CaseResult], Remarks]:
    return await run_cases(context, plan_audit(context.loaded, context.options, context.grader.target))


async def _rewrite_suite(
    context: Context, choice: Choice, results: Sequence[CaseResult]
) -> tuple[Remarks, set[str]]:
    """Also returns the claims that could not be rewritten."""
    told, tests = dict[str, list[str]](), load_edit_tests(context.loaded.paths.runs)
    remarks, refused, taken = Remarks(), set[str](), choice.taken
    for located in context.locate_claims():
        name = located.claim.id
        if located.stale and choice.takes_claim(name):
            own = [edit.key for edit, one in taken.items() if name in one.claims]
            try:
                told[name] = await rewrite_claim(
                    context, located, results, next(filter(None, map(tests.get, own)), None)
                )
            except (CallError, AuditError) as error:
                refused.add(name)
                remarks += stop(f"{name} could not be rewritten, so it stays stale: {error}")
                continue
            if not own:
                now = (
                    f'now reads "{shorten(located.places[0].words, 160)}"'
                    if located.places
                    else "is gone from the skill"
                )
                remarks += Remarks(rewritten=(f"{name} {now}", *told[name]))
    for edit, outcome in taken.items():
        if refused.isdisjoint(outcome.claims):
            lines = [line for name in outcome.claims for line in told.pop(name, ())]
            if test := tests.get(edit.key):
                lines += keep_test(context, edit, outcome, test)
            remarks += Remarks(rewritten=(describe_edit(outcome), *lines))
    return remarks, refused


def _move_on(context: Context, left: Sequence[Edit]) -> tuple[Context, Skill]:
    """The context in which only the edits that are `left` stand, and the version that they are measured from."""
    loaded = context.loaded
    version = loaded.changes.undo(left) if loaded.changes and left else loaded.skill
    suite = SuiteFile(replace(loaded, changes=find_changes("the last accept", version, loaded.skill)))
    context = replace(context, suite=suite, services=replace(context.services, progress=Silent()))
    stale = {one.claim.id for one in context.locate_claims() if one.stale}
    return replace(context, grader=replace(context.grader, stale=stale)), version


def _accept_failures(result: CaseResult, choice: Choice, refused: Collection[str]) -> CaseResult:
    marked = (
        one.model_copy(update={"accepted": True, "regressed": False})
        if one.outcome == "failed"
        and choice.takes_failure(result, one)
        and result.case.claim_of(one.assertion) not in refused
        else one
        for one in result.assertions
    )
    return result.model_copy(update={"assertions": tuple(marked)})


def _accept_flaky(last: LastResults, results: Sequence[CaseResult], choice: Choice) -> LastResults:
    """An assertion that failed in its last run, and is flaky in this one, is saved as flaky."""
    flaky = {
        one.key: replace(before, state="passed", flaky=True, lost=False)
        for result in results
        for one in result.assertions
        if one.outcome == "flaky" and choice.takes_failure(result, one)
        if (before := last.results.get(one.key)) and before.state in ("failed", "regressed")
    }
    return last.model_copy(update={"results": last.results | flaky})


def _save_accepted(
    loaded: LoadedSkill, version: Skill, last: LastResults, results: Sequence[CaseResult]
) -> LastResults:
    """Write the accepted files, and return the results that have taken them in."""
    current = {one.key for result in results for one in result.assertions}
    unfinished = {result.case.id for result in results if not result.assertions}
    kept = {key: one for key, one in last.results.items() if key in current or one.case in unfinished}
    accepted = LastResults(
        model=last.model, runner=last.runner, results=kept, lines=digest_lines(version.texts)
    )
    save_version(version, loaded.paths, with_suite=True)
    write_json(loaded.paths.accepted, {"format": accepted.format, **to_json(accepted)}, durable=True)
    return accepted.model_copy(update={"accepted": digest(accepted)})
