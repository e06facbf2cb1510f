"""How several targets did on the same cases, and which one to use."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import Field

from agent_audit.records.call import Profile
from agent_audit.records.record import Record
from agent_audit.records.result import CaseResult
from agent_audit.records.trial import Answer

Gate = Literal[
    "critical_failure",
    "budget_exceeded",
    "provider_error",
    "cost_bound_violation",
    "untested",
    "passes_nothing",
]
Ending = Literal["completed", "errored", "refused", "over_bound"]


class TargetResult(Record):
    """One target's skill-arm trials. `completed`, `errored`, `refused` and `over_bound` add up to `trials`."""

    target_id: str
    model: str
    runner: str
    program: str | None = Field(default=None, description="The agent program and its version.")
    mock: bool = False
    eligible: bool
    gate_failures: tuple[Gate, ...] = ()
    pass_rate: float | None = Field(description="The mean over `cases` of the share of trials that passed.")
    interval: tuple[float, float] | None = Field(description="95% Wilson. It counts cases, not repeats.")
    cases: int = Field(description="The cases that have a result which counts.")
    cases_total: int
    stability: float | None = Field(description="The mean share of a case's repeats on its majority side.")
    critical_failures: int = Field(description="The critical cases that failed.")
    failed_cases: tuple[str, ...] = ()
    trials: int
    completed: int
    errored: int
    refused: int
    over_bound: int
    too_slow: int = Field(description="The completed trials that took longer than the task allows.")
    first_error: str | None = None
    latency_p50_ms: int | None
    latency_p95_ms: int | None
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    trial_cost_usd: float | None = Field(description="The mean over cases of a completed trial's cost.")
    budget_usd: float | None = None


class Cell(Record):
    """`anchor` is the place on the target's own page."""

    status: str
    why: str | None = None
    anchor: str


class Row(Record):
    """A case or a claim, with a cell for each target that has it."""

    name: str
    words: str
    cells: dict[str, Cell] = {}


class Comparison(Record):
    """`targets` are best first. With no `choice`, `reason` says what would decide it."""

    targets: tuple[TargetResult, ...]
    choice: str | None
    reason: str
    conditions: str
    next_step: str | None = None
    cases: tuple[Row, ...] = ()
    claims: tuple[Row, ...] = ()


class SavedComparison(Record):
    """`comparison.json`. `runs` holds each target's run folder, relative to this file's."""

    format: Literal[1] = 1
    title: str
    started_at: datetime
    runs: dict[str, str]
    budget_usd: float | None = None
    max_latency_ms: int | None = None
    result: Comparison | None = None


@dataclass(frozen=True)
class Entry:
    """One target's results, as they go into a comparison."""

    target_id: str
    profile: Profile
    cases: Sequence[CaseResult]
    budget_usd: float | None


def ending_of(answer: Answer) -> Ending:
    if answer.fault is None:
        return "completed"
    if answer.fault.kind == "over_bound":
        return "over_bound"
    return "refused" if answer.fault.kind == "budget" else "errored"
