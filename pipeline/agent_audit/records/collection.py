"""`collection.json`: many audits as one result."""

from datetime import date
from typing import Literal

from pydantic import Field

from agent_audit.records.record import Record
from agent_audit.records.rubric import RubricSummary
from agent_audit.records.summary import CaseCounts

Verdict = Literal["passed", "failed", "incomplete"]


class Settings(Record):
    """`rubric` is its digest. It and `judge_runs` are None when nothing was scored."""

    model: str
    runner: str
    judge: str
    mode: str
    rubric: str | None = None
    judge_runs: int | None = None

    def list_differences(self, other: "Settings") -> list[str]:
        """The settings that both know, and that differ."""
        return [
            name for name, own in self if None not in (own, theirs := getattr(other, name)) and own != theirs
        ]


class Earlier(Record):
    """An agent's result in the baseline, or else in the last collection that decided it."""

    source: str
    verdict: Verdict
    mean: float | None = None


class Member(Record):
    """One skill or agent. `report` is relative to the collection's folder, and other paths to the root."""

    path: str
    skill: str
    verdict: Verdict
    headline: str
    cases: CaseCounts
    regressions: int = 0
    rubric: RubricSummary | None = None
    cost_usd: float | None = None
    calls: dict[str, int] = {}
    labels: tuple[str, ...] = ()
    run_dir: str
    report: str | None = None
    finding: str | None = Field(default=None, description="The worst thing found, with the judge's reason.")
    earlier: Earlier | None = None

    @property
    def mean(self) -> float | None:
        return self.rubric.mean if self.rubric else None

    @property
    def change(self) -> Literal["newly failing", "fixed"] | None:
        shift = (self.earlier.verdict if self.earlier else None, self.verdict)
        return (
            "newly failing"
            if shift == ("passed", "failed")
            else "fixed"
            if shift == ("failed", "passed")
            else None
        )

    @property
    def gain(self) -> float | None:
        before = self.earlier.mean if self.earlier else None
        return None if before is None or self.mean is None else self.mean - before


class Totals(Record):
    """`mean` and `criteria` count each of the `scored` agents once, however many trials it had."""

    passed: int = 0
    failed: int = 0
    incomplete: int = 0
    unreadable: int = 0
    cases: CaseCounts = CaseCounts()
    scored: int = 0
    mean: float | None = None
    criteria: dict[str, float] = {}
    cost_usd: float | None = 0.0
    calls: dict[str, int] = {}


class Point(Record):
    """An earlier collection, counting only the agents that this one also has."""

    number: int
    saved_on: date | None = None
    totals: Totals


class Shards(Record):
    """The collection holds only these shards of `count`."""

    held: tuple[int, ...]
    count: int


class Collection(Record):
    """`members` are worst first. `settings` is None when there are none."""

    format: Literal[1] = 1
    number: int
    saved_on: date | None = None
    origins: tuple[str, ...] = Field(default=(), description="A random id for each `run` command behind it.")
    verdict: Verdict
    exit_code: int
    settings: Settings | None = None
    shards: Shards | None = None
    missing_shards: tuple[int, ...] = Field(default=(), description="Shards that a merge was not given.")
    labels: tuple[str, ...] = ()
    totals: Totals
    members: tuple[Member, ...] = ()
    unreadable: tuple[str, ...] = ()
    trend: tuple[Point, ...] = Field(default=(), description="Comparable earlier collections, oldest first.")
    notes: tuple[str, ...] = ()
    folder: str = Field(default="", exclude=True, description="Where it is on this machine. Never saved.")
