"""The calls that a search takes if every edit is tried and one is proved."""

from collections.abc import Sequence

from agent_audit.audit.estimate import Estimate
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.plan import AuditPlan, CasePlan
from agent_audit.audit.services import Services
from agent_audit.models.prices import cost_usd
from agent_audit.patches.failures import Failure
from agent_audit.patches.repair import CHOICE_TRIALS, PROOF_TRIALS
from agent_audit.patches.rerun import LOOKS as RERUN_LOOKS
from agent_audit.patches.triggers import MOST_SIBLING_QUERIES, UNSEEN_QUERIES
from agent_audit.patches.trim import Spare
from agent_audit.patches.writer import MOST_EDITS, MOST_SEEN_CASES
from agent_audit.records.result import SKILL
from agent_audit.records.suite import Assertion, Case
from agent_audit.results.claims import REDUNDANT_TRIALS
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.skill.statements import prose_files
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.compare import MUTANT

_QUESTION_TOKENS, _ANSWER_TOKENS, _CHOICE_TOKENS = 1200, 500, 100
_USUAL_QUERIES = 16


class Pricer:
    def __init__(self, services: Services, loaded: LoadedSkill) -> None:
        self._backends, self._loaded, self._total = services.backends, loaded, Estimate()

    def price_repairs(self, failures: Sequence[Failure]) -> Estimate:
        for failure in failures:
            self._ask("repair", 1)
            self._ask("harm", 1)
            self._ask("unseen", len(failure.cases[:MOST_SEEN_CASES]))
            first = failure.cases[0]
            self._try(first.case, first.assertions, MOST_EDITS * CHOICE_TRIALS + 2 * PROOF_TRIALS)
        return self._rerun() if failures else self._total

    def price_cuts(self, spares: Sequence[Spare]) -> Estimate:
        self._ask("cuts", bool(spares))
        for spare in spares:
            self._ask("reverse", not spare.redundant)
            result, one = spare.tests[0]
            self._try(
                result.case,
                [one.assertion],
                REDUNDANT_TRIALS + 1 + 2 * MUTANT.looks[1][1] * (not spare.redundant),
            )
        return self._rerun() if spares else self._total

    def price_description(self, stored: int, siblings: Sequence[LoadedSkill]) -> Estimate:
        self._ask("queries", not stored)
        self._ask("description", 1)
        self._ask("unseen_queries", 1)
        known = (stored or _USUAL_QUERIES) + MOST_SIBLING_QUERIES * bool(siblings)
        target = self._backends.target.profile
        sent = target.overhead_tokens + sum(
            estimate_tokens(s.skill.description) for s in (self._loaded, *siblings)
        )
        each_usd = cost_usd(target.price, input_tokens=sent, output_tokens=_CHOICE_TOKENS)
        self._total.add("trigger", (1 + MOST_EDITS) * known + 4 * UNSEEN_QUERIES, each_usd)
        return self._rerun()

    def _ask(self, purpose: str, count: int) -> None:
        skill, writer = self._loaded.skill, self._backends.writer.profile
        size = min(
            sum(estimate_tokens(skill.texts[file]) for file in prose_files(skill)), writer.context_tokens
        )
        each_usd = cost_usd(writer.price, input_tokens=size + _QUESTION_TOKENS, output_tokens=_ANSWER_TOKENS)
        self._total.add(purpose, count, each_usd)

    def _try(self, case: Case, assertions: Sequence[Assertion], trials: int) -> None:
        skill = self._loaded.skill
        one = CasePlan(
            case.model_copy(update={"assertions": tuple(assertions)}), (Arm(SKILL, skill),), trials
        )
        self._total.add_plan(
            AuditPlan((), [one], graded=True, mutants="none", triggers=False), skill, self._backends
        )

    def _rerun(self) -> Estimate:
        for case in self._loaded.cases:
            if case.real_assertions:
                self._try(case, case.real_assertions, RERUN_LOOKS[0][0])
        return self._total
