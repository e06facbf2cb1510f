"""Grade a case's trials, retrying a failure until it is confirmed or shown to be flaky."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from agent_audit.concurrency import map_ordered
from agent_audit.grading.grades import grade_trials
from agent_audit.grading.judge import Judge
from agent_audit.grading.obstacles import (
    find_unserved_tool,
    gives,
    is_provided_for,
    suggest_agent,
    why_untestable,
)
from agent_audit.grading.outcomes import count_unconfirmed, decide
from agent_audit.records.call import Job, Profile
from agent_audit.records.progress import Progress
from agent_audit.records.result import BASELINE, SKILL, AssertionResult, Grade, Outcome
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case
from agent_audit.records.trial import Trial
from agent_audit.results.regressions import History
from agent_audit.skill.needs import infer_needs
from agent_audit.trials.case_trials import Arm, CaseTrials

# Retries that may end in an error before a failure is given up as unconfirmed.
_SPARE_RETRIES = 2


@dataclass(frozen=True)
class Grader:
    """What a skill's trials are graded against. `stale` names the claims whose words have changed.

    `unseen` gives the file of each claim that the target is never shown.
    """

    judge: Judge
    skill: Skill
    target: Profile
    history: History
    stale: Collection[str]
    progress: Progress
    unseen: Mapping[str, str] = field(default_factory=dict)

    async def grade(
        self, case: Case, trials: CaseTrials, arms: Sequence[Arm], repeats: int
    ) -> list[AssertionResult]:
        """The outcomes are those of the first arm."""
        assertions = case.real_assertions
        grades: list[list[Grade]] = [[] for _ in assertions]
        open_ones = [
            i for i, one in enumerate(assertions) if not (one.human_review or self._why_untestable(case, one))
        ]
        counted = await _choose_counted(case, trials, arms, repeats)

        async def grade(some: Sequence[Trial], indexes: Sequence[int]) -> None:
            answered = [trial for trial in some if trial.answer.output is not None]
            rows = await grade_trials(
                self.judge, trials.job, answered, [assertions[i] for i in indexes], counted
            )
            for row in rows:
                for index, one in zip(indexes, row, strict=True):
                    if one is not None and (one.arm == SKILL or not assertions[index].skill_arm_only):
                        grades[index].append(one)

        # With fresh baseline trials at hand, the one that chose the assertions is not worth a judge's call.
        spent = {trial.id for trial in trials.of(BASELINE) if repeats > 1 and trial.id in case.selected_on}
        await grade([one for arm in arms for one in trials.of(arm.label) if one.id not in spent], open_ones)
        usual, keys = case.rules.confirmations, [case.key_of(one) for one in assertions]
        doubted = [index for index in open_ones if self._may_fail(case, assertions[index])]
        needed = {index: self.history.count_confirmations(keys[index], usual) for index in doubted}
        retries = max(needed.values(), default=0) + _SPARE_RETRIES
        while lacking := {
            i: n for i in doubted if (n := count_unconfirmed(grades[i], case.selected_on, needed[i]))
        }:
            # One pass ends the retries, so they run one by one. With --model host, that would take a round each.
            count = min(max(lacking.values()) if self.target.in_rounds else 1, retries)
            if not count:
                break
            self.progress.show(f"Confirming a failure in case {case.id}")
            retries -= count
            await grade(await trials.add(arms[0], count), list(lacking))
        return [self._settle(trials.job, case, *one) for one in zip(assertions, keys, grades, strict=True)]

    def list_decidable(self, case: Case) -> list[Assertion]:
        """The assertions that this target and judge can fail."""
        ones = (
            one for one in case.real_assertions if not (one.human_review or self._why_untestable(case, one))
        )
        return [one for one in ones if self._may_fail(case, one)]

    def _why_untestable(self, case: Case, assertion: Assertion) -> str | None:
        if file := self.unseen.get(case.claim_of(assertion) or ""):
            return (
                f"not testable here: its rule is in {file}, which the chat runner had no room for. "
                "Shorten the file, or use an agent runner, which can open it."
            )
        return why_untestable(assertion, self.target)

    def _may_fail(self, case: Case, assertion: Assertion) -> bool:
        """Where the judge's word is not enough, an earlier pass and an edit of the rule make up for it."""
        return self.judge.can_accuse(assertion) or (
            self.history.passed_before(case.key_of(assertion)) and case.claim_of(assertion) in self.stale
        )

    def _settle(
        self, job: Job, case: Case, assertion: Assertion, key: str, grades: Sequence[Grade]
    ) -> AssertionResult:
        outcome, evidence = self._decide(job, case, assertion, key, grades)
        before = self.history.last.results.get(key)
        own = [grade for grade in grades if grade.arm == SKILL and grade.passed is not None]
        only_selection = bool(own) and all(grade.trial_id in case.selected_on for grade in own)
        plain = [grade.passed for grade in grades if grade.arm == BASELINE and grade.passed is not None]
        return AssertionResult(
            key=key,
            assertion=assertion,
            outcome=outcome,
            evidence=evidence,
            grades=tuple(grades),
            provisional=only_selection and assertion.untouched and (before is None or before.provisional),
            passes_without_skill=outcome == "passed" and bool(plain) and all(plain),
        )

    def _decide(
        self, job: Job, case: Case, assertion: Assertion, key: str, grades: Sequence[Grade]
    ) -> tuple[Outcome, str]:
        if reason := self._why_untestable(case, assertion):
            return "untestable", reason
        if assertion.human_review:
            return "pending", "waits for a person"
        outcome, evidence = decide(grades, case.selected_on, case.rules.confirmations)
        answered = [grade for grade in grades if grade.arm == SKILL and grade.fault is None]
        if outcome in ("failed", "errored") and answered and not self._may_fail(case, assertion):
            if any(grade.passed is False for grade in answered):
                return "pending", "the small judge doubts it, and its word alone is not enough"
            return "pending", "the small judge could not back its verdict with a quote"
        unserved = self.target.program and find_unserved_tool(assertion, job.stand_ins)
        if outcome == "failed" and unserved:
            return "errored", f'{unserved} has no stand-in. Add one under "mcp" in the suite.'
        if outcome == "flaky" and not case.rules.may_be_flaky:
            return "failed", evidence
        is_open = outcome == "failed" and not is_provided_for(case) and not self.history.passed_before(key)
        if is_open and (unmet := self._list_unmet_needs(job)):
            remedy = "" if "tools" in self.target.abilities else f" {suggest_agent(self.target)}"
            return (
                "untestable",
                f"not testable here: the skill needs {unmet}, which the target lacks.{remedy}",
            )
        return outcome, evidence

    def _list_unmet_needs(self, job: Job) -> str:
        needs = infer_needs(self.skill).items()
        return "; ".join(
            f"{need} ({why})" for need, why in needs if not gives(need, self.target, job.stand_ins)
        )


async def _choose_counted(case: Case, trials: CaseTrials, arms: Sequence[Arm], repeats: int) -> set[str]:
    """The trials that count in statistics. With several an arm, those that selected assertions are made up for."""
    if repeats == 1:
        return {trial.id for arm in arms for trial in trials.of(arm.label)[:1]}.difference(case.selected_on)
    taken = await map_ordered(lambda arm: trials.take(arm, repeats, case.selected_on), arms)
    return {trial.id for some in taken for trial in some}
