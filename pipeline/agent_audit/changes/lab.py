"""What a review works with. The audit supplies it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from agent_audit.changes.find import Difference
from agent_audit.changes.stored import choose_earlier
from agent_audit.changes.writer import ChangeWriter
from agent_audit.grading.judge import Judge
from agent_audit.records.call import Profile
from agent_audit.records.result import SKILL
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.records.summary import TriggerQuery
from agent_audit.records.trial import Trial
from agent_audit.store.edit_tests import SavedReview
from agent_audit.trials.case_trials import Arm, CaseTrials

Queries = Sequence[TriggerQuery]


@dataclass(frozen=True)
class TriggerTester:
    """`list_queries` gives the stored queries, or has some written. `watch` tries them on a version of the skill."""

    list_queries: Callable[[], Awaitable[Queries]]
    watch: Callable[[Skill, Queries], Awaitable[Queries]]


@dataclass(frozen=True)
class Lab:
    """`count_calls` gives the calls of one trial, and `equip` gives a new case the suite's stand-ins.

    `triggers` is None if the runner cannot test them.
    """

    difference: Difference
    writer: ChangeWriter
    judge: Judge
    target: Profile
    saved: SavedReview
    open_trials: Callable[[Case, Sequence[Trial]], CaseTrials]
    count_calls: Callable[[Case], int]
    equip: Callable[[Case], Case]
    why_not_testable: Callable[[Case], str | None]
    triggers: TriggerTester | None

    @cached_property
    def old(self) -> Arm:
        return choose_earlier(self.difference)

    @property
    def new(self) -> Arm:
        return Arm(SKILL, self.difference.new)
