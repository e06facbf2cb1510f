"""What changed between two audits of a skill."""

from typing import Literal

from pydantic import ConfigDict, Field

from agent_audit.records.change import Change
from agent_audit.records.edit import EditResult
from agent_audit.records.record import Record
from agent_audit.records.result import Outcome
from agent_audit.records.suite import CaseId

ChangeKind = Literal["regressed", "failed", "errored", "accepted", "flaky", "stale", "fixed"]


class EditWithLines(EditResult):
    """An edit with its whole lines. Here `cases` also holds those that reach its claims."""

    model_config = ConfigDict(title="Edit")

    removed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()


class AssertionChange(Record):
    """`before` is None when the earlier side has no such assertion."""

    text: str
    claim: str | None
    before: Outcome | None
    after: Outcome
    evidence: str


class CaseChange(Record):
    """`failed` is a failure with no earlier pass or failure to compare it with."""

    case: CaseId
    kind: ChangeKind
    prompt: str
    stale: bool = False
    reason: str | None = None
    assertions: tuple[AssertionChange, ...] = ()
    before: str | None = Field(default=None, description="The earlier reply, if it was saved.")
    after: str | None = None
    edits: tuple[int, ...] = Field(default=(), description="Positions in the diff's `edits`.")


class Diff(Record):
    """`compared` counts the cases that have a decided assertion on both sides."""

    format: Literal[1] = 1
    skill: str
    before: str
    after: str
    exit_code: int
    compared: int
    still_failing: tuple[CaseId, ...] = ()
    changes: tuple[CaseChange, ...] = ()
    edits: tuple[EditWithLines, ...] = ()
    findings: tuple[Change, ...] = Field(default=(), description="What the later run found of those edits.")
    mock: bool = False
    warnings: tuple[str, ...] = ()
