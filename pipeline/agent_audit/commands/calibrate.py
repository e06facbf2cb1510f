"""Measure a judge against labelled rows."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from agent_audit.audit.services import Services
from agent_audit.concurrency import map_ordered
from agent_audit.grading.judge import JudgeInput
from agent_audit.models.scheduler import Meter
from agent_audit.records.record import Record
from agent_audit.records.summary import Rate
from agent_audit.results.statistics import kappa, kappa_interval, rate
from agent_audit.store.cache import Cache
from agent_audit.store.reviews import Labelled
from agent_audit.store.user_cache import find_user_cache


class Calibration(Record):
    """`false_pass` is the share of rows labelled false that the judge passed. Errored rows are in no rate."""

    judge: str
    mock: bool
    rows: int
    errored: int
    errors: dict[str, int]
    agreement: Rate
    false_pass: Rate
    false_fail: Rate
    kappa: float | None
    kappa_interval: tuple[float, float] | None
    cost_usd: float | None


async def calibrate(services: Services, rows: Sequence[Labelled]) -> Calibration:
    """Verdicts are cached, so an interrupted measurement goes on where it stopped."""
    meter, done = Meter(), Counter[str]()
    with closing(
        Cache(find_user_cache() / "calibration.sqlite" if services.options.cache else None)
    ) as cache:
        judge = services.choose_judge(meter, cache)

        async def decide(row: Labelled) -> bool | None:
            (decision,) = await judge.decide([row.assertion], JudgeInput(row.prompt), row.output)
            done["" if decision.passed is not None else decision.evidence] += 1
            services.progress.show("Judging", done.total(), len(rows))
            return decision.passed

        verdicts = await map_ordered(decide, rows, 1 if judge.model.profile.serial else 64)
    table = Counter(zip((row.passed for row in rows), verdicts, strict=True))
    cells = both, missed, blessed, neither = tuple(
        table[label, said] for label in (True, False) for said in (True, False)
    )
    agreement = kappa(*cells)
    return Calibration(
        judge=judge.model.profile.model,
        mock=judge.model.profile.mock,
        rows=len(rows),
        errored=len(rows) - sum(cells),
        errors={cause: number for cause, number in done.items() if cause},
        agreement=rate(both + neither, sum(cells)),
        false_pass=rate(blessed, blessed + neither),
        false_fail=rate(missed, both + missed),
        kappa=agreement,
        kappa_interval=None if agreement is None else kappa_interval(cells),
        cost_usd=meter.usage.cost_usd,
    )
