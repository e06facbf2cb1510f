"""The questions that a capable model is asked about one skill."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

from agent_audit.checks.decide import needs_tools
from agent_audit.concurrency import map_ordered
from agent_audit.generate.answers import (
    AssertionsAnswer,
    CaseAnswer,
    ClaimsAnswer,
    FairnessAnswer,
    PickedClaim,
    ReversedRule,
    TasksAnswer,
)
from agent_audit.generate.claims import Reading, is_ban, needs_setup, read_claims, says_something
from agent_audit.generate.cues import find_ordered_words, may_apply, propose_in_code, seems_to_arise
from agent_audit.generate.groups import Room
from agent_audit.generate.proposals import (
    Evidence,
    Proposal,
    distinct,
    mark_unexercised,
    offer_claims,
    read_proposal,
    restate_uncovered,
)
from agent_audit.generate.scope import ReadingPlan, Scope, choose_statements, cut_into_parts
from agent_audit.generate.skill_prompt import SkillPrompt, number_statements, show_part
from agent_audit.models.structured import Question, Shape, StructuredModel
from agent_audit.prompts.render import render
from agent_audit.prompts.stand_ins import show_tools
from agent_audit.prompts.transcript import assistant_side, keep_ends
from agent_audit.records.call import Profile, Provisions
from agent_audit.records.record import digest
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, Claim, Dropped
from agent_audit.skill.excerpt import BYTES_PER_TOKEN
from agent_audit.skill.placeholders import count_positions
from agent_audit.store.assertion_rules import AssertionRules
from agent_audit.text.markdown import INLINE_SHELL

_SAMPLE_CHARS = 24_000
_SHARE_FOR_A_CONVERSATION = 0.25
# The share of the context that one call's statements may take, beside the prefix.
_SHARE_FOR_A_PART = 0.15
# A short skill is mostly rules. Past that length, about one statement in three is.
_SHORT_SKILL, _STATEMENTS_PER_RULE = 40, 3


def name_setting(skill: Skill, target: Profile) -> str:
    """A digest of the skill and target. Assertions chosen under another are never rewritten unasked."""
    return digest(skill.digest, target.label)[:12]


@dataclass(frozen=True)
class Writer:
    """Each method that asks the model raises `CallError` if it gets no answer."""

    model: StructuredModel
    skill: Skill
    target: Profile
    rules: AssertionRules
    # A function, since the packages are known only once the writer has named them.
    provisions: Callable[[], Provisions] = Provisions

    # If every one of a call's statements is a claim, the answer still fits the usual output cap.
    statements_per_call: ClassVar[int] = 80
    # What is read for claims when --cover is not given.
    usual_statements: ClassVar[int] = 400
    situations_per_case: ClassVar[int] = 4
    # An agent's role and mission come first. The rest is mostly templates, which a task should not give away.
    definition_bytes: ClassVar[int] = 12_000
    sizes: ClassVar[Mapping[str, tuple[int, int]]] = {}
    # Whether it can write a simulated user, and stand-ins for services.
    invents_worlds: ClassVar[bool] = True

    @cached_property
    def prompt(self) -> SkillPrompt:
        return number_statements(self.skill, self.model.profile)

    @cached_property
    def setting(self) -> str:
        return name_setting(self.skill, self.target)

    @property
    def has_tools(self) -> bool:
        return "tools" in self.target.abilities

    @property
    def has_shell(self) -> bool:
        return self.target.sandboxed

    @property
    def room(self) -> Room:
        return Room(self.rules.least, self.rules.most, self.situations_per_case)

    def most_assertions(self, case: Case) -> int:
        """The main job has room for each of its steps, unless a person has set the number."""
        return max(self.rules.most, len(case.claims) * (case.main_job and not self.rules.changed))

    def plan_reading(self, scope: Scope | None) -> ReadingPlan:
        statements = self.prompt.statements
        numbers = choose_statements(statements, scope, self.usual_statements)
        if not any(says_something(statements[number - 1]) for number in numbers):
            return ReadingPlan((), {})
        most_bytes = self.model.profile.context_tokens * _SHARE_FOR_A_PART * BYTES_PER_TOKEN
        return cut_into_parts(statements, numbers, self.statements_per_call, most_bytes)

    def count_reading_calls(self, plan: ReadingPlan) -> int:
        return len(plan.parts)

    def guess_claim_count(self, numbers: Sequence[int]) -> int:
        """How many of these statements will prove to be claims."""
        count = sum(says_something(self.prompt.statements[number - 1]) for number in numbers)
        return min(count, _SHORT_SKILL) + max(0, count - _SHORT_SKILL) // _STATEMENTS_PER_RULE

    async def ask(self, prompt: str, facts: Mapping[str, Any], shape: type[Shape], **how: Any) -> Shape:
        how["sizes"] = {**self.sizes, **how.get("sizes", {})}
        facts = {"has_shell": self.has_shell, "packages": self.provisions().packages, **facts}
        return await self.model.ask(Question(prompt, self.prompt.system, facts, shape, **how))

    async def find_claims(self, scope: Scope | None = None) -> Reading:
        """If the scope is one line, a person has called it a rule, so it is one whatever the writer says."""
        plan = self.plan_reading(scope)
        answers = await map_ordered(self._pick_claims, plan.parts)
        if scope is not None and scope.line is not None and not any(answer.claims for answer in answers):
            named = tuple(PickedClaim(n=number, scope="sometimes") for part in plan.parts for number in part)
            answers.append(ClaimsAnswer(claims=named))
        return replace(read_claims(self.skill, self.prompt.statements, answers), unread=plan.unread)

    async def _pick_claims(self, numbers: Sequence[int]) -> ClaimsAnswer:
        return await self._ask_for_claims("claims", numbers)

    async def _ask_for_claims(self, prompt: str, numbers: Sequence[int], **how: Any) -> ClaimsAnswer:
        passages = {number: self.prompt.statements[number - 1] for number in numbers}
        facts = {
            "has_tools": self.has_tools,
            "passages": passages,
            **show_part(self.skill, self.prompt, numbers),
        }
        answer = await self.ask(prompt, facts, ClaimsAnswer, **how)
        return answer.model_copy(
            update={"claims": tuple(pick for pick in answer.claims if pick.n in passages)}
        )

    async def draft_case(self, facts: Mapping[str, Any], omit: Sequence[str], reading: Reading) -> CaseAnswer:
        """It is asked for the fields in `omit` too: another schema would not share the cached prefix.

        Fixed follow-ups would answer whatever was asked, so it briefs a simulated user instead.
        """
        facts = {
            **facts,
            "services": show_tools(self.provisions().stand_ins.mcp),
            "positions": self.skill.kind == "skill" and count_positions(self.skill.body, self.skill.header),
            "inline_shell": self.has_shell and bool(INLINE_SHELL.search(self.skill.body)),
        }
        return await self.ask("case", facts, CaseAnswer, temperature=0.7, omit=["follow_ups"])

    async def propose(self, evidence: Evidence) -> Proposal:
        """Candidates for a case that has no assertions. A person's rules for them outrank what code proposes."""
        if self.rules.changed:
            return await self._ask_for_assertions(evidence, ())
        guessed = self._guess_checks(evidence)
        written = await self._ask_for_assertions(evidence, guessed)
        return self._complete(evidence, replace(written, assertions=[*guessed, *written.assertions]), 0)

    def _guess_checks(self, evidence: Evidence) -> list[Assertion]:
        """What code reads in the claims that no writer has explained. General ones only make up the number."""
        unexplained = tuple(claim for claim in evidence.claims if not self._is_explained(claim))
        checks = distinct(propose_in_code(replace(evidence, claims=unexplained)))
        aimed = sum(one.claim in evidence.case.claims for one in checks)
        return checks[: max(aimed, self.rules.least)] if evidence.own else checks

    def _is_explained(self, claim: Claim) -> bool:
        """False where English cues must stand in for a writer's word."""
        return claim.kind is not None

    def offer_claims(self, case: Case, claims: Sequence[Claim]) -> tuple[Claim, ...]:
        offered = offer_claims(case, claims)
        return tuple(one for one in offered if self._is_explained(one) or may_apply(one, case, offered))

    def _mark(self, assertion: Assertion, evidence: Evidence, unmet: Collection[str]) -> Assertion:
        claim = evidence.find(assertion.claim)
        if claim and not (self._is_explained(claim) or seems_to_arise(claim, evidence)):
            unmet = [claim.id]
        return mark_unexercised(assertion, evidence, unmet)

    def _complete(self, evidence: Evidence, proposal: Proposal, least: int) -> Proposal:
        """Leave each of the case's claims that still lacks an assertion to the judge."""
        present = distinct(proposal.assertions)
        met = tuple(claim for claim in evidence.claims if claim.id not in proposal.unmet or is_ban(claim))
        present += restate_uncovered(replace(evidence, claims=met), present, least)
        marked = [self._mark(one, evidence, proposal.unmet) for one in present]
        # If the message missed every claim, the case is still given something to assert, which counts for none.
        bans = {claim.id for claim in evidence.claims if is_ban(claim)}
        if proposal.unmet and not any(one.exercised or one.claim in bans for one in marked):
            marked.append(Assertion(text="The reply responds to the user's message", exercised=False))
        return replace(proposal, assertions=marked)

    async def propose_more(self, evidence: Evidence, present: Sequence[Assertion]) -> list[Assertion]:
        """Ask for what `present` lacks. Whatever is not grounded in a claim or the expected output is left out."""
        return list((await self._ask_for_assertions(evidence, present)).assertions)

    async def _ask_for_assertions(self, evidence: Evidence, present: Sequence[Assertion]) -> Proposal:
        least = max(1, self.rules.least - len(present))
        case = evidence.case
        facts = {
            "message": evidence.message,
            "sample": self._clip(assistant_side(evidence.answer), whole=case.main_job or case.most_turns > 1),
            "baseline": evidence.baseline and keep_ends(assistant_side(evidence.baseline), _SAMPLE_CHARS),
            "has_turns": case.most_turns > 1,
            "fixed_turns": 1 + len(case.turns),
            "main_job": case.main_job,
            "expected": evidence.case.expected_output,
            "rules": {claim.id: claim.rule for claim in evidence.claims},
            "own": evidence.own and evidence.own.id,
            "aimed": [claim.id for claim in evidence.aimed],
            "present": [assertion.text for assertion in present],
            "suggested": [one.text for one in self._guess_checks(evidence)] if self.rules.changed else [],
            "house_rules": self.rules.text,
            "usual_rules": not self.rules.changed,
            "least": least,
            "most": max(least, self.most_assertions(case) - len(present)),
            "has_tools": self.has_tools,
        }
        answer = await self._draft_assertions(facts)
        named = {name.strip().lower() for name in answer.unmet}
        # A step of the main job that did not come about was left out, which is just what its case is to catch.
        named -= {name.lower() for name in case.claims if case.main_job}
        unmet = {claim.id for claim in evidence.claims if claim.id.lower() in named and needs_setup(claim)}
        read = [read_proposal(entry, evidence) for entry in answer.assertions]
        assertions = [self._mark(one, evidence, unmet) for one in read if isinstance(one, Assertion)]
        return Proposal(assertions, [one for one in read if isinstance(one, Dropped)], unmet)

    def _clip(self, work: str, *, whole: bool) -> str:
        """In a `whole` job or conversation, the steps in the middle matter as much as the ends."""
        room = int(self.model.profile.context_tokens * _SHARE_FOR_A_CONVERSATION * BYTES_PER_TOKEN)
        return keep_ends(work, max(_SAMPLE_CHARS, room * whole))

    def spells_out(self, assertion: Assertion, claims: Sequence[Claim]) -> bool:
        """Whether code's reading of a claim settles that the assertion is fair."""
        return False

    def order_claims(self, message: str, claims: Sequence[Claim]) -> Sequence[Claim]:
        """The claims of a case, with the one that the message is most about first."""
        return claims

    def find_giveaway(self, message: str, claim: Claim) -> str | None:
        """Words in the message that the claim orders the reply to say, if no writer has explained the claim."""
        return None if self._is_explained(claim) else find_ordered_words(message, claim)

    async def _draft_assertions(self, facts: dict[str, Any]) -> AssertionsAnswer:
        """If every rule is unmet, the right list is empty."""
        sizes = {"assertions": (0, 20)}
        return await self.ask("assertions", facts, AssertionsAnswer, temperature=0.2, sizes=sizes)

    async def vet(self, assertion: Assertion, rule: str, message: str, reply: str | None) -> FairnessAnswer:
        """Ask whether a failure of the assertion would be the skill's fault."""
        check = assertion.check
        how = f" (checked by: {check.value})" if check else ""
        if check is not None and needs_tools(check):
            how = f" (checked by: {check.model_dump_json(exclude_defaults=True)})"
        reply = reply and self._clip(reply, whole=True)
        facts = {"rule": rule, "message": message, "assertion": assertion.text + how, "reply": reply}
        is_toolless = reply is not None and not self.has_tools
        omit = () if is_toolless else ("took_a_tool",)
        return await self.ask("vet", facts | {"is_toolless": is_toolless}, FairnessAnswer, omit=omit)

    async def reverse(self, claim: Claim) -> str:
        opposite = (await self.ask("reverse", {"rule": claim.rule}, ReversedRule)).opposite.strip()
        return opposite if opposite not in ("", claim.rule) else f"Do the opposite of this: {claim.rule}"

    async def draft_tasks(self) -> TasksAnswer:
        whole = f"{self.skill.name}: {self.skill.description}\n\n{self.skill.body.strip()}".encode()
        facts = {
            "definition": whole[: self.definition_bytes].decode(errors="ignore"),
            "name": self.skill.name,
        }
        return await self.model.ask(
            Question("tasks", render("tasks_system"), facts, TasksAnswer, 0.7, sizes=self.sizes)
        )
