"""The mutation step of an audit: which claims are tried, and on which cases."""

from collections.abc import Sequence
from statistics import fmean

from agent_audit.audit.context import Context
from agent_audit.audit.record import Findings
from agent_audit.concurrency import map_ordered
from agent_audit.records.options import Mutants
from agent_audit.records.remarks import Remarks, note
from agent_audit.records.result import SKILL, CaseResult, LocatedClaim, Mutant
from agent_audit.records.suite import CaseId
from agent_audit.report.wording import describe_dollars
from agent_audit.results.claims import REDUNDANT_TRIALS, find_holding
from agent_audit.text.phrases import count_of
from agent_audit.trials.case_trials import CaseTrials
from agent_audit.variants.compare_arms import LOOKS, Site
from agent_audit.variants.mutation_test import MutationTest, choose_sites


async def try_mutants(context: Context, findings: Findings, kinds: Mutants) -> Findings:
    """Try each claim that holds. The results gain the trials that this takes."""
    trials: dict[CaseId, CaseTrials] = {}

    def open_trials(result: CaseResult) -> CaseTrials:
        if result.case.id not in trials:
            trials[result.case.id] = context.open_trials(result.case, result.trials)
        return trials[result.case.id]

    holding = find_holding(findings.results)
    located = (one for one in context.locate_claims() if one.claim.id in holding and not one.stale)
    chosen = [
        (one, sites) for one in located if (sites := choose_sites(one, holding[one.claim.id], open_trials))
    ]
    if not chosen:
        return findings
    context.progress.say(_announce(len(chosen), findings.results))
    test = MutationTest(context.writer, context.grader.judge, kinds == "all", context.suite.writable)
    mutants: dict[str, Sequence[Mutant]] = {}

    async def try_claim(entry: tuple[LocatedClaim, list[Site]]) -> Remarks:
        name = entry[0].claim.id
        context.progress.show("Trying mutants", len(mutants), len(chosen))
        mutants[name], edit = await test.run(*entry)
        if edit is None:
            return Remarks()
        context.suite.apply(edit)
        return note(
            f"Added to case {edit.case.id}, since reversing {name} went unnoticed: {edit.assertion.text}"
        )

    said = await map_ordered(
        try_claim, chosen, 1 if context.grader.target.serial else context.options.concurrency
    )
    results = [
        one.model_copy(update={"trials": trials[one.case.id].all}) if one.case.id in trials else one
        for one in findings.results
    ]
    return findings.adding(sum(said, Remarks()), results=results, mutants=mutants)


def _announce(claims: int, results: Sequence[CaseResult]) -> str:
    costs = [t.answer.usage.cost_usd for r in results for t in r.trials if t.arm == SKILL and t.answer.output]
    least, most = claims * LOOKS[1], claims * (2 * LOOKS[-1] + REDUNDANT_TRIALS)
    known = [cost for cost in costs if cost is not None]
    price = "cost unknown"
    if known and len(known) == len(costs):
        low, high = (describe_dollars(fmean(known) * trials) for trials in (least, most))
        price = f"about {low} to {high}" if any(known) else "free"
    return (
        f"Mutating {count_of(claims, 'claim')}: about {least} to {most} trials ({price}), "
        "and a judge call for each that needs one"
    )
