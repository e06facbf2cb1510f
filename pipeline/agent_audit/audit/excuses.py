"""Mark the failures of generated assertions that are no harm of a commit's: outdated ones, and inherited ones."""

from collections.abc import Callable, Sequence

from agent_audit.audit.context import Context
from agent_audit.changes.blame import is_outdated
from agent_audit.changes.earlier import list_edits_before
from agent_audit.changes.lab import Lab
from agent_audit.changes.subject import Subject
from agent_audit.concurrency import map_ordered
from agent_audit.generate.proposals import restate
from agent_audit.records.call import CallError
from agent_audit.records.result import SKILL, AssertionResult, CaseResult, Count
from agent_audit.records.suite import Case, Claim
from agent_audit.skill.locate import locate_claims
from agent_audit.store.result_log import ResultLog
from agent_audit.text.phrases import has_phrase
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.compare_arms import Site, sample_arms

_MOST_ASKED = 40
_EARLIER_TRIALS = 3
_RULE_TRIALS, _KEPT_SHARE = 5, 0.8


def mark_edited_rules(results: Sequence[CaseResult], subjects: Sequence[Subject]) -> Sequence[CaseResult]:
    """Outdate the assertions of the rules that a meant change has edited."""
    if not any(one.change.meant and one.change.claims for one in subjects):
        return results
    return _mark(
        results, lambda case, one: is_outdated(case.claim_of(one.assertion), one.assertion, subjects)
    )


async def mark_other_rules(
    context: Context, results: Sequence[CaseResult], subjects: Sequence[Subject]
) -> Sequence[CaseResult]:
    """Outdate those of other rules that merely repeat old words: of a meant change, or of one before the branch."""
    meant = [(one.read.was, one.read.now) for one in subjects if one.change.meant and not one.same_meaning]
    keys = await _find_repeats(context, results, meant, fell=True) if meant else set()
    if (base := context.loaded.base) and any(result.verdict == "failed" for result in results):
        earlier = [(edit.was or "", edit.now or "") for edit in list_edits_before(base)]
        keys |= await _find_repeats(context, results, earlier, fell=False) if earlier else set()
    return _mark(results, lambda _, one: one.key in keys) if keys else results


async def mark_inherited(
    lab: Lab, results: Sequence[CaseResult], claims: Sequence[Claim]
) -> Sequence[CaseResult]:
    """A failure is inherited if both versions have the rule, and trials show that the earlier one fails it too."""
    if not (failing := [result for result in results if result.verdict == "failed"]):
        return results
    versions = (locate_claims(skill, claims) for skill in (lab.difference.old, lab.difference.new))
    shared = {old.claim.id for old, new in zip(*versions, strict=True) if not (old.stale or new.stale)}

    async def find_keys(result: CaseResult) -> list[str]:
        failed = [
            one
            for one in result.assertions
            if _is_ours_to_excuse(one) and not one.outdated and result.case.claim_of(one.assertion) in shared
        ]
        alike = [one.key for one in failed if one.failed_earlier_too]
        if not (untried := [one for one in failed if one.against_earlier is None]):
            return alike
        trials = lab.open_trials(result.case, result.trials)
        site = Site(result.case, trials, tuple(one.assertion for one in untried))
        (old,) = await sample_arms(lab.judge, [site], [lab.old], _EARLIER_TRIALS)
        never = Count(passes=0, trials=_EARLIER_TRIALS)
        return alike + [one.key for one in untried if old.count(one.assertion.fingerprint) == never]

    found = await map_ordered(find_keys, failing)
    keys = {key for some in found for key in some}
    return _mark(results, lambda _, one: one.key in keys, "inherited") if keys else results


def keep_excuses(results: Sequence[CaseResult], saved: Sequence[CaseResult]) -> Sequence[CaseResult]:
    """For trials that are graded again. A key names its assertion, so one that was edited since is not excused."""
    marked = [one for result in saved for one in result.assertions if one.outdated or one.inherited]
    outdated, inherited = (
        {one.key for one in marked if one.outdated},
        {one.key for one in marked if one.inherited},
    )
    results = _mark(results, lambda _, one: one.assertion.untouched and one.key in outdated)
    return _mark(results, lambda _, one: one.assertion.untouched and one.key in inherited, "inherited")


def _is_ours_to_excuse(one: AssertionResult) -> bool:
    return one.outcome == "failed" and one.assertion.untouched and not (one.accepted or one.reviewed)


async def _find_repeats(
    context: Context, results: Sequence[CaseResult], changes: Sequence[tuple[str, str]], *, fell: bool
) -> set[str]:
    """The writer must quote the old words, and the judge must find the rule itself still kept.

    `fell` chooses the failures that are new in this version, and otherwise those that are not.
    """
    rules = {one.id: one for one in context.loaded.suite.claims if one.id not in context.grader.stale}
    failures = [
        (result, one, claim)
        for result in results
        for one in result.assertions
        if _is_ours_to_excuse(one)
        if fell == bool(one.against_earlier and one.against_earlier.outcome == "worse")
        if (claim := rules.get(result.case.claim_of(one.assertion) or ""))
    ][:_MOST_ASKED]
    if not failures or not context.runner:
        return set()
    writer = context.services.choose_change_writer(context.writer)
    try:
        quotes = await writer.find_old_words(
            changes, [(one.assertion.text, claim.rule) for _, one, claim in failures]
        )
    except CallError:
        return set()

    async def is_repeat(position: int) -> bool:
        (result, one, claim), words = failures[position], quotes.get(position + 1, "")
        if not (words.strip() and has_phrase(one.assertion.text, words)) or has_phrase(claim.rule, words):
            return False
        site = Site(result.case, context.open_trials(result.case, result.trials), (restate(claim),))
        arm = Arm(SKILL, context.loaded.skill)
        (tally,) = await sample_arms(context.grader.judge, [site], [arm], _RULE_TRIALS)
        return sum(tally.whole) >= _KEPT_SHARE * _RULE_TRIALS

    found = await map_ordered(is_repeat, range(len(failures)))
    return {one.key for (_, one, _), repeats in zip(failures, found, strict=True) if repeats}


def _mark(
    results: Sequence[CaseResult], test: Callable[[Case, AssertionResult], bool], how: str = "outdated"
) -> Sequence[CaseResult]:
    marked = ResultLog(len(results))
    for position, result in enumerate(results):
        assertions = tuple(
            one.model_copy(update={how: True, "regressed": False})
            if one.outcome == "failed" and test(result.case, one)
            else one
            for one in result.assertions
        )
        marked.put(position, result.model_copy(update={"assertions": assertions}))
    return marked
