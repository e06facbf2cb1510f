"""The services that one skill's audit works with, from opening its run folder to closing it."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from agent_audit.audit.cleaning import clean_saved_copies
from agent_audit.audit.load import LoadedSkill, list_private
from agent_audit.audit.resume import open_meter
from agent_audit.audit.services import Services
from agent_audit.audit.stand_ins import list_stand_ins
from agent_audit.audit.suite_file import SuiteFile
from agent_audit.changes.claims import follow_claims, link_claims
from agent_audit.errors import AuditError
from agent_audit.generate.writer import Writer
from agent_audit.grading.confirm import Grader
from agent_audit.models.scheduler import Meter
from agent_audit.records.call import Profile, Provisions
from agent_audit.records.last_results import RunSettings
from agent_audit.records.options import Options
from agent_audit.records.progress import Progress
from agent_audit.records.result import LocatedClaim
from agent_audit.records.suite import Case
from agent_audit.records.trial import Trial
from agent_audit.results.regressions import read_history
from agent_audit.skill.excerpt import find_unseen_files
from agent_audit.store.cache import Cache
from agent_audit.store.kept_files import adopt_files
from agent_audit.store.mock_cases import has_mock_message
from agent_audit.store.reviews import read_reviews
from agent_audit.store.runs import RunFolder, open_run
from agent_audit.trials.case_trials import CaseTrials
from agent_audit.trials.inputs import find_scripts, prepare_job
from agent_audit.trials.runner import TrialRunner

if TYPE_CHECKING:
    from agent_audit.skill.programs import Use


@dataclass(frozen=True)
class Context:
    """With no `runner`, only saved trials are graded."""

    services: Services
    suite: SuiteFile
    folder: RunFolder
    meter: Meter
    runner: TrialRunner | None
    writer: Writer
    grader: Grader
    started_at: datetime

    @property
    def options(self) -> Options:
        return self.services.options

    @property
    def progress(self) -> Progress:
        return self.services.progress

    @property
    def loaded(self) -> LoadedSkill:
        return self.suite.current

    def locate_claims(self) -> list[LocatedClaim]:
        return follow_claims(self.loaded.skill, self.loaded.suite.claims, self.loaded.changes)

    def open_trials(self, case: Case, known: Sequence[Trial] = ()) -> CaseTrials:
        """Raises `AuditError` if an input of the case is missing, or a real model would be sent the mock's case."""
        if self.runner and self.loaded.hides_mock and has_mock_message(case):
            raise AuditError(f"The mock wrote case {case.id}. Audit the skill with this model first.")
        job = prepare_job(case, self.loaded.skill, self.loaded.paths, self.options, self.grader.target)
        for trial in known:
            adopt_files(trial.answer, self.folder.path)
        return CaseTrials(replace(job, provisions=self.provisions), self.runner, known)

    @cached_property
    def outdated_claims(self) -> set[str]:
        """With --since, those whose words were gone before the branch began. It is not to blame for them."""
        difference, claims = self.loaded.changes, self.loaded.suite.claims
        if self.options.since is None or difference is None:
            return set()
        return set(self.grader.stale).difference(link_claims(difference, claims))

    @cached_property
    def programs(self) -> "dict[str, Use]":
        """The programs that the skill uses."""
        from agent_audit.skill.programs import find_uses

        return find_uses(self.loaded.skill)[0]

    @property
    def has_shell(self) -> bool:
        return self.grader.target.sandboxed

    @property
    def provisions(self) -> Provisions:
        return list_provisions(self.loaded, self.grader.target, self.folder.path)


def list_provisions(loaded: LoadedSkill, target: Profile, folder: Path) -> Provisions:
    if "tools" not in target.abilities:
        return Provisions()
    return Provisions(
        has_folder=True,
        packages=loaded.suite.packages if target.sandboxed else (),
        run_folder=folder.absolute(),
        scripts=find_scripts(loaded.skill),
        hidden=tuple(list_private([loaded])),
        stand_ins=list_stand_ins(loaded, target),
        plugin=loaded.read_plugin(),
    )


@contextmanager
def open_context(
    services: Services, loaded: LoadedSkill, saved_target: Profile | None = None
) -> Iterator[Context]:
    """With a `saved_target`, no trial can be run: the context is for grading those that it gave."""
    options, target, skill = services.options, saved_target or services.backends.target.profile, loaded.skill
    loaded = clean_saved_copies(loaded, services.progress, frozen=options.frozen)
    loaded = replace(loaded, hides_mock=not services.backends.writer.profile.mock)
    settings = RunSettings(
        skill_digest=skill.digest,
        model=target.model,
        runner=target.runner,
        mode=options.mode,
        cases=tuple(sorted(map(str, options.cases))),
        graded=options.grade,
    )
    with (
        open_run(loaded.paths, settings, resume=options.resume) as folder,
        closing(Cache(loaded.paths.cache if options.cache else None)) as cache,
    ):
        yield make_context(services, loaded, folder, cache, saved_target)


def make_context(
    services: Services,
    loaded: LoadedSkill,
    folder: RunFolder,
    cache: Cache,
    saved_target: Profile | None = None,
) -> Context:
    options, target, skill = services.options, saved_target or services.backends.target.profile, loaded.skill
    reviews = read_reviews(loaded.paths, loaded.cases)
    meter = open_meter(folder)
    writer = services.choose_writer(loaded, meter)
    located = follow_claims(skill, loaded.suite.claims, loaded.changes)
    unseen = find_unseen_files(skill, target) if located else frozenset()
    grader = Grader(
        judge=replace(services.choose_judge(meter, cache, writer.rules.evidence_rule), reviews=reviews),
        skill=skill,
        target=target,
        history=read_history(loaded.paths, loaded.accepted, target, folder.path),
        stale={one.claim.id for one in located if one.stale},
        unseen={
            one.claim.id: one.places[0].file
            for one in located
            if one.places and all(place.file in unseen for place in one.places)
        },
        progress=services.progress,
    )
    # Part of an interrupted command may have finished, and is not paid for twice.
    reuse = options.reuse or folder.follows is not None
    runner = None if saved_target else services.make_runner(meter, cache, folder, reuse=reuse)
    suite = SuiteFile(loaded, frozen=options.frozen)
    writer = replace(
        writer, target=target, provisions=lambda: list_provisions(suite.current, target, folder.path)
    )
    return Context(services, suite, folder, meter, runner, writer, grader, datetime.now(UTC))
