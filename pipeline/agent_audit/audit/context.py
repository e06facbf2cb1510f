"""All that the steps of one audit share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

import anyio

from agent_audit.audit.load import Subject
from agent_audit.generate.skill_prompt import Briefing, brief
from agent_audit.grading.judge import Judge
from agent_audit.models.scheduler import Meter, Scheduler
from agent_audit.models.structured import Asker
from agent_audit.records.call import Image, Profile
from agent_audit.records.last_results import Plan
from agent_audit.records.options import Options
from agent_audit.records.progress import Progress
from agent_audit.records.record import digest
from agent_audit.records.result import Anchor
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Picture
from agent_audit.results.regressions import History, read_history
from agent_audit.skill.needs import infer_needs
from agent_audit.skill.statements import locate_claims
from agent_audit.store.assertion_rules import HouseRules
from agent_audit.store.cache import Cache
from agent_audit.store.runs import RunFolder, open_run
from agent_audit.store.suite_draft import Draft, edit_suite
from agent_audit.targets.select import Backends
from agent_audit.trials.runner import TrialRunner


@dataclass(frozen=True)
class Engine:
    """What every skill of one command shares: one limit, one budget, one set of models."""

    options: Options
    backends: Backends
    scheduler: Scheduler
    progress: Progress


@dataclass
class Session:
    """`stopped` says why some step could not be carried out."""

    engine: Engine
    subject: Subject
    folder: RunFolder
    meter: Meter
    trials: TrialRunner
    writer: Asker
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
        return self.engine.options

    @property
    def progress(self) -> Progress:
        return self.engine.progress

    @property
    def skill(self) -> Skill:
        return self.subject.skill

    @property
    def target(self) -> Profile:
        return self.trials.target.profile

    @property
    def may_write(self) -> bool:
        return not self.options.frozen and not self.subject.foreign

    @cached_property
    def briefing(self) -> Briefing:
        return brief(self.skill, self.writer.profile)

    @cached_property
    def rules(self) -> HouseRules:
        return HouseRules.read(self.subject.suite.assertions_doc)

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

    def locate_claims(self) -> list[Anchor]:
        return locate_claims(self.skill, self.subject.suite.claims)

    def find_stale_claims(self) -> set[str]:
        return {anchor.claim.id for anchor in self.locate_claims() if anchor.stale}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @contextmanager
    def edit(self) -> Iterator[Draft]:
        with edit_suite(self.subject.home, self.skill.name) as draft:
            yield draft
        self.subject = self.subject.reread()


@contextmanager
def open_session(engine: Engine, subject: Subject) -> Iterator[Session]:
    options, backends, target = engine.options, engine.backends, engine.backends.target.profile
    plan = Plan(
        skill_digest=subject.skill.digest, model=target.model, runner=target.runner, mode=options.mode
    )
    with open_run(subject.home, plan, resume=options.resume) as folder:
        cache = Cache(subject.home.runs / ".cache.sqlite" if options.cache else None)
        meter = Meter()
        writer, judge = (
            Asker(model, engine.scheduler, meter, options.timeout_s)
            for model in (backends.writer, backends.judge)
        )
        try:
            yield Session(
                engine=engine,
                subject=subject,
                folder=folder,
                meter=meter,
                trials=TrialRunner(backends.target, engine.scheduler, meter, cache, folder, options.reuse),
                writer=writer,
                judge=Judge(judge, cache, HouseRules.read(subject.suite.assertions_doc).evidence_rule),
                history=read_history(subject.home, subject.accepted, target, subject.skill, folder.path),
                notes=list(subject.notes),
            )
        finally:
            cache.close()
