"""What a commit did: its edits, grouped into changes, each with what was found of it."""

from typing import Literal, get_args

from pydantic import Field

from agent_audit.records.advice import Step
from agent_audit.records.record import Record, digest
from agent_audit.records.result import Contrast
from agent_audit.records.status import Status
from agent_audit.records.suite import CaseId

# `moved` is to a file that the agent may not open.
ChangeKind = Literal["wording", "added", "altered", "removed", "moved"]
# Worst first. docs/edits.md says what each means.
ChangeFinding = Literal[
    "lost",
    "side-effect",
    "lint",
    "not-obeyed",
    "kept-anyway",
    "errored",
    "undecided",
    "drift",
    "works",
    "no-difference",
    "not-tried",
    "still-stated",
    "wording",
    "accepted",
]
FAILING: tuple[ChangeFinding, ...] = ("lost", "side-effect", "lint", "not-obeyed")
_WORST_FIRST = get_args(ChangeFinding)
_STATUSES: dict[ChangeFinding, Status] = {
    **dict.fromkeys(FAILING, "failed"),
    "errored": "errored",
    "undecided": "undecided",
    "kept-anyway": "redundant",
    "drift": "undecided",
    "works": "passed",
    "no-difference": "redundant",
    "not-tried": "not run",
    "accepted": "accepted",
}


class Change(Record):
    """The edits that together do one thing. A lint error or a drift in the replies has no edits of its own."""

    id: str = Field(description="What `accept --claim` takes.")
    title: str = Field(description="What it does, in one sentence.")
    kind: ChangeKind
    finding: ChangeFinding
    reason: str = Field(default="", description="Why that was found, in a sentence.")
    meant: bool = False
    meant_by: str | None = Field(default=None, description="The words of the intent that describe it.")
    blocking: bool = Field(default=False, description="It keeps the run from passing.")
    edits: tuple[str, ...] = Field(default=(), description="The ids of its entries in `edits`.")
    file: str | None = Field(default=None, description="Null, like `line`, if it is at no one place.")
    line: int | None = None
    was: str | None = Field(default=None, description="The old words of the edit that shows it best.")
    now: str | None = None
    still_stated: str | None = Field(default=None, description="Where a removed rule stands, as file:line.")
    tokens_saved: int = Field(default=0, description="Below zero if it adds tokens.")
    claims: tuple[str, ...] = Field(default=(), description="The stored claims whose words it touches.")
    cases: tuple[CaseId, ...] = Field(default=(), description="The stored cases that it made worse.")
    broke_claims: tuple[str, ...] = Field(default=(), description="The claims that it made worse.")
    prompt: str | None = Field(default=None, description="The message that it was tried with.")
    assertion: str | None = None
    tried: Contrast | None = Field(default=None, description="How both versions did on that assertion.")
    try_with: Literal["triggers", "agent", "all", "again"] | None = Field(
        default=None,
        description="What would try it: `triggers`, an agent runner, `--edits all`, or the same run again.",
    )
    steps: tuple[Step, ...] = ()
    advice: str | None = Field(default=None, description="The steps as one text.")

    @property
    def place(self) -> str | None:
        return f"{self.file}:{self.line}" if self.file else None

    @property
    def status(self) -> Status:
        """A change that should alter nothing has passed only if it was tried."""
        if self.finding == "kept-anyway" and self.try_with == "agent":
            return "undecided"
        return _STATUSES.get(self.finding, "passed" if self.tried else "not run")

    @property
    def needs_look(self) -> bool:
        return self.blocking or _WORST_FIRST.index(self.finding) < _WORST_FIRST.index("works")

    @property
    def fails(self) -> bool:
        """A blocking change that does not fail the run leaves it incomplete."""
        return self.blocking and self.finding in FAILING

    @property
    def rank(self) -> tuple[bool, int, bool]:
        """Sorts the worst first."""
        return not self.blocking, _WORST_FIRST.index(self.finding), self.meant


class ReadChange(Record):
    """A change as the writer read it. `edits` holds their keys, the one that shows it best first.

    `was` and `now` are the rule in each version, and `risk` another rule that it may spoil. Each may be empty.
    """

    title: str
    kind: ChangeKind
    edits: tuple[str, ...]
    was: str = ""
    now: str = ""
    risk: str = ""
    still_stated: str | None = None

    @property
    def key(self) -> str:
        """Names its test, which fits for as long as the edits and the rules are the same."""
        return digest(sorted(self.edits), self.kind, self.was, self.now, self.risk)[:12]
