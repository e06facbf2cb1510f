"""Test the tests: delete or reverse each claim that holds, and see whether its assertions notice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from agent_audit.audit.context import Session
from agent_audit.concurrency import map_ordered
from agent_audit.generate.assertions import gather_evidence, store_assertions
from agent_audit.generate.proposals import propose_by_writer, restate
from agent_audit.generate.selection import distinct, sign
from agent_audit.records.call import CallError
from agent_audit.records.result import AssertionResult, CaseResult, LocatedClaim, Mutant, Probe
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, CaseId
from agent_audit.report.wording import describe_dollars
from agent_audit.results.claims import Tests, group_by_claim, rate_claims
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.text.phrases import count_of
from agent_audit.trials.case_trials import Arms
from agent_audit.trials.inputs import prepare_job
from agent_audit.variants.mutants import (
    LOOKS,
    REDUNDANT_TRIALS,
    WHOLE_CLAIM,
    Tally,
    advise_on_redundant,
    look_at,
    mutate,
    reverse_words,
)

_MOST_CASES = 3


@dataclass(frozen=True)
class _Site:
    """A case that tests the claim. `spent` names the trials that chose its assertions."""

    case: Case
    arms: Arms
    assertions: tuple[Assertion, ...]
    baseline_share: float | None
    spent: tuple[str, ...]


async def probe_claims(
    session: Session, anchors: Sequence[LocatedClaim], results: Sequence[CaseResult]
) -> tuple[dict[str, Probe], Sequence[CaseResult]]:
    """Each probed claim's finding, and the results with the trials that were added."""
    groups = group_by_claim(results, lambda one: one.outcome in ("passed", "flaky") and one.dropped is None)
    holding = {claim.id for claim in rate_claims(anchors, results, {}) if claim.holds and not claim.stale}
    arms: dict[CaseId, Arms] = {}
    chosen = [
        (anchor, sites)
        for anchor in anchors
        if anchor.claim.id in holding
        and (sites := _choose_sites(session, anchor, groups[anchor.claim.id], arms))
    ]
    if not chosen:
        return {}, results
    _announce(session, len(chosen), results)
    probes: dict[str, Probe] = {}

    async def probe_one(entry: tuple[LocatedClaim, list[_Site]]) -> None:
        session.progress.show("Trying mutants", len(probes), len(chosen))
        try:
            probes[entry[0].claim.id] = await _probe(session, *entry)
        except CallError as error:
            probes[entry[0].claim.id] = Probe(
                status="undecided", advice=f"Its mutants could not be tried: {error}"
            )

    await map_ordered(probe_one, chosen, 1 if session.target.serial else session.options.concurrency)
    fuller = [
        r.model_copy(update={"trials": arms[r.case.id].trials}) if r.case.id in arms else r for r in results
    ]
    return probes, fuller


def _choose_sites(
    session: Session, anchor: LocatedClaim, tests: Tests, arms: dict[CaseId, Arms]
) -> list[_Site]:
    """The cases where the baseline does worst. The skill's own trials play no part: they are the control."""
    usable: dict[CaseId, tuple[CaseResult, list[AssertionResult]]] = {}
    for result, one in tests:
        if not result.case.protocol:
            usable.setdefault(result.case.id, (result, []))[1].append(one)
    shares = {name: _baseline_share(ones) for name, (_, ones) in usable.items()}
    lowest = min((share or 0 for share in shares.values()), default=0)
    best = [entry for name, entry in usable.items() if (shares[name] or 0) == lowest]
    sites = []
    for result, ones in sorted(best, key=lambda entry: entry[0].case.claim != anchor.claim.id)[:_MOST_CASES]:
        case = result.case
        if case.id not in arms:
            arms[case.id] = Arms(session, prepare_job(session, case), result.trials)
        assertions = tuple(one.assertion for one in ones)
        sites.append(_Site(case, arms[case.id], assertions, shares[case.id], case.selected_on))
    return sites


def _baseline_share(ones: Sequence[AssertionResult]) -> float | None:
    passes = [g.passed for one in ones for g in one.grades if g.arm == "baseline" and g.passed is not None]
    return fmean(passes) if passes else None


def _announce(session: Session, claims: int, results: Sequence[CaseResult]) -> None:
    costs = [
        t.answer.usage.cost_usd for r in results for t in r.trials if t.arm == "skill" and t.answer.output
    ]
    least, most = claims * LOOKS[1], claims * (2 * LOOKS[-1] + REDUNDANT_TRIALS)
    known = [cost for cost in costs if cost is not None]
    price = "cost unknown"
    if known and len(known) == len(costs):
        low, high = (describe_dollars(fmean(known) * trials) for trials in (least, most))
        price = f"about {low} to {high}" if any(known) else "free"
    session.progress.say(
        f"Mutating {count_of(claims, 'claim')}: about {least} to {most} trials ({price}), "
        "and a judge call for each that needs one"
    )


