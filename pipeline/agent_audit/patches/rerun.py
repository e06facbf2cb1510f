"""Rerun the whole suite on a patched skill, and find what the patch made worse."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from agent_audit.audit.case import why_not_testable
from agent_audit.audit.context import Context
from agent_audit.audit.load import LoadedSkill
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.grading.obstacles import why_untestable
from agent_audit.patches.search import arm_of, control_of, open_site
from agent_audit.records.result import Contrast
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case
from agent_audit.text.phrases import count_of, shorten
from agent_audit.variants.compare import compare, for_side_effects

_MENDED_SHARE = 2 / 3


@dataclass(frozen=True)
class Rerun:
    """`objection` is the outcome and the reason, if the patch may not be offered."""

    objection: tuple[str, str] | None
    notes: Sequence[str] = ()
    calls: int = 0


def list_rerun_trials(loaded: LoadedSkill) -> list[tuple[Case, int]]:
    """What a rerun takes if nothing is in doubt."""
    return [(case, for_side_effects(1).looks[0][1]) for case in loaded.cases if case.real_assertions]


async def rerun_suite(
    context: Context,
    run: Run | None,
    patched: Skill,
    mended: Collection[str] = (),
    outdated: Collection[str] = (),
) -> Rerun:
    """`run` is the last audit, and `mended` holds the keys of its failed assertions that must now pass.

    Generated assertions of the `outdated` claims are left out.
    """
    loaded, judge, calls_before = context.loaded, context.grader.judge, context.meter.calls.total()
    chosen, skipped = _choose_assertions(context, run, mended, outdated)
    policy = for_side_effects(sum(len(ones) for _, ones in chosen))

    async def rerun(entry: tuple[Case, Sequence[Assertion]]) -> list[tuple[str, str]]:
        case, ones = entry
        try:
            site = open_site(context, case, ones)
        except AuditError as error:
            return [("incomplete", str(error))]
        found = await compare(judge, [site], control_of(loaded.skill), arm_of(patched), policy)
        return [_weigh(case, one, contrast, case.key_of(one) in mended) for one, contrast in found.each]

    context.progress.show("Rerunning the suite")
    findings = [finding for some in await map_ordered(rerun, chosen) for finding in some]
    counts = f"{count_of(len(findings), 'assertion')} in {count_of(len(chosen), 'case')}"
    notes = [f"The suite was rerun with the patch, and nothing got worse: {counts}."] * bool(chosen)
    notes += [f"Undecided: {reason}" for outcome, reason in findings if outcome == "undecided"]
    if skipped:
        notes.append(
            f"Not rerun: {count_of(skipped, 'assertion')} that gave no result, or that a person, "
            "a rubric or a small judge decides."
        )
    against = (
        (outcome, f"In the suite's rerun, {reason}")
        for worst in ("unproved", "incomplete")
        for outcome, reason in findings
        if outcome == worst
    )
    return Rerun(next(against, None), notes, context.meter.calls.total() - calls_before)


def _choose_assertions(
    context: Context, run: Run | None, mended: Collection[str], outdated: Collection[str]
) -> tuple[list[tuple[Case, Sequence[Assertion]]], int]:
    """Those that can show harm, by case, and how many others there are. One that already fails cannot."""
    results, grader = run.cases if run else (), context.grader
    last = {one.key: one.outcome for result in results for one in result.assertions}
    silent = {result.case.id for result in results if result.verdict in ("errored", "untestable")}

    def can_check(case: Case, one: Assertion) -> bool:
        if one.human_review or why_untestable(one, grader.target) or not grader.judge.can_accuse(one):
            return False
        outcome = last.get(case.key_of(one))
        return outcome != "untestable" and not (outcome is None and case.id in silent)

    chosen, skipped = list[tuple[Case, Sequence[Assertion]]](), 0
    for case in context.loaded.cases:
        wanted = [
            a for a in case.real_assertions if last.get(key := case.key_of(a)) != "failed" or key in mended
        ]
        wanted = [one for one in wanted if not (one.untouched and case.claim_of(one) in outdated)]
        ones = [] if why_not_testable(context, case) else [one for one in wanted if can_check(case, one)]
        skipped += len(wanted) - len(ones) + context.loaded.is_scored(case)
        chosen += [(case, ones)] * bool(ones)
    return chosen, skipped


def _weigh(case: Case, assertion: Assertion, found: Contrast, was_mended: bool) -> tuple[str, str]:
    name = f'"{shorten(assertion.text, 100)}" in case {case.id}'
    tally = f"passed {found.after} trials, against {found.before} without the patch."
    if found.outcome == "errored":
        return "incomplete", f"trials of {name} gave no result: {found.error}"
    if was_mended and found.after.share < _MENDED_SHARE:
        return "unproved", f"{name} still fails: it {tally}"
    if found.outcome == "worse":
        return "unproved", f"{name} got worse: it {tally}"
    return found.outcome, f"{name} {tally}"
