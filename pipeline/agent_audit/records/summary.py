"""`summary.json`: the verdict of one run."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal

from pydantic import Field

from agent_audit.records.advice import Step
from agent_audit.records.change import Change
from agent_audit.records.comparison import TargetResult
from agent_audit.records.edit import EditResult
from agent_audit.records.not_run import NotRun
from agent_audit.records.record import Record
from agent_audit.records.result import ClaimResult
from agent_audit.records.rubric import RubricSummary
from agent_audit.records.status import Status
from agent_audit.records.suite import CaseId
from agent_audit.records.trial import Usage
from agent_audit.text.phrases import shorten

Mode = Literal["flash", "comprehensive"]
_MOST_FAULTS = 10


class CaseCounts(Record):
    total: int = 0
    passed: int = 0
    failed: int = 0
    errored: int = 0
    pending: int = 0
    untestable: int = 0


class AssertionCounts(Record):
    total: int = 0
    passed: int = 0
    failed: int = 0
    flaky: int = 0
    errored: int = 0
    pending: int = 0
    untestable: int = 0
    provisional: int = 0
    pass_without_skill: int = 0


class Lift(Record):
    """Skill against baseline, paired by case. `interval` bounds the share of untied cases that it wins."""

    verdict: Literal["helps", "hurts", "undecided"] = "undecided"
    wins: int = 0
    losses: int = 0
    ties: int = 0
    left_out: int = 0
    p_value: float | None = None
    interval: tuple[float, float] | None = None
    more_cases: int | None = None
    extra_tokens: float | None = None
    extra_ms: float | None = None


class Reliability(Record):
    """pass^k: the chance that k trials of a case all pass, averaged over `cases`."""

    k: int
    rate: float
    cases: int


class Coverage(Record):
    """`unreached_edits` lists, as `file:line`, the changed lines that no tested claim covers."""

    claims_found: int = 0
    claims_tested: int = 0
    unreached_edits: tuple[str, ...] = ()
    unread_statements: int = Field(default=0, description="Those that no writer has read for claims.")
    unread_files: tuple[str, ...] = ()
    cover_command: str | None = Field(default=None, description="It tests the rest, if any is left.")
    cover_calls: int = 0
    cover_usd: float | None = None


class Rate(Record):
    """A share with its denominator and 95% Wilson interval. With no data, `value` is None."""

    hits: int
    total: int
    value: float | None
    interval: tuple[float, float] | None


class TriggerQuery(Record):
    """`triggered` is None when the trial failed. `taken_by` names the skills that were loaded."""

    query: str
    should_trigger: bool
    triggered: bool | None = None
    taken_by: tuple[str, ...] = ()
    error: str | None = None


class Triggers(Record):
    precision: Rate
    recall: Rate
    errored: int
    queries: tuple[TriggerQuery, ...]


class Action(Record):
    """Something the author should look at. Actions are listed worst first."""

    kind: Literal[
        "regression",
        "failure",
        "error",
        "claim",
        "untestable",
        "review",
        "flaky",
        "accepted",
        "inherited",
        "outdated",
        "fixed",
    ]
    title: str
    status: Status = "undecided"
    reason: str = Field(default="", description="Why it has that status.")
    claim: str | None = None
    file: str | None = None
    line: int | None = None
    cases: tuple[CaseId, ...] = ()
    details: tuple[str, ...] = ()
    evidence: tuple[str, ...] = Field(default=(), description="Those of the details that say what was wrong.")
    steps: tuple[Step, ...] = ()
    advice: str | None = Field(default=None, description="The steps as one text.")


class Summary(Record):
    """`labels` qualify the verdict: mock, host, small-model, provisional, incomplete, not-comparable, ungraded
    and without-main-job.
    """

    format: Literal[1] = 1
    skill: str
    path: str
    run_dir: str
    mode: Mode
    verdict: Literal["passed", "failed", "incomplete"] = "incomplete"
    exit_code: int = 3
    headline: str = ""
    stopped: str | None = Field(default=None, description="Why part of the audit could not be carried out.")
    labels: tuple[str, ...] = ()
    model: str
    runner: str
    writer: str
    judge: str
    cost_usd: float | None = None
    usage: Usage = Usage()
    calls: dict[str, int] = {}
    duration_s: float = 0
    cases: CaseCounts = CaseCounts()
    assertions: AssertionCounts = AssertionCounts()
    not_run: tuple[NotRun, ...] = ()
    regressions: tuple[CaseId, ...] = ()
    flaky: tuple[CaseId, ...] = ()
    fixed: tuple[CaseId, ...] = ()
    lift: Lift = Lift()
    reliability: Reliability | None = None
    coverage: Coverage = Coverage()
    claims: tuple[ClaimResult, ...] = ()
    changes: tuple[Change, ...] = Field(default=(), description="The edits in groups, worst first.")
    edits: tuple[EditResult, ...] = ()
    edits_since: str | None = Field(default=None, description="The version that `edits` are measured from.")
    triggers: Triggers | None = None
    rubric: RubricSummary | None = None
    targets: tuple[TargetResult, ...] = ()
    choice: str | None = Field(default=None, description="The target to use, if the evidence picks one.")
    choice_reason: str | None = None
    conditions: str | None = Field(default=None, description="What a comparison's result is limited to.")
    actions: tuple[Action, ...] = ()
    questions: tuple[str, ...] = ()
    rewritten: tuple[str, ...] = Field(default=(), description="What was rewritten in the suite.")
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def repeats(self) -> int:
        return self.reliability.k if self.reliability else 1

    @property
    def accepted_cases(self) -> int:
        """How many of the failed cases do not fail the run."""
        if not any(one.status == "accepted" for one in self.actions):
            return 0
        failing = {case for one in self.actions if one.status == "failed" for case in one.cases}
        return max(self.cases.failed - len(failing), 0)

    def __repr__(self) -> str:
        """Short enough for pytest to print whole when an assertion on it fails."""
        worst = next(self._list_faults(), None)
        return f"<Summary {shorten(self._outline(), 110)}{f'. {shorten(worst, 115)}' if worst else ''}>"

    def __str__(self) -> str:
        faults = [f"- {shorten(line, 600)}" for line in islice(self._list_faults(), _MOST_FAULTS)]
        return "\n".join([self._outline(), *faults, f"See report.html in {self.run_dir}"])

    def _outline(self) -> str:
        return f"{self.skill} {self.verdict}: {self.headline}"

    def _list_faults(self) -> Iterator[str]:
        """What keeps the run from passing, worst first."""
        yield from (
            f"{one.file}:{one.line} {one.title.rstrip('.')}: {one.reason}"
            for one in self.changes
            if one.blocking
        )
        for action in self.actions:
            if action.status in ("failed", "errored"):
                yield f"{action.title} {action.status}: {next(iter(action.evidence), action.reason)}"
        yield from filter(None, [self.stopped])
        yield from (f"{one.what} was not run: {one.reason}" for one in self.not_run if one.blocks)
