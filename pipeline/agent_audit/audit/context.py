"""All that the steps of one audit share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

import anyio

from agent_audit.audit.load import LoadedSkill
from agent_audit.generate.skill_prompt import Briefing, brief
from agent_audit.grading.judge import Judge
from agent_audit.models.scheduler import Meter, Scheduler
from agent_audit.models.structured import StructuredModel
from agent_audit.records.call import Image, Profile
from agent_audit.records.last_results import RunSettings
from agent_audit.records.options import Options
from agent_audit.records.progress import Progress
from agent_audit.records.record import digest
from agent_audit.records.result import LocatedClaim
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Picture
from agent_audit.results.regressions import History, read_history
from agent_audit.skill.needs import infer_needs
from agent_audit.skill.statements import locate_claims
from agent_audit.store.assertion_rules import AssertionRules
from agent_audit.store.cache import Cache
from agent_audit.store.runs import RunFolder, open_run
from agent_audit.store.suite_draft import Draft, edit_suite
from agent_audit.targets.select import Backends
from agent_audit.trials.runner import TrialRunner


@dataclass(frozen=True)
class Services:
    """What every skill of one command shares: one limit, one budget, one set of models."""

    options: Options
    backends: Backends
    scheduler: Scheduler
    progress: Progress


@dataclass
class Session:
    """`stopped` says why some step could not be carried out."""

    services: Services
    loaded: LoadedSkill
    folder: RunFolder
    meter: Meter
    trials: TrialRunner
    writer: StructuredModel
    judge: Judge
    history: History
    started_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    notes: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    questions: tuple[str, ...] = ()
    stopped: str | None = None
    assertions_written: list[int] = field(default_factory=list)
    pictures: dict[Picture, tuple[str | None, Image] | None] = field(default_factory=dict)
    searching: anyio.Lock = field(default_factory=anyio.Lock)

    @property
    def options(self) -> Options:
        return self.services.options

    @property
    def progress(self) -> Progress:
        return self.services.progress

    @property
    def skill(self) -> Skill:
        return self.loaded.skill

    @property
    def target(self) -> Profile:
        return self.trials.target.profile

    @property
    def may_write(self) -> bool:
        return not self.options.frozen and not self.loaded.foreign

    @cached_property
    def briefing(self) -> Briefing:
        return brief(self.skill, self.writer.profile)

    @cached_property
    def rules(self) -> AssertionRules:
        return AssertionRules.read(self.loaded.suite.assertions_doc)

    @cached_property
    def setting(self) -> str:
        """A digest of the skill and target. Assertions chosen under another are never rewritten unasked."""
        return digest(self.skill.digest, self.target.label)[:12]

    @cached_property
    def unmet_needs(self) -> list[str]:
        needs = infer_needs(self.skill)
        return [
            f"{ability} ({why})" for ability, why in needs.items() if ability not in self.target.abilities
        ]

    def locate_claims(self) -> list[LocatedClaim]:
        return locate_claims(self.skill, self.loaded.suite.claims)

    def find_stale_claims(self) -> set[str]:
        return {anchor.claim.id for anchor in self.locate_claims() if anchor.stale}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @contextmanager
    def edit(self) -> Iterator[Draft]:
        with edit_suite(self.loaded.paths, self.skill.name) as draft:
            yield draft
        self.loaded = self.loaded.reread()


@contextmanager
def open_session(services: Services, loaded: LoadedSkill) -> Iterator[Session]:
    options, backends, target = services.options, services.backends, services.backends.target.profile
    plan = RunSettings(
        skill_digest=loaded.skill.digest, model=target.model, runner=target.runner, mode=options.mode
    )
    with open_run(loaded.paths, plan, resume=options.resume) as folder:
        cache = Cache(loaded.paths.runs / ".cache.sqlite" if options.cache else None)
        meter = Meter()
        writer, judge = (
            StructuredModel(model, services.scheduler, meter, options.timeout_s)
            for model in (backends.writer, backends.judge)
        )
        try:
            yield Session(
                services=services,
                loaded=loaded,
                folder=folder,
                meter=meter,
                trials=TrialRunner(backends.target, services.scheduler, meter, cache, folder, options.reuse),
                writer=writer,
                judge=Judge(judge, cache, AssertionRules.read(loaded.suite.assertions_doc).evidence_rule),
                history=read_history(loaded.paths, loaded.accepted, target, loaded.skill, folder.path),
                notes=list(loaded.notes),
            )
        finally:
            cache.close()