async def _probe(session: Session, anchor: LocatedClaim, sites: list[_Site], *, again: bool = False) -> Probe:
    deleted = await _try(session, anchor, sites, "delete", "")
    if deleted.noticed:
        return Probe(status="guarded", mutants=(deleted,))
    if deleted.noticed is None or session.options.mutants == "delete":
        remedy = "A steadier case or assertion" if deleted.noticed is None else "--mutants all"
        advice = f"Without it, {deleted.evidence}. {remedy} would decide."
        return Probe(status="undecided", advice=advice, mutants=(deleted,))
    opposite = await reverse_words(anchor.claim.rule, session.briefing.system, session.writer)
    reversed_ = await _try(session, anchor, sites, "reverse", opposite)
    mutants = (deleted, reversed_)
    if reversed_.noticed is False:
        if not again and (better := await _strengthen(session, anchor, sites[0])):
            return await _probe(session, anchor, [better], again=True)
        advice = "Its assertions pass even with the rule reversed. Write one that only a kept rule can pass."
        return Probe(status="unchecked", advice=advice, mutants=mutants)
    if reversed_.noticed is None:
        advice = f"With it reversed, {reversed_.evidence}. A steadier case or assertion would decide."
        return Probe(status="undecided", advice=advice, mutants=mutants)
    return await _test_redundancy(session, anchor, sites, mutants)


async def _test_redundancy(
    session: Session, anchor: LocatedClaim, sites: list[_Site], mutants: tuple[Mutant, Mutant]
) -> Probe:
    deleted, reversed_ = mutants
    if deleted.passes == deleted.trials and all(site.baseline_share == 1 for site in sites):
        tally = await _sample(
            sites, f"delete:{anchor.claim.id}", REDUNDANT_TRIALS, mutate(session.skill, anchor)[0]
        )
        passes = tally.get(WHOLE_CLAIM, [])
        counts = {
            "passes": sum(passes),
            "trials": len(passes),
            "evidence": f"{sum(passes)} of {len(passes)} passed",
        }
        deleted = deleted.model_copy(update=counts)
        if deleted.passes == REDUNDANT_TRIALS:
            tokens = sum(estimate_tokens(place.words) for place in anchor.places)
            advice = advise_on_redundant(anchor.claim.rule, session.target.model, tokens)
            return Probe(status="redundant", advice=advice, mutants=(deleted, reversed_))
    advice = (
        "Reversing it is noticed, but deleting it is not: the rest of the skill may imply it. "
        "A case that only this rule can get right would decide."
    )
    return Probe(status="undecided", advice=advice, mutants=(deleted, reversed_))


async def _try(
    session: Session, anchor: LocatedClaim, sites: list[_Site], kind: Literal["delete", "reverse"], words: str
) -> Mutant:
    skill, diff = mutate(session.skill, anchor, words)
    arms = {"skill": None, f"{kind}:{anchor.claim.id}": skill}

    async def sample_both(trials: int) -> list[Tally]:
        return await map_ordered(lambda arm: _sample(sites, arm, trials, arms[arm]), list(arms))

    for trials in LOOKS:
        control, tally = await sample_both(trials)
        if (look := look_at(control, tally, trials)).final:
            break
    passes = tally.get(WHOLE_CLAIM, [])
    return Mutant(
        kind=kind,
        diff=diff,
        noticed=look.noticed,
        passes=sum(passes),
        trials=len(passes),
        evidence=look.evidence,
    )


async def _sample(sites: Sequence[_Site], arm: str, trials: int, skill: Skill | None) -> Tally:
    """Deal the trials round the cases, the same way in every arm."""
    tally: Tally = {}

    async def sample_at(index: int) -> None:
        site = sites[index]
        taken = await site.arms.take(arm, len(range(index, trials, len(sites))), site.spent, skill)
        for row in await site.arms.grade_each(
            [t for t in taken if t.answer.output is not None], site.assertions
        ):
            passes = [grade and grade.passed for grade in row]
            for assertion, passed in zip(site.assertions, passes, strict=True):
                if passed is not None:
                    tally.setdefault(assertion.fingerprint, []).append(bool(passed))
            if False in passes or None not in passes:
                tally.setdefault(WHOLE_CLAIM, []).append(all(passes))

    await map_ordered(sample_at, range(len(sites)))
    return tally


async def _strengthen(session: Session, anchor: LocatedClaim, site: _Site) -> _Site | None:
    """Add an assertion that the skill's reply passes and the reversed skill's fails, if one can be written."""
    claim, arms = anchor.claim, site.arms
    ours = (
        all(assertion.untouched for assertion in site.assertions)
        and site.case.selected_with == session.setting
    )
    if not (ours and session.may_write):
        return None
    pair = [arms.answered("skill")[0], arms.answered(f"reverse:{claim.id}")[0]]
    evidence = gather_evidence(session, site.case, arms, [claim])
    evidence = replace(evidence, claims=(claim,), baseline=pair[1].answer)
    written = await propose_by_writer(
        evidence, site.assertions, session.rules, session.briefing.system, session.writer
    )
    proposed = [one for one in distinct([*written, restate(claim)]) if one.claim == claim.id]
    kept, broken = await arms.grade_each(pair, proposed)
    for assertion, good, bad in zip(proposed, kept, broken, strict=True):
        if good and good.passed and bad and bad.passed is False:
            case = next(case for case in session.loaded.own_cases if case.id == site.case.id)
            store_assertions(session, case, arms, [*case.assertions, sign(assertion)], ())
            session.note(
                f"Added to case {case.id}, since reversing {claim.id} went unnoticed: {assertion.text}"
            )
            passes_anyway = [
                row[0] and row[0].passed
                for row in await arms.grade_each(arms.answered("baseline"), [assertion])
            ]
            share = fmean(map(bool, passes_anyway)) if passes_anyway else None
            return _Site(case, arms, (assertion,), share, (*site.spent, *(trial.id for trial in pair)))
    return None
