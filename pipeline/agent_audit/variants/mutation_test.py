"""Test the tests: delete or reverse a claim that holds, and see whether its assertions notice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from agent_audit.generate.assertions import gather_evidence
from agent_audit.generate.proposals import distinct, restate
from agent_audit.generate.selection import sign
from agent_audit.generate.writer import Writer
from agent_audit.grading.grades import grade_trials
from agent_audit.grading.judge import Judge
from agent_audit.records.call import CallError
from agent_audit.records.result import (
    BASELINE,
    SKILL,
    AssertionResult,
    CaseResult,
    LocatedClaim,
    Mutant,
    MutantKind,
)
from agent_audit.records.suite import CaseId, Claim
from agent_audit.results.claims import REDUNDANT_TRIALS, Tests
from agent_audit.store.suite_edits import AddAssertion
from agent_audit.trials.case_trials import Arm, CaseTrials
from agent_audit.variants.compare_arms import Site, compare_arms, sample_arms
from agent_audit.variants.mutants import lift_ban, mutate

_MOST_CASES = 3


def label_mutant(kind: MutantKind, claim_id: str) -> str:
    return f"{kind}:{claim_id}"


def choose_sites(
    located: LocatedClaim, tests: Tests, open_trials: Callable[[CaseResult], CaseTrials]
) -> list[Site]:
    """The cases where the baseline does worst. The skill's own trials play no part: they are the control."""
    usable: dict[CaseId, tuple[CaseResult, list[AssertionResult]]] = {}
    for result, one in tests:
        if result.case.rules.compared:
            usable.setdefault(result.case.id, (result, []))[1].append(one)
    shares = {name: _baseline_share(ones) for name, (_, ones) in usable.items()}
    best = [entry for name, entry in usable.items() if shares[name] == min(shares.values())]
    best.sort(key=lambda entry: entry[0].case.claim != located.claim.id)
    return [
        Site(result.case, open_trials(result), tuple(one.assertion for one in ones), result.case.selected_on)
        for result, ones in best[:_MOST_CASES]
    ]


def _baseline_share(ones: Sequence[AssertionResult]) -> float:
    passes = [g.passed for one in ones for g in one.grades if g.arm == BASELINE and g.passed is not None]
    return fmean(passes) if passes else 0.0


async def try_mutant(judge: Judge, sites: Sequence[Site], kind: MutantKind, arm: Arm, diff: str) -> Mutant:
    contrast = await compare_arms(judge, sites, Arm(SKILL, sites[0].trials.job.skill), arm)
    own, plain = contrast.variant, contrast.control
    evidence = (
        f"{own} passed, against {plain} unchanged"
        if own.whole and plain.whole
        else "its trials gave no result"
    )
    return Mutant(
        kind=kind,
        diff=diff,
        noticed=contrast.worse,
        passes=sum(own.whole),
        trials=len(own.whole),
        evidence=evidence,
    )


async def try_at_length(judge: Judge, sites: Sequence[Site], arm: Arm, deleted: Mutant) -> Mutant:
    """If no trial needed the rule, not even the baseline's, run enough to call it redundant."""
    if deleted.passes < deleted.trials:
        return deleted
    for site in sites:
        rows = await grade_trials(judge, site.trials.job, site.trials.answered(BASELINE), site.assertions)
        passes = [grade.passed for row in rows for grade in row if grade and grade.passed is not None]
        if not passes or not all(passes):
            return deleted
    (tally,) = await sample_arms(judge, sites, [arm], REDUNDANT_TRIALS)
    counts = {"passes": sum(tally.whole), "trials": len(tally.whole), "evidence": f"{tally} passed"}
    return deleted.model_copy(update=counts)


@dataclass(frozen=True)
class MutationTest:
    """With `may_add`, a generated case whose assertions miss the reversed rule is given one that does not."""

    writer: Writer
    judge: Judge
    reverses: bool
    may_add: bool

    async def run(
        self, located: LocatedClaim, sites: Sequence[Site]
    ) -> tuple[list[Mutant], AddAssertion | None]:
        mutants = await self._try_both(located, sites)
        if not (self.may_add and self.reverses and mutants[-1].noticed is False):
            return mutants, None
        try:
            edit = await self._strengthen(located.claim, sites[0])
        except CallError:
            edit = None
        if edit is None:
            return mutants, None
        better = replace(sites[0], assertions=(edit.assertion,), spent=(*sites[0].spent, *edit.selected_on))
        return await self._try_both(located, [better]), edit

    async def _try_both(self, located: LocatedClaim, sites: Sequence[Site]) -> list[Mutant]:
        claim = located.claim
        skill, diff = mutate(self.writer.skill, located)
        without = Arm(label_mutant("delete", claim.id), skill)
        deleted = await try_mutant(self.judge, sites, "delete", without, diff)
        if deleted.noticed is not False or not self.reverses:
            return [deleted]
        try:
            skill, diff = mutate(
                self.writer.skill, located, lift_ban(claim.rule) or await self.writer.reverse(claim)
            )
        except CallError as error:
            evidence = f"it could not be tried: {error}"
            return [
                deleted,
                Mutant(kind="reverse", diff="", noticed=None, passes=0, trials=0, evidence=evidence),
            ]
        opposite = await try_mutant(
            self.judge, sites, "reverse", Arm(label_mutant("reverse", claim.id), skill), diff
        )
        return [
            await try_at_length(self.judge, sites, without, deleted) if opposite.noticed else deleted,
            opposite,
        ]

    async def _strengthen(self, claim: Claim, site: Site) -> AddAssertion | None:
        """An assertion that the skill's reply passes and the reversed skill's fails, if one can be written."""
        if (
            not all(one.untouched for one in site.assertions)
            or site.case.selected_with != self.writer.setting
        ):
            return None
        pair = [site.trials.answered(label)[0] for label in (SKILL, label_mutant("reverse", claim.id))]
        evidence = replace(
            gather_evidence(self.writer, site.trials, ()), claims=(claim,), baseline=pair[1].answer
        )
        written = await self.writer.propose_more(evidence, site.assertions)
        proposed = [one for one in distinct([*written, restate(claim)]) if one.claim == claim.id]
        kept, broken = await grade_trials(self.judge, site.trials.job, pair, proposed)
        for assertion, good, bad in zip(proposed, kept, broken, strict=True):
            if good and good.passed and bad and bad.passed is False:
                return AddAssertion(site.case, sign(assertion), [trial.id for trial in pair])
        return None
