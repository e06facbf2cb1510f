"""What the searches for a patch share. Each runs on an audit's context, in a folder of its own."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.audit.context import Context, make_context
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.plan import AuditPlan, CasePlan
from agent_audit.audit.services import Services
from agent_audit.grading.grades import grade_trials
from agent_audit.models.remembering import remember
from agent_audit.prompts.transcript import assistant_side, keep_ends, show_situation
from agent_audit.records.patch import Item, PatchKind, PatchPlan, Sample, Side
from agent_audit.records.result import SKILL, Count
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.records.trial import Trial
from agent_audit.store.cache import Cache
from agent_audit.store.paths import PLAN_FILE
from agent_audit.store.runs import hold_folder, list_numbered, make_side_folder, peek_record
from agent_audit.store.spending import read_spending
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.compare_arms import Site, Tally

_SHOWN_CHARS = 8000


@dataclass(frozen=True)
class Found:
    """What a search ends with. `patched` is None if it proved nothing.

    `case` reproduces the fault that the patch mends, and `claim` is the rule that it tests, if that is new.
    """

    items: Sequence[Item]
    patched: Skill | None = None
    notes: Sequence[str] = ()
    missable_loss: float | None = None
    rerun_calls: int = 0
    case: Case | None = None
    claim: Claim | None = None


def list_searches(runs: Path, kind: PatchKind) -> Iterator[tuple[Path, PatchPlan]]:
    """Newest first."""
    for folder in list_numbered(runs, _name_folder(kind)):
        if (plan := peek_record(folder / PLAN_FILE, PatchPlan)) and plan.kind == kind:
            yield folder, plan


def _name_folder(kind: PatchKind) -> str:
    return "trim" if kind == "trim" else "fix"


@contextmanager
def open_search(services: Services, loaded: LoadedSkill, plan: PatchPlan) -> Iterator[Context]:
    """The suite is frozen. The cache is the search's own: a trial that chose an edit would flatter a later audit."""
    runs, resume = loaded.paths.runs, services.options.resume
    path = next((one for one, was in list_searches(runs, plan.kind) if resume and was == plan), None)
    path = path or make_side_folder(runs, _name_folder(plan.kind))
    with hold_folder(path, plan) as folder, closing(Cache(path / loaded.paths.cache.name)) as cache:
        spent = read_spending(path)
        services.scheduler.budget.spent_usd += spent.held_usd + spent.paid_usd
        services = replace(services, options=replace(services.options, frozen=True))
        loaded = replace(loaded, hides_mock=not services.backends.writer.profile.mock)
        context = make_context(services, loaded, folder, cache)
        # A resumed search must get the same edits and cases again, or its saved trials would be of no use.
        yield replace(context, writer=replace(context.writer, model=remember(context.writer.model, cache)))


def plan_work(skill: Skill, questions: Sequence[str], trials: Sequence[tuple[Case, int]]) -> AuditPlan:
    """The writer's `questions`, and so many `trials` of each case."""
    cases = [CasePlan(case, (control_of(skill),), count) for case, count in trials]
    return AuditPlan((), cases, graded=True, mutants="none", triggers=False, opening=tuple(questions))


def open_site(context: Context, case: Case, assertions: Sequence[Assertion], step: str = "") -> Site:
    """Each `step` has trials of its own, so that those which chose something never count in its proof.

    Raises `AuditError` if an input of the case is missing.
    """
    case = case.model_copy(update={"id": f"{step}:{case.id}"}) if step else case
    return Site(case, context.open_trials(case), tuple(assertions))


def control_of(skill: Skill) -> Arm:
    return Arm(SKILL, skill)


def arm_of(patched: Skill) -> Arm:
    return Arm(f"patch:{patched.digest[:8]}", patched)


def count_passes(tally: Tally) -> Count:
    return Count(passes=sum(tally.whole), trials=len(tally.whole))


def spell_p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


async def show_samples(context: Context, sites: Sequence[Site], arm: Arm) -> tuple[Sample, ...]:
    """The first reply of each arm, so that the pairs shown are not picked for how they came out."""
    samples = []
    for site in sites:
        pair = [trial for label in (SKILL, arm.label) for trial in site.trials.answered(label)[:1]]
        if len(pair) == 2:
            before, after = [await show_side(context, site, trial) for trial in pair]
            samples.append(Sample(message=show_message(site), before=before, after=after))
    return tuple(samples)


def show_message(site: Site) -> str:
    return keep_ends(show_situation(site.trials.job), _SHOWN_CHARS)


async def show_side(context: Context, site: Site, trial: Trial) -> Side:
    (row,) = await grade_trials(context.grader.judge, site.trials.job, [trial], site.assertions)
    passes = [grade and grade.passed for grade in row]
    passed = False if False in passes else None if None in passes else True
    return Side(reply=keep_ends(assistant_side(trial.answer), _SHOWN_CHARS), passed=passed)
