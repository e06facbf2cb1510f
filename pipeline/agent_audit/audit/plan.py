"""The list of an audit's work. The run carries it out, and the estimate prices it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_audit.audit.load import LoadedSkill, select_cases
from agent_audit.generate.cases import choose_claims
from agent_audit.generate.writer import Writer
from agent_audit.records.call import Profile
from agent_audit.records.options import Mutants, Options
from agent_audit.records.result import BASELINE, SKILL
from agent_audit.records.rubric import Rubric
from agent_audit.records.suite import Case, Claim
from agent_audit.store.suite import is_real
from agent_audit.store.suite_edits import hold_place
from agent_audit.trials.case_trials import Arm

_USUAL_TASKS = 2


@dataclass(frozen=True, slots=True)
class CasePlan:
    """`arms` starts with the skill's own. With a `rubric`, the case is scored by it."""

    case: Case
    arms: tuple[Arm, ...]
    repeats: int
    rubric: Rubric | None = None

    @property
    def lacks_assertions(self) -> bool:
        return not self.case.real_assertions and self.rubric is None


@dataclass(frozen=True)
class AuditPlan:
    """A case that is still `planned` is written first. `opening` names a call to the writer that comes before all."""

    claims: tuple[Claim, ...]
    cases: Sequence[CasePlan]
    graded: bool
    mutants: Mutants
    triggers: bool
    opening: str | None = None


def plan_audit(
    loaded: LoadedSkill, options: Options, target: Profile, unwritten: Sequence[Case] = ()
) -> AuditPlan:
    """The cases that were asked for and the `unwritten` ones, in the suite's order."""
    cases = select_cases(loaded.cases, options.cases)
    if unwritten:
        places = {case.id: place for place, case in enumerate(loaded.suite.evals)}
        cases = sorted([*cases, *unwritten], key=lambda case: places.get(case.id, len(places)))
    return AuditPlan(
        claims=loaded.suite.claims,
        cases=[plan_case(case, loaded, options, target) for case in cases],
        graded=options.grade,
        mutants=(options.mutants or ("none" if options.mode == "flash" else "all"))
        if options.grade
        else "none",
        triggers=options.mode == "comprehensive" and options.grade,
    )


def plan_case(case: Case, loaded: LoadedSkill, options: Options, target: Profile) -> CasePlan:
    rubric, repeats = loaded.rubric if loaded.is_scored(case) else None, options.trials_per_arm
    bare = not case.real_assertions
    # One trial an arm cannot show lift, so a slow target's baseline serves only to choose assertions.
    limit = target.baseline_tokens if repeats == 1 and (bare or case.selected_on) else None
    useless = (rubric is not None) if bare else (limit is not None)
    baseline = (
        [Arm(BASELINE, None, limit)] if options.baseline and case.rules.compared and not useless else []
    )
    return CasePlan(case, (Arm(SKILL, loaded.skill), *baseline), repeats, rubric)


def wants_new_cases(loaded: LoadedSkill, options: Options) -> bool:
    """True for a skill with no tests, one with placeholders, and when asked to extend."""
    return not (options.frozen or loaded.foreign) and bool(
        not loaded.cases or options.extend or _blanks(loaded)
    )


def choose_new_cases(loaded: LoadedSkill, options: Options, claims: Sequence[Claim]) -> list[Case]:
    """A placeholder for each case to write."""
    chosen = choose_claims(claims, loaded.own_cases, options.mode) if claims else []
    fills_blanks = loaded.cases and not options.extend
    return [hold_place(claim) for claim in (chosen[: len(_blanks(loaded))] if fills_blanks else chosen)]


def foresee_audit(loaded: LoadedSkill, options: Options, writer: Writer) -> AuditPlan:
    """The plan before any call. Claims that are still to be found are guessed from the skill's statements."""
    if not wants_new_cases(loaded, options):
        return plan_audit(loaded, options, writer.target)
    if loaded.scores_all:
        tasks = [Case(id=0, protocol="rubric")] * _USUAL_TASKS
        return replace(plan_audit(loaded, options, writer.target, tasks), opening="tasks")
    claims = loaded.suite.claims
    claims += tuple(Claim(id=f"?{n}", quote="?") for n in range(len(claims), writer.guess_claim_count()))
    unwritten = [case for case in loaded.suite.evals if case.planned] or choose_new_cases(
        loaded, options, claims
    )
    return replace(plan_audit(loaded, options, writer.target, unwritten), claims=claims, opening="claims")


def _blanks(loaded: LoadedSkill) -> list[Case]:
    """A planned case is for a claim, so no task of a rubric takes its place."""
    empty = (case for case in loaded.suite.evals if not is_real(case) and not case.real_assertions)
    return [case for case in empty if not (loaded.scores_all and case.planned)]
