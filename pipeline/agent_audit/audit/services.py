"""What every skill of one command shares: one limit, one budget, one set of models."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

import anyio

from agent_audit.audit.call_cap import USUAL_CALL_CAP, is_remote, list_unpriced
from agent_audit.audit.load import LoadedSkill, list_private
from agent_audit.audit.resume import settle_resume
from agent_audit.errors import AuditError
from agent_audit.generate.writer import Writer
from agent_audit.grading.judge import Judge
from agent_audit.models.budget import Budget
from agent_audit.models.scheduler import PATIENCE_S, Meter, Scheduler
from agent_audit.models.structured import StructuredModel
from agent_audit.records.call import Model, Profile
from agent_audit.records.options import DEFAULT_BUDGET_USD, Options
from agent_audit.records.progress import Progress
from agent_audit.store.assertion_rules import AssertionRules
from agent_audit.store.cache import Cache
from agent_audit.store.runs import RunFolder
from agent_audit.targets.select import Backends, choose_backends
from agent_audit.trials.runner import TrialRunner

if TYPE_CHECKING:
    from agent_audit.changes.writer import ChangeWriter

# A batch is only worth its wait if it holds many requests.
_BATCH_CONCURRENCY = 5000


@dataclass(frozen=True)
class Services:
    options: Options
    backends: Backends
    scheduler: Scheduler
    progress: Progress

    def choose_writer(self, loaded: LoadedSkill, meter: Meter) -> Writer:
        kind = Writer
        if self.backends.writer.profile.small:
            from agent_audit.generate.small.writer import SmallWriter

            kind = SmallWriter
        elif self.backends.writer.profile.mock:
            from agent_audit.generate.small.cued_writer import CuedWriter

            kind = CuedWriter
        rules = AssertionRules.read(loaded.suite.assertions_doc)
        return kind(self._ask(self.backends.writer, meter), loaded.skill, self.backends.target.profile, rules)

    def choose_change_writer(self, writer: Writer) -> "ChangeWriter":
        from agent_audit.changes.small_writer import SmallChangeWriter
        from agent_audit.changes.writer import ChangeWriter

        return (SmallChangeWriter if self.backends.writer.profile.small else ChangeWriter)(writer)

    def choose_judge(self, meter: Meter, cache: Cache, evidence_rule: str | None = None) -> Judge:
        kind = Judge
        if self.backends.judge.profile.small:
            from agent_audit.grading.small_judge import SmallJudge

            kind = SmallJudge
        return kind(self._ask(self.backends.judge, meter), cache, evidence_rule)

    def make_runner(self, meter: Meter, cache: Cache, folder: RunFolder, *, reuse: bool) -> TrialRunner:
        """The writer's model plays the user, so that every target in a comparison meets the same one."""
        user_model = self._ask(self.backends.writer, meter)
        return TrialRunner(self.backends.target, self.scheduler, meter, cache, folder, reuse, user_model)

    def _ask(self, model: Model, meter: Meter) -> StructuredModel:
        return StructuredModel(model, self.scheduler, meter, self.options.timeout_s)


@asynccontextmanager
async def open_services(
    options: Options,
    skills: Sequence[LoadedSkill],
    progress: Progress,
    environ: Mapping[str, str],
    backends: Backends | None = None,
) -> AsyncIterator[Services]:
    backends = backends or choose_backends(options, environ, list_private(skills))
    profiles = [backend.profile for backend in (backends.target, backends.writer, backends.judge)]
    for profile in profiles:
        # What the host uses is not ours to spend, so a budget holds only the other models.
        if options.budget_usd is not None and not profile.in_rounds:
            require_price(profile, "--price INPUT OUTPUT")
    if options.trial_budget_usd is not None and backends.target.profile.program:
        require_price(backends.target.profile, "--price INPUT OUTPUT")
    budget = Budget(DEFAULT_BUDGET_USD if options.budget_usd is None else options.budget_usd)
    options, budget.spent_usd = settle_resume(options, skills)
    scheduler = Scheduler(
        _BATCH_CONCURRENCY if options.batch else options.concurrency,
        budget,
        patience_s=_read_patience_s(environ),
    )
    if is_remote(list_unpriced(backends)):
        scheduler.call_cap.most = USUAL_CALL_CAP
    rounds: AbstractAsyncContextManager[None] = nullcontext()
    if any(profile.in_rounds for profile in profiles):
        from agent_audit.audit.hosting import open_host

        rounds = open_host(options, skills, backends.target.profile, progress)
    try:
        async with rounds:
            yield Services(options, backends, scheduler, progress)
    finally:
        with anyio.CancelScope(shield=True):
            await backends.close()


def _read_patience_s(environ: Mapping[str, str]) -> float:
    given = environ.get("AGENT_AUDIT_RETRY_SECONDS", "").strip()
    if given and not given.isdecimal():
        raise AuditError(f"AGENT_AUDIT_RETRY_SECONDS is {given!r}. Set it to a whole number, or unset it.")
    return float(given or PATIENCE_S)


def require_price(profile: Profile, remedy: str) -> None:
    if profile.price is None:
        raise AuditError(
            f"The price of {profile.model} is not known, so a budget cannot hold. Give it in dollars per "
            f"million tokens: {remedy}."
        )
