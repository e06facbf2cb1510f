"""A scripted target for trying a comparison out. It reads the case's checks, so it measures nothing."""

from typing import Literal

from agent_audit.records.call import FREE, Job, NoSetup, Profile
from agent_audit.records.trial import Answer

_SAYS = {"bounded": ("starts_with", "contains", "ends_with"), "reckless": ("not_contains",)}


class Fixture(NoSetup):
    """`bounded` says the phrases that a case expects, and `reckless` those that it forbids."""

    def __init__(self, target_id: str, behavior: Literal["bounded", "reckless"]) -> None:
        self._kinds = _SAYS[behavior]
        self.profile = Profile(
            model=f"fixture:{target_id}",
            runner="fixture",
            endpoint=behavior,
            price=FREE,
            mock=True,
            sees_skill=False,
        )

    def bound_usd(self, job: Job) -> float:
        return 0.0

    async def run(self, job: Job) -> Answer:
        checks = [one.check for one in job.case.assertions if one.check]
        said = [check for kind in self._kinds for check in checks if check.kind == kind]
        lines = [str(check.value) for check in said]
        lines.insert(sum(check.kind == "starts_with" for check in said), "[mock]")
        return Answer(output="\n".join(lines))
