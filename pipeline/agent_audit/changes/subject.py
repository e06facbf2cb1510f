"""A change while it is being reviewed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from agent_audit.changes.find import Edit
from agent_audit.changes.writer import Effect
from agent_audit.records.change import FAILING, Change, ChangeFinding, ReadChange


@dataclass(frozen=True, eq=False)
class Subject:
    """`edits` starts with the one that shows it best. `change` holds what is known of it so far.

    `error` says why the writer could not read it.
    """

    read: ReadChange
    edits: tuple[Edit, ...]
    change: Change
    error: str | None = None

    @property
    def effect(self) -> Effect:
        return Effect(self.read.title, self.read.was, self.read.now, self.edits, self.same_meaning)

    @property
    def risk(self) -> Effect:
        title = f"The assistant stops keeping this rule: {self.read.risk}"
        return Effect(title, self.read.risk, "", self.edits, should_stay=True)

    @property
    def same_meaning(self) -> bool:
        """True if the new version should order all that the old one did."""
        return self.read.kind in ("wording", "moved") or self.read.still_stated is not None

    @property
    def is_unmentioned_loss(self) -> bool:
        return self.read.kind != "added" and not self.same_meaning and not self.change.meant

    def having(self, **facts: Any) -> "Subject":
        return replace(self, change=self.change.model_copy(update=facts))

    def end(self, finding: ChangeFinding, reason: str, **facts: Any) -> Change:
        """A loss that nobody mentioned blocks until a test has cleared it. So does a test that ended in errors."""
        if finding == "not-tried" and self.is_unmentioned_loss:
            finding = "undecided"
        blocking = (
            finding in FAILING
            or (finding == "undecided" and self.is_unmentioned_loss)
            or (finding == "errored" and not self.same_meaning)
        )
        found = {"finding": finding, "reason": reason, "blocking": blocking}
        return self.change.model_copy(update=found | facts)


def pick_worst(changes: Iterable[Change]) -> Change:
    return min(changes, key=lambda change: change.rank)
