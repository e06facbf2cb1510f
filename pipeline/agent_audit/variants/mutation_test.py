"""Test the tests: delete or reverse a claim that holds, and see whether its assertions notice."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_audit.generate.assertions import gather_evidence
from agent_audit.generate.claims import with_its_list
from agent_audit.generate.proposals import distinct, restate
from agent_audit.generate.selection import sign
from agent_audit.generate.writer import Writer
from agent_audit.grading.grades import grade_trials
from agent_audit.grading.judge import Judge
from agent_audit.records.call import CallError
from agent_audit.records.result import BASELINE, SKILL, LocatedClaim, Mutant, MutantKind
from agent_audit.records.suite import Claim
from agent_audit.results.claims import REDUNDANT_TRIALS
from agent_audit.store.suite_edits import AddAssertion
from agent_audit.text.phrases import count_of
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.batches import HoldingClaim
from agent_audit.variants.compare import MUTANT, compare
from agent_audit.variants.compare_arms import Site, sample_arms
from agent_audit.variants.mutants import lift_ban, mutate, mutate_all


def label_mutant(kind: MutantKind, *claim_ids: str) -> str:
    return f"{kind}:{'+'.join(sorted(claim_ids))}"


@dataclass(frozen=True)
class Mutation:
    """One claim altered: `alone`, and in `arm` together with the claims that it is `shared_with`."""

    kind: MutantKind
    diff: str
    arm: Arm
    alone: Arm
    shared_with: tuple[str, ...] = ()

    @classmethod
    def recall(cls, claim_id: str, saved: Mutant) -> "Mutation":
        """Its arms can only find the saved trials."""
        arm, alone = (
            Arm(label_mutant(saved.kind, claim_id, *more), None) for more in (saved.shared_with, ())
        )
        return cls(saved.kind, saved.diff, arm, alone, saved.shared_with)


async def try_mutant(judge: Judge, sites: Sequence[Site], mutation: Mutation) -> Mutant:
    """If a shared mutant is noticed, another claim's loss may be the cause. So it must also fail once alone."""
    mutant = await _compare(judge, sites, mutation)
    if mutant.noticed and mutation.shared_with:
        alone = [replace(site, beside=()) for site in sites]
        (tally,) = await sample_arms(judge, alone, [mutation.alone], 1)
        if tally.whole != [False]:
            return await _compare(judge, alone, replace(mutation, arm=mutation.alone, shared_with=()))
    return mutant


async def _compare(judge: Judge, sites: Sequence[Site], mutation: Mutation) -> Mutant:
    contrast = await compare(judge, sites, Arm(SKILL, sites[0].trials.job.skill), mutation.arm, MUTANT)
    own, plain, error = contrast.variant, contrast.control, None
    evidence = f"{own} passed, against {plain} unchanged{_name_company(mutation)}"
    if contrast.outcome == "errored":
        error = contrast.each[0][1].error or "no trial could be graded"
        evidence = f"its trials gave no result ({error})"
    return Mutant(
        kind=mutation.kind,
        diff=mutation.diff,
        noticed={"worse": True, "no-worse": False}.get(contrast.outcome),
        passes=sum(own.whole),
        trials=len(own.whole),
        evidence=evidence,
        shared_with=mutation.shared_with,
        error=error,
    )


def _name_company(mutation: Mutation) -> str:
    others = len(mutation.shared_with)
    return f" (trials shared with {count_of(others, 'other rule')})" if others else ""


async def try_at_length(judge: Judge, sites: Sequence[Site], deletion: Mutation, deleted: Mutant) -> Mutant:
    """If no trial needed the rule, not even the baseline's, run enough to call it redundant."""
    if deleted.passes < deleted.trials:
        return deleted
    for site in sites:
        rows = await grade_trials(judge, site.trials.job, site.trials.answered(BASELINE), site.assertions)
        passes = [grade.passed for row in rows for grade in row if grade and grade.passed is not None]
        if not passes or not all(passes):
            return deleted
    if not deleted.shared_with:
        deletion = replace(deletion, arm=deletion.alone, shared_with=())
    (tally,) = await sample_arms(judge, sites, [deletion.arm], REDUNDANT_TRIALS)
    evidence = f"{tally} passed{_name_company(deletion)}"
    return deleted.model_copy(
        update={"passes": sum(tally.whole), "trials": len(tally.whole), "evidence": evidence}
    )


