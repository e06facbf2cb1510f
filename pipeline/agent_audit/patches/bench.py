"""What one search works with. It has no way to write to the suite."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from agent_audit.audit.context import list_provisions
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.resume import open_meter
from agent_audit.audit.services import Services
from agent_audit.generate.writer import Writer
from agent_audit.grading.grades import grade_trials
from agent_audit.grading.judge import Judge
from agent_audit.models.scheduler import Meter
from agent_audit.patches.folder import Answers, RememberingModel, open_folder
from agent_audit.prompts.transcript import assistant_side, show_situation
from agent_audit.records.call import Profile
from agent_audit.records.patch import Item, Passes, PatchPlan, Sample, Side
from agent_audit.records.result import SKILL
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, CaseId
from agent_audit.store.cache import Cache
from agent_audit.store.runs import RunFolder
from agent_audit.store.spending import read_spending
from agent_audit.trials.case_trials import Arm, CaseTrials
from agent_audit.trials.inputs import prepare_job
from agent_audit.trials.runner import TrialRunner
from agent_audit.variants.compare_arms import Site, Tally

_SHOWN_CHARS = 4000


@dataclass(frozen=True)
class Found:
    """What a search ends with. `patched` is None if it proved nothing."""

    items: Sequence[Item]
    patched: Skill | None = None
    notes: Sequence[str] = ()
    missable_loss: float | None = None


@dataclass
class Bench:
    """`run` is the last audit of the skill as it is. `spent` names the trials that chose something."""

    services: Services
    loaded: LoadedSkill
    run: Run | None
    folder: Path
    meter: Meter
    runner: TrialRunner
    writer: Writer
    judge: Judge
    answers: Answers
    spent: set[str] = field(default_factory=set)
    rerun_calls: int = 0
    _trials: dict[CaseId, CaseTrials] = field(default_factory=dict)

    @property
    def skill(self) -> Skill:
        return self.loaded.skill

    @property
    def target(self) -> Profile:
        return self.services.backends.target.profile

    @property
    def control(self) -> Arm:
        return Arm(SKILL, self.skill)

    def open_site(self, case: Case, assertions: Sequence[Assertion]) -> Site:
        """Raises `AuditError` if an input of the case is missing."""
        if case.id not in self._trials:
            job = prepare_job(case, self.skill, self.loaded.paths, self.services.options, self.target)
            provisions = list_provisions(self.loaded, self.target, self.folder)
            self._trials[case.id] = CaseTrials(replace(job, provisions=provisions), self.runner)
        return Site(case, self._trials[case.id], tuple(assertions), tuple(self.spent))

    def spend(self, sites: Sequence[Site], arm: Arm) -> None:
        self.spent.update(trial.id for site in sites for trial in site.trials.of(arm.label))

    async def show_samples(self, sites: Sequence[Site], arm: Arm) -> tuple[Sample, ...]:
        """The first reply of each arm, so that the pairs shown are not picked for how they came out."""
        samples = []
        for site in sites:
            pair = [trial for label in (SKILL, arm.label) for trial in site.trials.answered(label)[:1]]
            if len(pair) == 2:
                sides = []
                rows = await grade_trials(self.judge, site.trials.job, pair, site.assertions)
                for trial, row in zip(pair, rows, strict=True):
                    passes = [grade and grade.passed for grade in row]
                    passed = False if False in passes else None if None in passes else True
                    sides.append(Side(reply=assistant_side(trial.answer)[-_SHOWN_CHARS:], passed=passed))
                message = show_situation(site.trials.job)[:_SHOWN_CHARS]
                samples.append(Sample(message=message, before=sides[0], after=sides[1]))
        return tuple(samples)


def arm_of(patched: Skill) -> Arm:
    return Arm(f"patch:{patched.digest[:8]}", patched)


def count_passes(tally: Tally) -> Passes:
    return Passes(passes=sum(tally.whole), trials=len(tally.whole))


def spell_p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def explain_gap(sites: Sequence[Site], *arms: Arm) -> str:
    """Why some trials gave no result."""
    faults = (t.answer.fault for site in sites for arm in arms for t in site.trials.of(arm.label))
    return next((fault.message for fault in faults if fault), "the judge could not decide them")


@contextmanager
def open_bench(services: Services, loaded: LoadedSkill, run: Run | None, plan: PatchPlan) -> Iterator[Bench]:
    with (
        open_folder(loaded.paths.runs, plan, resume=services.options.resume) as folder,
        closing(Cache(loaded.paths.cache if services.options.cache else None)) as cache,
    ):
        journal, spent = RunFolder(folder), read_spending(folder)
        services.scheduler.budget.spent_usd += spent.held_usd + spent.paid_usd
        meter, answers = open_meter(journal), Answers(folder)
        writer = services.choose_writer(loaded, meter)
        model = RememberingModel(**vars(writer.model), answers=answers)
        judge = services.choose_judge(meter, cache, writer.rules.evidence_rule)
        # A trial that chose an edit flatters it, so none is cached for a later audit to reuse.
        runner = services.make_runner(meter, Cache(None), journal, reuse=False)
        yield Bench(
            services, loaded, run, folder, meter, runner, replace(writer, model=model), judge, answers
        )
