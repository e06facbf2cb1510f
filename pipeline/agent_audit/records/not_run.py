"""Tests that gave no verdict because they were never tried."""

from typing import Literal

from pydantic import Field

from agent_audit.records.record import Record

NOT_A_TRIGGER_TEST = (
    "it is about whether the skill gets loaded, and `run` hands the skill over directly. "
    "With an agent runner, `agent-audit triggers PATH` tests that."
)
MAIN_JOB = "the main job"
# The label of a review that may pass although its target lacks what the main job needs.
WITHOUT_MAIN_JOB = "without-main-job"


class NotRun(Record):
    """A file, some cases or an assertion that a run did not try. `what` names it."""

    kind: Literal["unreadable", "unsupported", "unwritten", "left_out", "deleted"]
    what: str
    reason: str
    unit: Literal["file", "case", "assertion"] = "case"
    count: int = 1
    blocks: bool = Field(default=True, description="It keeps the run from passing.")

    @property
    def cases(self) -> int:
        """How many cases it stands for that are not among the run's results."""
        return self.count if self.unit == "case" and self.kind not in ("unsupported", "deleted") else 0
