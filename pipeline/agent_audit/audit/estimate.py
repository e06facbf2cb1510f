"""How many calls an audit will make if all goes well, and about what they will cost."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from agent_audit.audit.context import Services
from agent_audit.audit.load import LoadedSkill, select_cases
from agent_audit.errors import AuditError
from agent_audit.generate.cases import COMPREHENSIVE_CASES, FLASH_CASES
from agent_audit.models.prices import cost_usd
from agent_audit.records.call import Job, Profile
from agent_audit.records.options import Options
from agent_audit.records.suite import Case
from agent_audit.skill.excerpt import choose_excerpt, estimate_tokens
from agent_audit.targets.select import Backends

_REPLY_TOKENS = 500
_INSTRUCTION_TOKENS = 400
_ANSWER_TOKENS = 250
# Claude Code's own prompt and tools, over a short tool loop, with most of it read from the cache.
_AGENT_TOKENS = 14_000
_USUAL_CLAIMS = 8
_USUAL_TASKS = 2
_HEADROOM = 2


@dataclass
class Estimate:
    """Retries, and what the cache will save, are left out. `cost_usd` is None if a price is unknown."""

    calls: Counter[str] = field(default_factory=Counter)
    cost_usd: float | None = 0.0
    known_usd: float = 0.0

    def add(self, purpose: str, count: int, profile: Profile, sent: int, received: int) -> None:
        if count:
            self.add_priced(
                purpose, count, cost_usd(profile.price, input_tokens=sent, output_tokens=received)
            )

    def add_priced(self, purpose: str, count: int, each_usd: float | None) -> None:
        self.calls[purpose] += count
        self.known_usd += count * (each_usd or 0.0)
        self.cost_usd = None if each_usd is None or self.cost_usd is None else self.known_usd


def estimate_audit(
    total: Estimate, loaded: LoadedSkill, options: Options, backends: Backends, *, writes: bool = True
) -> None:
    """Add one skill's audit to `total`. Without `writes`, the writer's calls are someone else's."""
    target, writer, judge = backends.target.profile, backends.writer.profile, backends.judge.profile
    texts = [
        loaded.skill.body,
        *(loaded.skill.texts[p] for p in choose_excerpt(loaded.skill, target).references),
    ]
    skill = sum(map(estimate_tokens, texts))
    cases = select_cases(loaded.cases, options.cases)
    new = _count_new_cases(loaded, options)
    if loaded.scores_all:
        total.add("tasks", writes and bool(new), writer, skill + _INSTRUCTION_TOKENS, _ANSWER_TOKENS)
    elif new and writes:
        total.add("claims", 1, writer, skill + _INSTRUCTION_TOKENS, 2 * _ANSWER_TOKENS)
        total.add("case", new, writer, skill + _INSTRUCTION_TOKENS, _ANSWER_TOKENS)
    overhead = _AGENT_TOKENS if target.runner == "agent" else 0
    judged_tokens = _REPLY_TOKENS + _INSTRUCTION_TOKENS
    for case in [*cases, *[Case(id=0)] * new]:
        scored = loaded.is_scored(case)
        bare = not case.real_assertions and not scored
        trials = options.trials_per_arm + (bare and options.trials_per_arm > 1)
        baselines = trials if options.baseline and not case.protocol and (bare or case.real_assertions) else 0
        prompt = estimate_tokens(case.prompt) + overhead
        if target.runner == "command":
            total.add_priced("trial", trials, backends.target.bound_usd(Job(case, None, target.timeout_s)))
        else:
            total.add("trial", trials, target, skill + prompt, _REPLY_TOKENS)
        total.add("trial", baselines, target, prompt, _REPLY_TOKENS)
        total.add("assertions", bare and writes, writer, skill + 2 * judged_tokens, _ANSWER_TOKENS)
        if options.grade and (bare or any(one.judged for one in case.real_assertions)):
            total.add("judge", trials + baselines, judge, judged_tokens, _ANSWER_TOKENS)
        if options.grade and scored and loaded.rubric is not None:
            total.add(
                "scores", trials * loaded.rubric.judge_runs, judge, skill + judged_tokens, _ANSWER_TOKENS
            )
    if options.tries_mutants:
        from agent_audit.variants.mutants import LOOKS

        claims = len(loaded.suite.claims) or (_USUAL_CLAIMS if new else 0)
        total.add("trial", claims * LOOKS[-1], target, skill + overhead, _REPLY_TOKENS)


def _count_new_cases(loaded: LoadedSkill, options: Options) -> int:
    if options.frozen or (loaded.cases and not options.extend):
        return 0
    if loaded.scores_all:
        return _USUAL_TASKS
    return FLASH_CASES[1] if options.mode == "flash" else COMPREHENSIVE_CASES[0]


def require_price(profile: Profile, remedy: str) -> None:
    if profile.price is None:
        raise AuditError(
            f"The price of {profile.model} is not known, so a budget cannot hold. Give it in dollars per "
            f"million tokens: {remedy}."
        )


def hold_to_budget(services: Services, estimate: Callable[[], Estimate]) -> None:
    """If the audit is not expected to fit, ask for more; failing that, refuse it before anything is spent."""
    budget = services.scheduler.budget
    # Most of a resumed or reused run is already paid for.
    if budget.ceiling_usd is None or services.options.resume or services.options.reuse:
        return
    if (expected_usd := estimate().known_usd) <= budget.ceiling_usd:
        return
    excess = f"the estimate, ${expected_usd:.4g}, is above the ceiling of ${budget.ceiling_usd:g}"
    roomy_usd = round(expected_usd * _HEADROOM + 0.005, 2)
    if services.progress.confirm(f"{excess.capitalize()}. Raise the ceiling to ${roomy_usd:g}?"):
        budget.ceiling_usd = roomy_usd
    else:
        budget.refusal = f"{excess}, so nothing was spent. Raise --budget."
