"""`real-use.json`: how each rule fared in real conversations."""

from typing import Literal

from pydantic import Field

from agent_audit.records.record import Record
from agent_audit.records.result import Count

Mark = Literal["kept", "broken", "not_called_for", "undecided"]


class Sighting(Record):
    """One rule in one conversation. Code has found the `quote` there."""

    log: str
    mark: Mark
    quote: str | None = None
    reason: str = ""
    may_be_broken: bool = Field(default=False, description="It is undecided, and may be a breach.")
    command: str | None = Field(default=None, description="For a breach, the command that seeks a repair.")


class RuleInUse(Record):
    """The counts are of conversations. `sightings` leaves out those that did not call for the rule."""

    id: str
    rule: str
    file: str
    line: int
    kept: int = 0
    broken: int = 0
    not_called_for: int = 0
    undecided: int = 0
    in_tests: Count | None = Field(default=None, description="Its trials in the last run.")
    sightings: tuple[Sighting, ...] = ()

    @property
    def is_open(self) -> bool:
        """A pass that lacks its quote leaves no doubt of a rule that other conversations kept."""
        return any(one.may_be_broken for one in self.sightings) or (self.undecided > 0 and not self.kept)


class LogCounts(Record):
    """Each log is `read` or `unreadable`, and each that is read is `graded`, `skipped` or `errored`."""

    read: int = 0
    unreadable: int = 0
    graded: int = 0
    skipped: int = Field(default=0, description="They did not load the skill, or share no rule with it.")
    errored: int = 0


class RealUse(Record):
    format: Literal[1] = 1
    skill: str
    path: str
    run_dir: str
    exit_code: int
    headline: str
    labels: tuple[str, ...] = ()
    judge: str
    logs: LogCounts
    claims: tuple[RuleInUse, ...] = ()
    notes: tuple[str, ...] = ()
    cost_usd: float | None = None
    calls: dict[str, int] = {}
