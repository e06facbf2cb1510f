"""The list of an audit's work. The run carries it out, and the estimate prices it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_audit.audit.load import LoadedSkill, edits_to_test, select_cases
from agent_audit.audit.stand_ins import wants_stand_ins
from agent_audit.changes.claims import follow_claims
from agent_audit.changes.plan import WATCHING_CALLS, list_edits_to_read
from agent_audit.changes.stored import Watch, choose_earlier
from agent_audit.generate.claims import Reading
from agent_audit.generate.groups import choose_steps, cover_claims, group_claims
from agent_audit.generate.scope import Scope, read_scope
from agent_audit.generate.writer import Writer, name_setting
from agent_audit.records.call import Profile
from agent_audit.records.options import Mutants, Options
from agent_audit.records.result import BASELINE, SKILL
from agent_audit.records.rubric import Rubric
from agent_audit.records.suite import Case, Claim, User
from agent_audit.skill.excerpt import find_unseen_files
from agent_audit.skill.needs import guess_needs
from agent_audit.store.suite import is_real
from agent_audit.store.suite_edits import hold_place
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.compare import for_side_effects

_USUAL_TASKS, _USUAL_ASSERTIONS, _USUAL_QUESTIONS = 2, 4, 4


@dataclass(frozen=True, slots=True)
class CasePlan:
    """`arms` starts with the skill's own. With a `rubric`, the case is scored by it.

    `recalled` counts the baseline trials that the cache should hold, with their grades.
    With a `watch`, it is compared with the skill as it was before its edits.
    """

    case: Case
    arms: tuple[Arm, ...]
    repeats: int
    rubric: Rubric | None = None
    recalled: int = 0
    watch: Watch | None = None

    @property
    def first_trials(self) -> list[tuple[Arm, int]]:
        """Each arm that runs before anything is graded, with its count of trials."""
        own, *others = ((arm, self.repeats) for arm in self.arms)
        if self.watch is None or not self.watch.close:
            return [own, *others]
        return [(own[0], max(self.repeats, self.watch.first_trials)), *others, (self.watch.earlier, 1)]

    @property
    def lacks_assertions(self) -> bool:
        return not self.case.real_assertions and self.rubric is None


@dataclass(frozen=True)
class AuditPlan:
    """A case that is still `planned` is written first. `opening` names the writer's calls that come before all."""

    claims: tuple[Claim, ...]
    cases: Sequence[CasePlan]
    graded: bool
    mutants: Mutants
    triggers: bool
    opening: tuple[str, ...] = ()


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
        cases=_add_watches(
            [plan_case(case, loaded, options, target) for case in cases], loaded, options, target
        ),
        graded=options.grade,
        mutants=(options.mutants or ("none" if options.mode == "flash" or options.cover else "all"))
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
    versions = (loaded.skill, loaded.changes.old) if loaded.changes else (loaded.skill,)
    ran_before = case.selected_with is not None and case.selected_with in (
        name_setting(one, target) for one in versions
    )
    recalled = len(baseline) if ran_before and options.cache and loaded.paths.cache.exists() else 0
    return CasePlan(case, (Arm(SKILL, loaded.skill), *baseline), repeats, rubric, recalled)


def _add_watches(
    plans: list[CasePlan], loaded: LoadedSkill, options: Options, target: Profile
) -> list[CasePlan]:
    """After an edit, as many cases are watched closely as their part of the allowance has room for."""
    if not (loaded.changes and edits_to_test(loaded, options) and list_edits_to_read(loaded.changes)):
        return plans
    earlier, left = choose_earlier(loaded.changes), math.inf if options.edits == "all" else WATCHING_CALLS
    policy = for_side_effects(sum(len(one.case.real_assertions) or _USUAL_ASSERTIONS for one in plans))
    watches, watched = {close: Watch(earlier, policy, close) for close in (True, False)}, []
    for plan in plans:
        if plan.case.rules.compared:
            calls, is_judged = (
                count_trial_calls(plan.case, target).total(),
                any(one.judged for one in plan.case.real_assertions),
            )
            more = calls + max(watches[True].first_trials - plan.repeats, 0) * (calls + is_judged)
            # Assertions that are still to be chosen will suit the new version, so they would show little.
            close = more <= left and not plan.lacks_assertions
            plan, left = replace(plan, watch=watches[close]), left - more * close
        watched.append(plan)
    return watched


def foresee_user(case: Case) -> Case:
    """A dialogue that is still to be written is given a user of the usual size."""
    if not (case.planned and "dialogue" in case.needs):
        return case
    asked = _USUAL_QUESTIONS * (2 if case.main_job else 1)
    return case.model_copy(update={"user": User(goal=case.prompt, facts=("",) * asked)})


