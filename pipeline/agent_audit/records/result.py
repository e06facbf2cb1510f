"""What the trials showed, per assertion, per case and per claim."""

from typing import Literal

from pydantic import Field

from agent_audit.records.advice import Step
from agent_audit.records.record import Record
from agent_audit.records.rubric import Scorecard
from agent_audit.records.suite import Assertion, Case, CaseId, Claim
from agent_audit.records.trial import FaultKind, Trial

# The labels of the skill as it is, and of no skill.
SKILL, BASELINE = "skill", "baseline"
MutantKind = Literal["delete", "reverse"]
Outcome = Literal["passed", "failed", "flaky", "errored", "pending", "untestable"]
Verdict = Literal["passed", "failed", "errored", "pending", "untestable"]
ClaimStatus = Literal["guarded", "redundant", "unchecked", "broken", "untested", "undecided"]


class Grade(Record):
    """One assertion on one trial. `passed` is None when nothing decided it, and `evidence` says why.

    `quote` is text that code found in the trial. A grade is not `counted` in statistics when its trial
    helped to select the assertion, or was a retry. `fault` says how the judge's call failed, if it did.
    A person's grade `replaces` the one that the judge or code gave.
    """

    trial_id: str
    arm: str
    passed: bool | None
    evidence: str
    by: Literal["code", "judge", "person"]
    quote: str | None = None
    counted: bool = True
    fault: FaultKind | None = None
    replaces: "Grade | None" = None


class Count(Record):
    passes: int = 0
    trials: int = 0

    def __str__(self) -> str:
        return f"{self.passes} of {self.trials}"

    @property
    def share(self) -> float:
        return self.passes / (self.trials or 1)


class Contrast(Record):
    """One assertion on two versions of the skill. A version with no trials was not run.

    The replies are whole trials as text, chosen to show the difference. Each quote is the passage of its reply
    that decided the grade. `error` says why trials gave no result.
    """

    outcome: Literal["worse", "no-worse", "undecided", "errored"]
    before: Count = Count()
    after: Count = Count()
    before_reply: str | None = None
    after_reply: str | None = None
    before_quote: str | None = None
    after_quote: str | None = None
    after_reason: str | None = Field(
        default=None, description="Why the judge failed the later reply, if it did."
    )
    error: str | None = None

    def __str__(self) -> str:
        if not self.before.trials:
            return f"passed {self.after} trials"
        return f"passed {self.before} trials before, and {self.after} now"


class AssertionResult(Record):
    """`key` names the assertion and its case's input across runs. `dropped` says why it left the suite.

    `against_earlier` compares it with the skill before its edits. An `outdated` failure is of a generated
    assertion whose rule was changed on purpose, and an `inherited` one is as it was before the commit under review.
    """

    key: str
    assertion: Assertion
    outcome: Outcome
    evidence: str = ""
    grades: tuple[Grade, ...] = ()
    provisional: bool = False
    dropped: str | None = None
    regressed: bool = False
    fixed: bool = False
    stale: bool = False
    accepted: bool = False
    passes_without_skill: bool = False
    outdated: bool = False
    inherited: bool = False
    lapsed: bool = Field(default=False, description="A person decided it before, but on another reply.")
    against_earlier: Contrast | None = None

    @property
    def excused(self) -> bool:
        """True when its failure does not fail the run."""
        return self.accepted or self.outdated or self.inherited

    @property
    def failed_earlier_too(self) -> bool:
        """True when the earlier version failed at least half its trials, and was not shown to do better."""
        found = self.against_earlier
        return found is not None and found.outcome in ("no-worse", "undecided") and found.before.share <= 0.5

    @property
    def reviewed(self) -> bool:
        """True when a person decided it on one of the skill's replies."""
        return any(grade.by == "person" and grade.arm == SKILL for grade in self.grades)

    @property
    def overturned(self) -> bool:
        """True when a person reversed a grade. A result that rests on this shows no change in the skill."""
        return any(grade.replaces and grade.replaces.passed != grade.passed for grade in self.grades)


class CaseResult(Record):
    """`trials` holds every arm's trials, the skill's first. `reason` explains a verdict that is no result."""

    case: Case
    verdict: Verdict
    reason: str | None = None
    assertions: tuple[AssertionResult, ...] = ()
    trials: tuple[Trial, ...] = ()
    scorecards: tuple[Scorecard, ...] = ()

    @property
    def shown_trial(self) -> Trial | None:
        """The skill-arm trial that stands for the case: the first with a reply."""
        own = [trial for trial in self.trials if trial.arm == "skill"]
        return next((trial for trial in own if trial.answer.output is not None), own[0] if own else None)

    def find_trial_behind(self, one: AssertionResult) -> Trial | None:
        """The reply that an outcome rests on: the one that a person decided, else the first to fail, else the first."""
        ranks = {grade.trial_id: (grade.by != "person", grade.passed is not False) for grade in one.grades}
        replies = (trial for trial in self.trials if trial.arm == SKILL and trial.answer.output is not None)
        return min(replies, key=lambda trial: ranks.get(trial.id, (True, True)), default=None)


class Place(Record):
    """Where a claim is stated today. `start` and `end` are offsets into the file's text."""

    file: str
    line: int
    end_line: int
    start: int
    end: int
    words: str


class LocatedClaim(Record):
    """A claim, located. A stale one's words are gone, and `places` holds what replaced them, if anything."""

    claim: Claim
    places: tuple[Place, ...] = ()
    stale: bool = False


class Mutant(Record):
    """One altered skill. `noticed` is None when the trials could not tell.

    `shared_with` names the claims that were altered in the same trials. `error` says why none gave a result.
    """

    kind: MutantKind
    diff: str
    noticed: bool | None
    passes: int
    trials: int
    evidence: str
    shared_with: tuple[str, ...] = ()
    error: str | None = None


class ClaimResult(Record):
    """`holds` is None when no assertion decided the claim. `tokens` is what its words cost on every use.

    `against` holds the statements that contradict it.
    """

    id: str
    quote: str
    file: str | None
    line: int | None
    end_line: int | None = None
    status: ClaimStatus
    holds: bool | None = None
    flaky: bool = False
    left_out: bool = Field(default=False, description="It has a case that --case left out of this run.")
    out_of_reach: bool = Field(default=False, description="The target has no room for its file.")
    stale: bool = False
    current_words: str | None = None
    cases: tuple[CaseId, ...] = ()
    steps: tuple[Step, ...] = ()
    advice: str | None = Field(default=None, description="The steps as one text.")
    tokens: int = 0
    mutants: tuple[Mutant, ...] = ()
    against: tuple[Place, ...] = ()
