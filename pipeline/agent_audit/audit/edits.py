"""Give every edit an outcome: by the stored cases where they show it, and otherwise by a test of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from agent_audit.audit.context import Context
from agent_audit.audit.edit_trial import EditTrial, describe_difference
from agent_audit.audit.record import Findings
from agent_audit.changes.find import Difference, Edit
from agent_audit.changes.listing import list_edits
from agent_audit.changes.old_and_new import Contrast, compare_versions, find_culprits
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.records.edit import EditResult, EditTest
from agent_audit.records.result import SKILL, AssertionResult, CaseResult
from agent_audit.store.edit_tests import load_edit_tests, save_edit_tests
from agent_audit.trials.case_trials import CaseTrials
from agent_audit.variants.compare_arms import Site


async def try_edits(context: Context, changes: Difference, findings: Findings) -> Findings:
    listed = dict(zip(changes.edits, list_edits(changes, context.loaded.suite.claims), strict=True))
    broke: dict[Edit, EditResult] = {}
    for found in await map_ordered(
        lambda failure: _trace(context, changes, listed, *failure), _list_failures(context, findings.results)
    ):
        for edit, result in found.items():
            first = broke.setdefault(edit, result)
            more = {
                name: tuple(dict.fromkeys(getattr(first, name) + getattr(result, name)))
                for name in ("cases", "broke_claims")
            }
            broke[edit] = first.model_copy(update=more)
    known = load_edit_tests(context.loaded.paths.runs)
    writer = context.services.choose_edit_writer(context.writer, changes)
    tests: dict[str, EditTest] = {}
    done = 0

    async def try_edit(edit: Edit) -> EditResult:
        nonlocal done
        context.progress.show("Testing edits", done, len(listed))
        result = broke.get(edit)
        if result is None:
            result, test = await EditTrial(context, writer, changes, edit, listed[edit]).run(
                known.get(edit.key), findings.results
            )
            # A test that decided nothing is written anew next time.
            if test is not None and result.outcome != "unverified":
                tests[edit.key] = test
                save_edit_tests(context.folder.path, tests)
        done += 1
        return result

    at_once = 1 if context.grader.target.serial else 2 * context.options.concurrency
    return replace(findings, edits=tuple(await map_ordered(try_edit, changes.edits, at_once)))


def _list_failures(
    context: Context, results: Sequence[CaseResult]
) -> list[tuple[CaseResult, list[AssertionResult]]]:
    """Each claim's failing assertions in each case, but for those that were known to fail before."""
    failures: dict[tuple[object, str | None], tuple[CaseResult, list[AssertionResult]]] = {}
    for result in results:
        for one in result.assertions:
            is_ours = one.assertion in result.case.assertions
            is_known = one.accepted or context.grader.history.never_passed(one.key)
            if one.outcome == "failed" and is_ours and not is_known:
                place = (result.case.id, result.case.claim_of(one.assertion))
                failures.setdefault(place, (result, []))[1].append(one)
    return list(failures.values())


async def _trace(
    context: Context,
    changes: Difference,
    listed: Mapping[Edit, EditResult],
    result: CaseResult,
    failed: Sequence[AssertionResult],
) -> dict[Edit, EditResult]:
    """The edits that made these assertions fail, if the old version passes them."""
    case, judge, claim = result.case, context.grader.judge, result.case.claim_of(failed[0].assertion)
    try:
        trials = context.open_trials(case, [trial for trial in result.trials if trial.arm == SKILL])
    except AuditError:
        return {}
    site = Site(case, trials, tuple(one.assertion for one in failed))
    own = [edit for edit, entry in listed.items() if claim in entry.claims]
    difference = await compare_versions(judge, site, changes, loss_expected=True)
    if difference.finding != "lost" and not (own and any(one.regressed for one in failed)):
        return {}
    if difference.finding == "lost":
        site = replace(site, assertions=(difference.assertion,))
        culprits = await find_culprits(judge, site, changes, own)
        shown = describe_difference(trials, difference)
    else:
        culprits, shown = own, _describe_regression(trials, difference, failed)
    facts = shown | {
        "outcome": "broke",
        "blocking": True,
        "cases": (case.id,),
        "broke_claims": (claim,) if claim else (),
    }
    return {edit: listed[edit].model_copy(update=facts) for edit in culprits}


def _describe_regression(
    trials: CaseTrials, tried: Contrast, failed: Sequence[AssertionResult]
) -> dict[str, Any]:
    """A loss that only an earlier run shows. An old reply is shown only if it passes the assertion."""
    regressed = {one.assertion.fingerprint: one for one in failed if one.regressed}
    same = regressed.get(tried.assertion.fingerprint)
    one = same or next(iter(regressed.values()))
    evidence = f"it passed in an earlier run, and fails now: {one.evidence}"
    difference = Contrast("lost", one.assertion, evidence, tried.before if same else None)
    shown = describe_difference(trials, difference)
    return shown if difference.before is not None else shown | {"before": None}