def count_trial_calls(case: Case, target: Profile) -> Counter[str]:
    """The calls that one trial is expected to make, by purpose. An agent's whole conversation counts as one."""
    case = foresee_user(case)
    calls = Counter(trial=1 if "tools" in target.abilities else case.expected_turns)
    if case.user is not None:
        calls.update(user=case.expected_turns - len(case.turns), user_review=1)
    return calls


def wants_new_cases(loaded: LoadedSkill, options: Options) -> bool:
    """True for a skill with no tests, one with placeholders, and when asked to extend or cover."""
    return not (options.frozen or loaded.foreign) and bool(
        not loaded.cases
        or options.extend
        or options.cover
        or _blanks(loaded)
        or (loaded.replaces_mock and not options.cases)
    )


def find_open_claims(loaded: LoadedSkill, claims: Sequence[Claim], scope: Scope | None) -> list[Claim]:
    """Those that still stand in the skill, within the scope."""
    located = follow_claims(loaded.skill, claims, loaded.changes)
    return [
        one.claim for one in located if not one.stale and any(map((scope or Scope()).includes, one.places))
    ]


def choose_new_cases(
    loaded: LoadedSkill, options: Options, writer: Writer, claims: Sequence[Claim], reading: Reading
) -> list[Case]:
    """A placeholder for each case to write, the main job first. None is for a claim that the target is never shown."""
    unseen = find_unseen_files(loaded.skill, writer.target)
    claims = [claim for claim in claims if claim.file not in unseen]
    wants_main = (
        bool(reading.job) and not options.cover and not any(case.main_job for case in loaded.own_cases)
    )
    steps = choose_steps(claims, reading.steps) if wants_main else []
    if options.cover:
        groups = cover_claims(claims, loaded.own_cases, writer.room)
    else:
        # Where the main job cannot run, other cases must still reach its claims.
        can_run = writer.has_tools or not reading.needs
        rest = [claim for claim in claims if not (can_run and claim in steps)] or claims
        groups = (
            group_claims(rest, loaded.own_cases, options.mode, writer.room, bool(steps)) if claims else []
        )
        groups = [steps, *groups] if steps else groups
    if loaded.cases and not (options.extend or options.cover or loaded.replaces_mock):
        groups = groups[: len(_blanks(loaded))]
    needs = ("dialogue",) if reading.asks_first and writer.invents_worlds else ()
    return [
        hold_place(*group).model_copy(update={"needs": needs, "main_job": wants_main and group is groups[0]})
        for group in groups
    ]


def foresee_audit(loaded: LoadedSkill, options: Options, writer: Writer) -> AuditPlan:
    """The plan before any call. Claims that are still to be found are guessed from the skill's statements."""
    plan = _foresee_cases(loaded, options, writer)
    return replace(plan, opening=("services",) * wants_stand_ins(loaded, options, writer) + plan.opening)


def _foresee_cases(loaded: LoadedSkill, options: Options, writer: Writer) -> AuditPlan:
    if not wants_new_cases(loaded, options):
        return plan_audit(loaded, options, writer.target)
    if loaded.scores_all:
        tasks = [Case(id=0, protocol="rubric")] * _USUAL_TASKS
        return replace(plan_audit(loaded, options, writer.target, tasks), opening=("tasks",))
    scope = read_scope(options.cover, loaded.skill)
    reading, claims = writer.plan_reading(scope), find_open_claims(loaded, loaded.suite.claims, scope)
    unseen, by_file = find_unseen_files(loaded.skill, writer.target), defaultdict(list)
    for number in (number for part in reading.parts for number in part):
        by_file[writer.prompt.statements[number - 1].file].append(number)
    # If a writer has listed the claims before, only the ends of the files that it did not reach hold new ones.
    was_read = any(case.generated for case in loaded.own_cases)
    new = [
        number
        for file, numbers in by_file.items()
        if file not in unseen
        for number in numbers[max(0, len(numbers) - loaded.suite.unread.get(file, 0)) if was_read else 0 :]
    ]
    guess = writer.guess_claim_count(new) - (0 if was_read else len(claims))
    guess = max(guess, scope is not None and scope.line is not None and not claims)
    claims += [Claim(id=f"?{n}", quote="?") for n in range(guess)]
    planned = [case for case in loaded.suite.evals if case.planned]
    guessed = Reading((), asks_first="dialogue" in guess_needs(loaded.skill))
    plan = plan_audit(
        loaded, options, writer.target, planned or choose_new_cases(loaded, options, writer, claims, guessed)
    )
    return replace(plan, claims=tuple(claims), opening=("claims",) * writer.count_reading_calls(reading))


def _blanks(loaded: LoadedSkill) -> list[Case]:
    """A planned case is for a claim, so no task of a rubric takes its place."""
    empty = (case for case in loaded.suite.evals if not is_real(case) and not case.real_assertions)
    return [case for case in empty if not (loaded.scores_all and case.planned)]
