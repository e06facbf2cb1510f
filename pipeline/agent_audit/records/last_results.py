"""What later runs compare against, and what a run sets out to do."""

from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict

from agent_audit.records.record import Record
from agent_audit.records.suite import CaseId

State = Literal["passed", "failed", "regressed", "accepted"]


# There is one for every assertion, and a record would take six times the memory.
@dataclass(frozen=True, slots=True)
class Decided:
    """An assertion's last decided result.

    `regressed` lasts while its claim is stale. `passes` and `trials` count the runs in which it did not fail
    outright, so with no passes it has only ever failed.
    """

    case: CaseId
    assertion: str
    state: State
    provisional: bool = False
    passes: int = 0
    trials: int = 0

    @property
    def is_flaky(self) -> bool:
        return 0 < self.passes < self.trials


class LastResults(Record):
    """`refs/accepted.json`, and `standing.json` in each run folder.

    `accepted` is the digest of the accepted file that these results already take in.
    """

    model_config = ConfigDict(title="Standing")

    format: Literal[1] = 1
    model: str
    runner: str
    results: dict[str, Decided] = {}
    accepted: str | None = None


class RunSettings(Record):
    """`plan.json`, saved before the first call. Only a run with the same plan can resume it."""

    format: Literal[1] = 1
    skill_digest: str
    model: str
    runner: str
    mode: str
    cases: tuple[str, ...] = ()
    graded: bool = True
