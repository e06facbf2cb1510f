"""What one trial produced."""

from typing import Any, Literal

from pydantic import Field, model_validator

from agent_audit.records.record import Record
from agent_audit.records.suite import CaseId, InnerPath

FaultKind = Literal[
    "auth",
    "not_found",
    "rate_limit",
    "server",
    "connection",
    "timeout",
    "truncated",
    "refusal",
    "empty",
    "limit",
    "budget",
    "over_bound",
    "request",
    "unreadable",
    "setup",
    "quota",
]
# After one of these, another try may succeed.
TRANSIENT_FAULTS = ("rate_limit", "server", "connection")
NOT_A_FILE = "it is a link or a special file"


class Fault(Record):
    """Why a call says nothing about the skill."""

    kind: FaultKind
    message: str

    @model_validator(mode="before")
    @classmethod
    def _upgrade_kind(cls, saved: Any) -> Any:
        """Older files store `over_bound` as a `limit`, and only this fixed wording tells the two apart."""
        is_limit = isinstance(saved, dict) and saved.get("kind") == "limit"
        if is_limit and str(saved.get("message")).startswith("cost bound broken"):
            return {**saved, "kind": "over_bound"}
        return saved


class Usage(Record):
    """`input_tokens` includes `cached_tokens`. An unknown cost is None, never zero."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost_usd: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost_usd=None
            if self.cost_usd is None or other.cost_usd is None
            else self.cost_usd + other.cost_usd,
        )

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class ToolCall(Record):
    name: str
    input: dict[str, Any] = {}
    result: str = ""
    failed: bool = False
    by_subagent: bool = False


class EndState(Record):
    """A trial's folders, packed at `archive` in the run's folder, or the `problem` that prevented it.

    `root` is where they were, since a git remote or a link may name that place.
    """

    archive: InnerPath | None = None
    root: str = Field(default="/trial", pattern=r"^/(.*/)?trial[^/]*$")
    problem: str | None = None


class Answer(Record):
    """What a target did with a case.

    `output` is the last turn's reply, verbatim, and `earlier` the replies to the turns before it. With a
    `fault` there is no `output`; any text that did arrive is in `partial` and is never graded. `files` maps
    each file written to its text, or to None for binary data, and `edited` lists those that were there before.
    `final` is an agent's last message alone, where that is not all of `output`. `thinking` is what it wrote
    in thinking blocks, which is evidence for a person and is never graded.
    """

    output: str | None = None
    earlier: tuple[str, ...] = ()
    final: str | None = None
    thinking: tuple[str, ...] = ()
    partial: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    files: dict[str, str | None] = {}
    edited: tuple[str, ...] = ()
    unread: dict[str, str] = Field(default={}, description="Why a file that should have text has none.")
    kept: dict[str, InnerPath] = Field(default={}, description="Each file's copy, from the run's folder.")
    repository: str | None = Field(default=None, description="What git says of the folder afterwards.")
    end_state: EndState | None = None
    usage: Usage = Usage()
    fault: Fault | None = None
    notes: tuple[str, ...] = ()


class Trial(Record):
    """One case, on one target, in one arm, once. `key` hashes its inputs; `id` names this very trial."""

    id: str
    key: str
    case_id: CaseId
    arm: str
    repeat: int
    duration_ms: int
    answer: Answer
    reused: bool = False
