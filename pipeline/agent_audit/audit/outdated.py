"""Mark the generated assertions that fail only because the skill was changed on purpose."""

from collections.abc import Callable, Sequence

from agent_audit.audit.context import Context
from agent_audit.changes.blame import is_outdated
from agent_audit.changes.earlier import list_edits_before
from agent_audit.changes.subject import Subject
from agent_audit.concurrency import map_ordered
from agent_audit.generate.proposals import restate
from agent_audit.records.call import CallError
from agent_audit.records.result import SKILL, AssertionResult, CaseResult
from agent_audit.records.suite import Case
from agent_audit.store.result_log import ResultLog
from agent_audit.text.phrases import has_phrase
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.compare_arms import Site, sample_arms

_MOST_ASKED = 40
_RULE_TRIALS, _KEPT_SHARE = 5, 0.8


def mark_edited_rules(results: Sequence[CaseResult], subjects: Sequence[Subject]) -> Sequence[CaseResult]:
    """Those of the rules that a meant change has edited."""
    if not any(one.change.meant and one.change.claims for one in subjects):
        return results
    return _mark(
        results, lambda case, one: is_outdated(case.claim_of(one.assertion), one.assertion, subjects)
    )


async def mark_other_rules(
    context: Context, results: Sequence[CaseResult], subjects: Sequence[Subject]
) -> Sequence[CaseResult]:
    """Those of other rules, which merely repeat the old words: of a meant change, or of one before the branch."""
    meant = [(one.read.was, one.read.now) for one in subjects if one.change.meant and not one.same_meaning]
    keys = await _find_repeats(context, results, meant, fell=True) if meant else set()
    if (base := context.loaded.base) and any(result.verdict == "failed" for result in results):
        earlier = [(edit.was or "", edit.now or "") for edit in list_edits_before(base)]
        keys |= await _find_repeats(context, results, earlier, fell=False) if earlier else set()
    return _mark(results, lambda _, one: one.key in keys) if keys else results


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
        if one.outcome == "failed" and one.assertion.untouched and not (one.accepted or one.reviewed)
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
    results: Sequence[CaseResult], test: Callable[[Case, AssertionResult], bool]
) -> Sequence[CaseResult]:
    marked = ResultLog(len(results))
    for position, result in enumerate(results):
        assertions = tuple(
            one.model_copy(update={"outdated": True, "regressed": False})
            if one.outcome == "failed" and test(result.case, one)
            else one
            for one in result.assertions
        )
        marked.put(position, result.model_copy(update={"assertions": assertions}))
    return marked
