"""How many calls a plan takes if all goes well, and about what they cost."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from agent_audit.audit.call_cap import choose_call_cap, describe_call_cap, list_unpriced
from agent_audit.audit.load import LoadedSkill, edits_to_test
from agent_audit.audit.plan import AuditPlan, count_trial_calls, foresee_audit, foresee_user
from agent_audit.audit.services import Services
from agent_audit.audit.triggers import can_test_triggers
from agent_audit.changes.plan import (
    LEAST_CALLS,
    MOST_CALLS,
    SPARE_CALLS,
    TRIGGER_CALLS,
    WRITER_CALLS,
    ReviewPlan,
    cut_into_parts,
    list_edits_to_read,
)
from agent_audit.models.prices import cost_usd, is_cached
from agent_audit.models.scheduler import Meter
from agent_audit.records.call import Job, Profile
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case
from agent_audit.skill.excerpt import choose_excerpt, estimate_tokens
from agent_audit.skill.locate import locate_claims
from agent_audit.targets.select import Backends

_REPLY_TOKENS = 500
_INSTRUCTION_TOKENS = 400
_ANSWER_TOKENS = 250
_USER_TOKENS = 80
_CLAIMS_TOKENS = 1000
_JUDGED_TOKENS = _REPLY_TOKENS + _INSTRUCTION_TOKENS
# The claims of a case share their mutants: 7 trials and one more each if all are guarded, 20 or more if not.
_TRIALS_PER_MUTATED_CLAIM = {"none": 0, "delete": 3, "all": 4}
_TRIALS_PER_CHANGE = 6
# The first calls of a run start together, before anything is cached, and writing to the cache costs extra.
_CACHED_SHARE = 0.75
# An agent opens only the files that its case calls for.
_SHARE_OPENED = 1 / 3
_HEADROOM = 2


@dataclass
class Estimate:
    """Retries and most saved trials are left out. `cost_usd` is None if a price is unknown."""

    calls: Counter[str] = field(default_factory=Counter)
    cost_usd: float | None = 0.0
    known_usd: float = 0.0

    def add(self, purpose: str, count: int, each_usd: float | None) -> None:
        if count:
            self.calls[purpose] += count
            self.known_usd += count * (each_usd or 0.0)
            self.cost_usd = None if each_usd is None or self.cost_usd is None else self.known_usd

    def add_trials(self, case: Case, count: int, skill_tokens: int, backends: Backends) -> None:
        """So many trials of the case, with its simulated user's calls. Judging them is not included."""
        case = foresee_user(case)
        target, turns = backends.target.profile, case.expected_turns
        # On average, a turn is sent half of the conversation.
        said = estimate_tokens(case.prompt) + (turns - 1) * _REPLY_TOKENS // 2
        if target.flat_price:
            usd = backends.target.bound_usd(Job(case, None, target.timeout_s))
        else:
            # An agent opens the skill after the user's message, so only its own later turns find that cached.
            own = 0 if target.skill_in_prompt else skill_tokens // turns
            shared = skill_tokens - own + target.overhead_tokens
            usd = _price(target, own + said, _REPLY_TOKENS, shared)
        user_usd = _price(backends.writer.profile, said + _JUDGED_TOKENS, _USER_TOKENS)
        for purpose, calls in count_trial_calls(case, target).items():
            self.add(purpose, count * calls, usd and usd * turns / calls if purpose == "trial" else user_usd)

    def add_plan(
        self, plan: AuditPlan, skill: Skill, backends: Backends, *, writes: bool = True
    ) -> "Estimate":
        """Without `writes`, the writer's calls are someone else's."""
        target, writer, judge = backends.target.profile, backends.writer.profile, backends.judge.profile
        size, in_trial = _measure(skill, writer), _measure_trial(skill, target)
        writer_usd, judge_usd = _price(writer, _JUDGED_TOKENS, shared=size), _price(judge, _JUDGED_TOKENS)

        for purpose in plan.opening * writes:
            self.add(purpose, 1, _price(writer, size + _JUDGED_TOKENS, _CLAIMS_TOKENS))
        judged_cases = 0
        for one in plan.cases:
            self.add("case", one.case.planned and writes, writer_usd)
            # The trial that chooses a case's assertions is left out of the statistics, so one more is run.
            trials = one.repeats + (one.lacks_assertions and one.repeats > 1)
            for arm in one.arms:
                count, sent = (trials - one.recalled, 0) if arm.skill is None else (trials, in_trial)
                self.add_trials(one.case, count, sent, backends)
            if one.watch and one.watch.close:
                more = max(one.watch.first_trials - trials, 0)
                self.add_trials(one.case, more + 1, in_trial, backends)
                trials += more
            self.add("assertions", one.lacks_assertions and writes, writer_usd)
            judged = one.lacks_assertions or any(assertion.judged for assertion in one.case.real_assertions)
            judged_cases += judged
            self.add(
                "judge",
                (plan.graded and judged) * (trials + (len(one.arms) - 1) * one.repeats - one.recalled),
                judge_usd,
            )
            # Until the main job has run, the judge is asked whether anything kept the assistant from it.
            self.add("judge", plan.graded and one.case.main_job and one.lacks_assertions, judge_usd)
            if plan.graded and one.rubric is not None:
                self.add("scores", trials * one.rubric.judge_runs, _price(judge, size + _JUDGED_TOKENS))
        mutated = len(plan.claims) * _TRIALS_PER_MUTATED_CLAIM[plan.mutants]
        self.add_trials(Case(id=0), mutated, in_trial, backends)
        # Code decides about half of the claims of a case that has some assertion for the judge.
        self.add("judge", mutated * judged_cases // (2 * len(plan.cases) or 1), judge_usd)
        return self

    def add_settling(self, plan: AuditPlan, skill: Skill, backends: Backends) -> None:
        """A stored case that tests words which are gone is expected to fall, and so to need a second look."""
        gone = {one.claim.id for one in locate_claims(skill, plan.claims) if one.stale}
        for one in plan.cases:
            falling = [check for check in one.case.real_assertions if one.case.claim_of(check) in gone]
            if one.watch and falling:
                had = max(one.repeats, one.watch.first_trials) + one.watch.close
                more = max(sum(one.watch.policy.looks[1]) - had, 0)
                self.add_trials(one.case, more, _measure_trial(skill, backends.target.profile), backends)
                judged = any(check.judged for check in falling)
                self.add("judge", more * judged, _price(backends.judge.profile, _JUDGED_TOKENS))

    def add_review(self, plan: ReviewPlan, services: Services) -> None:
        backends, skill = services.backends, plan.difference.new
        writer, size = backends.writer.profile, _measure(skill, backends.writer.profile)
        for part in plan.parts:
            listed = sum(item.size for item in part) // 4
            self.add("changes", 1, _price(writer, size + listed + _JUDGED_TOKENS, _CLAIMS_TOKENS))
        options, left = services.options, math.inf if plan.allowance is None else plan.allowance
        has_intent = options.intent or (options.intent is None and options.since)
        self.add("intent", bool(plan.parts and has_intent), _price(writer, 2 * _JUDGED_TOKENS))
        tests = int(min(plan.likely_changes, left // (WRITER_CALLS + 2 * _TRIALS_PER_CHANGE)))
        for purpose in ("situation", "case"):
            self.add(purpose, tests, _price(writer, _JUDGED_TOKENS, shared=size))
        self.add_trials(
            Case(id=0), tests * _TRIALS_PER_CHANGE, _measure_trial(skill, backends.target.profile), backends
        )
        self.add("judge", tests * _TRIALS_PER_CHANGE, _price(backends.judge.profile, _JUDGED_TOKENS))
        left -= tests * (WRITER_CALLS + 2 * _TRIALS_PER_CHANGE)
        if plan.changes_loading and can_test_triggers(services, skill) and left >= TRIGGER_CALLS:
            target = backends.target.profile
            self.add(
                "trigger", TRIGGER_CALLS, _price(target, _USER_TOKENS, _USER_TOKENS, target.overhead_tokens)
            )


def _measure(skill: Skill, profile: Profile, *, opened: float = 1) -> int:
    """The tokens of the skill that a call is sent, if it takes in the share `opened` of its other files."""
    others = (skill.texts[path] for path in choose_excerpt(skill, profile).references)
    return estimate_tokens(skill.body) + round(opened * sum(map(estimate_tokens, others)))


def _measure_trial(skill: Skill, target: Profile) -> int:
    return _measure(skill, target, opened=1 if target.skill_in_prompt else _SHARE_OPENED)


def plan_review(plan: AuditPlan, loaded: LoadedSkill, services: Services) -> ReviewPlan | None:
    """None if there are no edits to test. The changes get what the stored cases leave of the allowance."""
    difference = loaded.changes
    if difference is None or not edits_to_test(loaded, services.options):
        return None
    stored = Estimate().add_plan(replace(plan, mutants="none"), loaded.skill, services.backends).calls.total()
    allowance = (
        None if services.options.edits == "all" else max(MOST_CALLS - SPARE_CALLS - stored, LEAST_CALLS)
    )
    parts = cut_into_parts(list_edits_to_read(difference), difference, services.backends.writer.profile)
    return ReviewPlan(difference, parts, allowance)


def _price(profile: Profile, sent: int, received: int = _ANSWER_TOKENS, shared: int = 0) -> float | None:
    """`shared` counts the tokens before those `sent`, which many calls have in common."""
    thought = min(profile.reasoning_tokens, max(profile.output_tokens - received, 0))
    cached = round(shared * _CACHED_SHARE) if is_cached(profile.price) else 0
    return cost_usd(
        profile.price,
        input_tokens=sent + shared - cached,
        output_tokens=received + thought,
        cache_read_tokens=cached,
    )


def estimate_audits(services: Services, skills: Sequence[LoadedSkill]) -> Estimate:
    total = Estimate()
    for loaded in skills:
        plan = foresee_audit(loaded, services.options, services.choose_writer(loaded, Meter()))
        total.add_plan(plan, loaded.skill, services.backends)
        if review := plan_review(plan, loaded, services):
            total.add_review(review, services)
            total.add_settling(plan, loaded.skill, services.backends)
    return total


def find_excess(services: Services, estimate: Callable[[], Estimate]) -> str | None:
    """If the work ahead is not expected to fit the budget, ask for more. Failing that, say by how much."""
    budget = services.scheduler.budget
    # Most of a resumed or reused run is already paid for.
    if budget.ceiling_usd is None or services.options.resume or services.options.reuse:
        return None
    if (expected_usd := budget.spent_usd + estimate().known_usd) <= budget.ceiling_usd:
        return None
    excess = f"the estimate, ${expected_usd:.4g}, is above the ceiling of ${budget.ceiling_usd:g}"
    roomy_usd = round(expected_usd * _HEADROOM + 0.005, 2)
    if not services.progress.confirm(f"{excess.capitalize()}. Raise the ceiling to ${roomy_usd:g}?"):
        return excess
    budget.ceiling_usd = roomy_usd
    return None


def hold_to_budget(services: Services, estimate: Callable[[], Estimate]) -> None:
    """Refuse every paid call of a command that is not expected to fit."""
    estimate, backends = cache(estimate), services.backends
    if excess := find_excess(services, estimate):
        services.scheduler.budget.refusal = f"{excess}, so nothing was spent. Raise --budget."
    if list_unpriced(backends) and (cap := choose_call_cap(backends, estimate().calls.total())):
        services.scheduler.call_cap.most = cap
        services.progress.say(describe_call_cap(backends, cap))
