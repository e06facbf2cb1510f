"""`patch.json`: what `fix` or `trim` tried, and what it proved."""

from typing import Literal

from pydantic import Field

from agent_audit.records.record import Record
from agent_audit.records.result import Count, Place
from agent_audit.records.suite import Case, Claim

PatchKind = Literal["fix", "triggers", "trim"]
Cause = Literal["missing", "buried", "vague", "contradicted", "unopened", "other"]


class Attempt(Record):
    """One proposed edit, and what became of it."""

    idea: str
    diff: str = ""
    fate: str


class Side(Record):
    reply: str
    passed: bool | None


class Sample(Record):
    """One message, answered without the patch and, if an edit was chosen, with it."""

    message: str
    before: Side
    after: Side | None = None


class Item(Record):
    """A rule, a problem or the description. It is `left` if nothing was tried, and `incomplete` after errors."""

    title: str
    file: str | None = None
    line: int | None = None
    rule: str = ""
    problem: str = Field(default="", description="The complaint, or the fault that was found in the log.")
    assertion: str = Field(default="", description="What was tested for it.")
    seen: Count | None = Field(default=None, description="Its `passes` are the trials that showed the fault.")
    outcome: Literal["proved", "unproved", "left", "incomplete"] = "left"
    reason: str = ""
    cause: Cause | None = None
    why: str = ""
    contradicted_by: Place | None = None
    tried: tuple[Attempt, ...] = ()
    before: Count | None = None
    after: Count | None = None
    p_value: float | None = None
    samples: tuple[Sample, ...] = ()

    def ending(self, outcome: str, reason: str, **fields: object) -> "Item":
        return self.model_copy(update={"outcome": outcome, "reason": reason, **fields})


class PatchPlan(Record):
    """What a search was asked. One is resumed, and its patch applied, only under the same plan."""

    kind: PatchKind
    skill_digest: str
    run: int | None
    claim: str | None
    model: str
    problem: str | None = None
    log: str | None = Field(default=None, description="A digest of the conversation.")
    tests: str | None = Field(default=None, description="A digest of the tests. By default, the run's.")

    @property
    def is_complaint(self) -> bool:
        return bool(self.problem or self.log)


class PatchResult(Record):
    format: Literal[1] = 1
    patch: str | None = Field(default=None, description="The patch file, if anything was proved.")
    applied: bool = False
    kind: PatchKind
    skill: str
    path: str
    run_dir: str
    exit_code: int
    headline: str
    labels: tuple[str, ...] = ()
    model: str
    runner: str
    items: tuple[Item, ...] = ()
    diff: str = ""
    tokens_added: int = Field(default=0, description="Below zero when the patch saves tokens.")
    missable_loss: float | None = Field(
        default=None, description="The failure rate that trim could have missed."
    )
    case: Case | None = Field(default=None, description="It reproduces the fault. `--apply` keeps it.")
    claim: Claim | None = Field(default=None, description="The new claim that it tests.")
    notes: tuple[str, ...] = ()
    commands: tuple[str, ...] = Field(default=(), description="Each of these applies the patch.")
    cost_usd: float | None = None
    calls: dict[str, int] = {}
    rerun_calls: int = Field(default=0, description="How many of the calls reran the suite.")


class SavedPatch(Record):
    """`texts` holds each changed file as it is with the patch."""

    plan: PatchPlan
    result: PatchResult
    texts: dict[str, str] = {}
