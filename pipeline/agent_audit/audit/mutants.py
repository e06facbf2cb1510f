"""The mutation step of an audit: which claims are tried, and on which cases."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from agent_audit.audit.context import Context
from agent_audit.audit.record import Findings
from agent_audit.concurrency import map_ordered
from agent_audit.records.options import Mutants
from agent_audit.records.remarks import Remarks, note, stop
from agent_audit.records.result import SKILL, CaseResult, Mutant
from agent_audit.records.suite import CaseId
from agent_audit.report.wording import describe_dollars
from agent_audit.results.claims import REDUNDANT_TRIALS, find_holding
from agent_audit.text.phrases import count_of
from agent_audit.trials.case_trials import CaseTrials
from agent_audit.variants.batches import HoldingClaim, choose_batches
from agent_audit.variants.compare import MUTANT
from agent_audit.variants.mutation_test import MutationTest


async def try_mutants(context: Context, findings: Findings, kinds: Mutants) -> Findings:
    """Try each claim that holds. The results gain the trials that this takes."""
    trials: dict[CaseId, CaseTrials] = {}

    def open_trials(result: CaseResult) -> CaseTrials:
        if result.case.id not in trials:
            trials[result.case.id] = context.open_trials(result.case, result.trials)
        return trials[result.case.id]

    holding = find_holding(findings.results)
    located = [one for one in context.locate_claims() if one.claim.id in holding and not one.stale]
    if not (batches := choose_batches(located, holding, open_trials)):
        return findings
    total = sum(map(len, batches))
    context.progress.say(_announce(batches, findings.results))
    test = MutationTest(context.writer, context.grader.judge, kinds == "all", context.suite.writable)
    mutants: dict[str, Sequence[Mutant]] = {}

    async def try_batch(batch: list[HoldingClaim]) -> Remarks:
        context.progress.show("Trying mutants", len(mutants), total)
        found, edits = await test.run(batch)
        mutants.update(found)
        context.suite.apply(*edits)
        added = (
            f"Added to case {edit.case.id}, since reversing {edit.assertion.claim} went unnoticed: "
            + edit.assertion.text
            for edit in edits
        )
        return sum(map(note, added), Remarks())

    said = await map_ordered(
        try_batch, batches, 1 if context.grader.target.serial else context.options.concurrency
    )
    results = [
        one.model_copy(update={"trials": trials[one.case.id].all}) if one.case.id in trials else one
        for one in findings.results
    ]
    return findings.adding(sum(said, report_errors(mutants)), results=results, mutants=mutants)


def report_errors(mutants: Mapping[str, Sequence[Mutant]]) -> Remarks:
    """A mutant that gave no result leaves open what was asked, so the run is incomplete."""
    errors = [mutant.error for some in mutants.values() for mutant in some if mutant.error]
    if not errors:
        return Remarks()
    total = count_of(sum(map(len, mutants.values())), "mutant")
    return stop(f"{len(errors)} of {total} gave no result: {errors[0].rstrip('.')}.")


def _announce(batches: Sequence[Sequence[HoldingClaim]], results: Sequence[CaseResult]) -> str:
    costs = [t.answer.usage.cost_usd for r in results for t in r.trials if t.arm == SKILL and t.answer.output]
    claims = sum(map(len, batches))
    least, most = (
        len(batches) * MUTANT.looks[1][1],
        len(batches) * (2 * MUTANT.looks[-1][1] + REDUNDANT_TRIALS) + claims,
    )
    known = [cost for cost in costs if cost is not None]
    price = "cost unknown"
    if known and len(known) == len(costs):
        low, high = (describe_dollars(fmean(known) * trials) for trials in (least, most))
        price = f"about {low} to {high}" if any(known) else "free"
    return (
        f"Mutating {count_of(claims, 'rule')}: about {least} to {most} trials ({price}), "
        "and a judge call for each that needs one"
    )
