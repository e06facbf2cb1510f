"""A rubric, and the scores that a judge gave by it."""

from pydantic import Field

from agent_audit.records.record import Record, digest
from agent_audit.records.trial import Fault

LOWEST_SCORE, HIGHEST_SCORE = 1, 5


class Criterion(Record):
    """`rubric` is the judge's text, with one anchor line per score. It may hold `{{agent_…}}` placeholders."""

    key: str
    name: str
    description: str = ""
    rubric: str


class Rubric(Record):
    criteria: tuple[Criterion, ...] = Field(min_length=1)
    pass_threshold: float = Field(default=3.5, ge=LOWEST_SCORE, le=HIGHEST_SCORE)
    judge_runs: int = Field(default=1, ge=1)

    @property
    def digest(self) -> str:
        """Scores are comparable only under the same digest. More judge runs measure the same thing."""
        return digest(self.criteria, self.pass_threshold)[:12]


class CriterionScore(Record):
    """`scores` has one entry per judge run. `spread` is highest minus lowest, and None after a single run."""

    key: str
    name: str
    scores: tuple[int, ...]
    mean: float
    spread: int | None
    reason: str


class Scorecard(Record):
    """One trial, scored. With a `fault` there are no scores, and `mean` and `passed` are None."""

    trial_id: str
    rubric: str = Field(description="The rubric's digest.")
    pass_threshold: float
    judge_runs: int
    criteria: tuple[CriterionScore, ...] = ()
    mean: float | None = None
    passed: bool | None = None
    evidence: str
    fault: Fault | None = None
    notes: tuple[str, ...] = ()


class RubricSummary(Record):
    """Means over the `scored` trials. `criteria` is keyed by name."""

    rubric: str = Field(description="The rubric's digest.")
    pass_threshold: float
    judge_runs: int
    criteria: dict[str, float] = {}
    mean: float | None = None
    spread: tuple[float, float] | None = Field(default=None, description="The lowest and highest trial mean.")
    judge_spread: int | None = Field(
        default=None, description="The widest gap between two judge runs on one criterion of one trial."
    )
    scored: int = 0
    errored: int = 0
