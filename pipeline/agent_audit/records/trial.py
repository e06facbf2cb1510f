"""What one trial produced."""

from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import Field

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
    "user",
]
# After one of these, another try may succeed.
TRANSIENT_FAULTS = ("rate_limit", "server", "connection")
NOT_A_FILE = "it is a link or a special file"


class Fault(Record):
    """Why a call says nothing about the skill."""

    kind: FaultKind
    message: str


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


class Said(Record):
    """A message. `after_calls` is how many of the trial's tool calls were made before it."""

    by: Literal["user", "assistant"]
    text: str
    after_calls: int = 0


Step = Said | ToolCall


class EndState(Record):
    """A trial's folders, packed at `archive` in the run's folder, or the `problem` that prevented it.

    `root` is where they were, since a git remote or a link may name that place.
    """

    archive: InnerPath | None = None
    root: str = Field(default="/trial", pattern=r"^/(.*/)?trial[^/]*$")
    problem: str | None = None


class Answer(Record):
    """What a target did with a case.

    A trial is a conversation, which `steps` gives in order. Each message of the user's starts a turn, and
    `output` is the last turn's reply, verbatim. With a `fault` there is no `output`; any text that did arrive
    is in `partial` and is never graded.

    `files` maps each file written to its text, or to None for binary data; `edited` lists those that were there.
    `final` is an agent's last message alone, where that is not all of `output`. `thinking` is what it wrote
    in thinking blocks, which is evidence for a person and is never graded.
    """

    output: str | None = None
    messages: tuple[Said, ...] = Field(
        default=(),
        description="All that was said after the opening message, unless it was one reply at the end.",
    )
    in_order: bool = Field(
        default=True, description="False if the user's messages and the calls' places were not recorded."
    )
    unfinished: bool = Field(default=False, description="The limit of turns ended it, and not the user.")
    withheld: tuple[str, ...] = Field(default=(), description="What real use has, and this trial lacked.")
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

    @property
    def steps(self) -> list[Step]:
        """The conversation after its opening message."""
        if not self.messages:
            reply = self.output or self.partial
            last = [Said(by="assistant", text=reply, after_calls=len(self.tool_calls))] if reply else []
            return [*self.tool_calls, *last]
        steps: list[Step] = []
        made = 0
        for said in self.messages:
            steps += [*self.tool_calls[made : said.after_calls], said]
            made = max(made, said.after_calls)
        return [*steps, *self.tool_calls[made:]]

    @property
    def turns(self) -> list[list[Step]]:
        """For each message of the user's, what the assistant said and did next."""
        turns: list[list[Step]] = [[]]
        for step in self.steps:
            if isinstance(step, Said) and step.by == "user":
                turns.append([])
            else:
                turns[-1].append(step)
        return turns

    @property
    def replies(self) -> list[str]:
        """All that the assistant said in each turn."""
        return ["\n\n".join(step.text for step in turn if isinstance(step, Said)) for turn in self.turns]

    def with_steps(self, steps: Iterable[Step]) -> Self:
        """This answer with that conversation. The reply is its `output`, or with a fault its `partial`."""
        calls: list[ToolCall] = []
        messages: list[Said] = []
        for step in steps:
            if isinstance(step, ToolCall):
                calls.append(step)
            else:
                messages.append(step.model_copy(update={"after_calls": len(calls)}))
        empty = {"output": None, "partial": None, "final": None}
        whole = self.model_copy(update={**empty, "messages": tuple(messages), "tool_calls": tuple(calls)})
        reply = whole.replies[-1]
        last = next((step.text for step in reversed(whole.turns[-1]) if isinstance(step, Said)), "")
        ending = {"output": reply, "final": None if last == reply else last}
        whole = whole.model_copy(update={"partial": reply or None} if self.fault else ending)
        plain = whole.model_copy(update={"messages": ()})
        return plain if plain.steps == whole.steps else whole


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

    @property
    def measured(self) -> bool:
        """False when neither its time nor its tokens are known, as with the host."""
        return bool(self.duration_ms or self.answer.usage.total_tokens)
