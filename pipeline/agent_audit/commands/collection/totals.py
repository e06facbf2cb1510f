"""Order and total a collection's members. Nothing here depends on the order in which they arrive."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from agent_audit.exit_codes import VERDICTS_WORST_FIRST
from agent_audit.records.collection import Member, Totals
from agent_audit.records.summary import CaseCounts


def sort_worst_first(members: Sequence[Member]) -> list[Member]:
    def rank(member: Member) -> tuple[int, float, float, str]:
        share = member.cases.passed / max(member.cases.total, 1)
        return VERDICTS_WORST_FIRST.index(member.verdict), share, member.mean or 0.0, member.path

    return sorted(members, key=rank)


def count_totals(members: Sequence[Member], unreadable: int = 0) -> Totals:
    verdicts = Counter(member.verdict for member in members)
    cases, calls = Counter[str](), Counter[str]()
    criteria: dict[str, list[float]] = {}
    for member in members:
        cases.update(dict(member.cases))
        calls.update(member.calls)
        for name, mean in member.rubric.criteria.items() if member.rubric else ():
            criteria.setdefault(name, []).append(mean)
    means = [member.mean for member in members if member.mean is not None]
    costs = [member.cost_usd for member in members if member.cost_usd is not None]
    return Totals(
        passed=verdicts["passed"],
        failed=verdicts["failed"],
        incomplete=verdicts["incomplete"],
        unreadable=unreadable,
        cases=CaseCounts(**cases),
        scored=len(means),
        mean=fmean(means) if means else None,
        criteria={name: fmean(values) for name, values in criteria.items()},
        cost_usd=math.fsum(costs) if len(costs) == len(members) else None,
        calls=dict(sorted(calls.items())),
    )