@dataclass(frozen=True)
class MutationTest:
    """With `may_add`, a generated case whose assertions miss the reversed rule is given one that does not."""

    writer: Writer
    judge: Judge
    reverses: bool
    may_add: bool

    async def run(self, batch: Sequence[HoldingClaim]) -> tuple[dict[str, list[Mutant]], list[AddAssertion]]:
        """Each claim's mutants. The claims are taken in turn, so that each finds the trials of the last."""
        deletions = self._mutate("delete", [(one.located, "") for one in batch])
        mutants = {one.id: [await try_mutant(self.judge, one.sites, deletions[one.id])] for one in batch}
        opposites: list[tuple[LocatedClaim, str]] = []
        for one in (one for one in batch if self.reverses and mutants[one.id][0].noticed is False):
            claim = one.located.claim
            try:
                opposites.append((one.located, lift_ban(claim.rule) or await self.writer.reverse(claim)))
            except CallError as error:
                evidence = f"it could not be tried: {error}"
                mutants[one.id].append(
                    Mutant(
                        kind="reverse",
                        diff="",
                        noticed=None,
                        passes=0,
                        trials=0,
                        evidence=evidence,
                        error=str(error),
                    )
                )
        reversals, edits = self._mutate("reverse", opposites), []
        for one in (one for one in batch if one.id in reversals):
            pair = deletions[one.id], reversals[one.id]
            mutants[one.id] = await self._try_reversed(one.sites, *pair, mutants[one.id][0])
            unnoticed, site = self.may_add and mutants[one.id][-1].noticed is False, one.sites[0]
            if unnoticed and (edit := await self._strengthen(one.located.claim, site, pair[1].arm)):
                better = [replace(site, assertions=(edit.assertion,), spent=(*site.spent, *edit.selected_on))]
                deleted = await try_mutant(self.judge, better, pair[0])
                mutants[one.id] = await self._try_reversed(better, *pair, deleted)
                edits.append(edit)
        return mutants, edits

    def _mutate(self, kind: MutantKind, changes: Sequence[tuple[LocatedClaim, str]]) -> dict[str, Mutation]:
        names = [located.claim.id for located, _ in changes]
        arm, mutations = Arm(label_mutant(kind, *names), mutate_all(self.writer.skill, changes)[0]), {}
        for name, (located, replacement) in zip(names, changes, strict=True):
            skill, diff = mutate(self.writer.skill, located, replacement)
            others = tuple(other for other in names if other != name)
            mutations[name] = Mutation(kind, diff, arm, Arm(label_mutant(kind, name), skill), others)
        return mutations

    async def _try_reversed(
        self, sites: Sequence[Site], deletion: Mutation, reversal: Mutation, deleted: Mutant
    ) -> list[Mutant]:
        if deleted.noticed is not False:
            return [deleted]
        opposite = await try_mutant(self.judge, sites, reversal)
        return [
            await try_at_length(self.judge, sites, deletion, deleted) if opposite.noticed else deleted,
            opposite,
        ]

    async def _strengthen(self, claim: Claim, site: Site, reversal: Arm) -> AddAssertion | None:
        """An assertion that the skill's reply passes and the reversed skill's fails, if one can be written."""
        if (
            not all(one.untouched for one in site.assertions)
            or site.case.selected_with != self.writer.setting
        ):
            return None
        pair = [trial for label in (SKILL, reversal.label) for trial in site.trials.answered(label)[:1]]
        if len(pair) < 2:
            return None
        claim = with_its_list(self.writer.skill, claim)
        evidence = replace(
            gather_evidence(self.writer, site.trials, ()), claims=(claim,), baseline=pair[1].answer
        )
        try:
            written = await self.writer.propose_more(evidence, site.assertions)
        except CallError:
            return None
        proposed = [one for one in distinct([*written, restate(claim)]) if one.claim == claim.id]
        kept, broken = await grade_trials(self.judge, site.trials.job, pair, proposed)
        for assertion, good, bad in zip(proposed, kept, broken, strict=True):
            if good and good.passed and bad and bad.passed is False:
                proved = assertion.model_copy(update={"exercised": True})
                return AddAssertion(site.case, sign(proved), [trial.id for trial in pair])
        return None
