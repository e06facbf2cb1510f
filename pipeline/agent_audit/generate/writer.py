"""The questions that a capable model is asked about one skill."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from agent_audit.generate.answers import (
    AssertionsAnswer,
    CaseAnswer,
    ClaimsAnswer,
    FairnessAnswer,
    ReversedRule,
    TasksAnswer,
)
from agent_audit.generate.claims import Reading, read_claims, says_something
from agent_audit.generate.proposals import Evidence, ground, propose_in_code, restate_uncovered
from agent_audit.generate.skill_prompt import SkillPrompt, number_statements
from agent_audit.models.structured import Question, Shape, StructuredModel
from agent_audit.prompts.render import render
from agent_audit.prompts.transcript import assistant_side
from agent_audit.records.call import Profile
from agent_audit.records.record import digest
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Claim
from agent_audit.store.assertion_rules import AssertionRules

_SAMPLE_CHARS = 24_000


@dataclass(frozen=True)
class Writer:
    """Each method that asks the model raises `CallError` if it gets no answer."""

    model: StructuredModel
    skill: Skill
    target: Profile
    rules: AssertionRules

    most_claims: ClassVar[int] = 40
    # An agent's role and mission come first. The rest is mostly templates, which a task should not give away.
    definition_bytes: ClassVar[int] = 12_000
    sizes: ClassVar[Mapping[str, tuple[int, int]]] = {}

    @cached_property
    def prompt(self) -> SkillPrompt:
        return number_statements(self.skill, self.model.profile)

    @cached_property
    def setting(self) -> str:
        """A digest of the skill and target. Assertions chosen under another are never rewritten unasked."""
        return digest(self.skill.digest, self.target.label)[:12]

    @property
    def has_tools(self) -> bool:
        return "tools" in self.target.abilities

    def guess_claim_count(self) -> int:
        return min(self.most_claims, sum(map(says_something, self.prompt.statements)))

    async def ask(self, prompt: str, facts: Mapping[str, Any], shape: type[Shape], **how: Any) -> Shape:
        how["sizes"] = {**self.sizes, **how.get("sizes", {})}
        return await self.model.ask(Question(prompt, self.prompt.system, facts, shape, **how))

    async def find_claims(self) -> Reading:
        most = self.guess_claim_count()
        answer = await self._pick_claims(most) if most else ClaimsAnswer(claims=())
        return read_claims(self.skill, self.prompt.statements, answer, self.most_claims)

    async def _pick_claims(self, most: int) -> ClaimsAnswer:
        facts = {"most": most, "has_tools": self.has_tools, "passages": self.prompt.statements}
        return await self.ask("claims", facts, ClaimsAnswer, sizes={"claims": (0, most)})

    async def draft_case(self, facts: Mapping[str, Any], omit: Sequence[str], reading: Reading) -> CaseAnswer:
        return await self.ask("case", facts, CaseAnswer, temperature=0.7, omit=omit)

    async def propose(self, evidence: Evidence) -> list[Assertion]:
        """Candidates for a case that has no assertions. A person's rules for them outrank what code proposes."""
        if self.rules.changed:
            return await self.propose_more(evidence, ())
        proposed = propose_in_code(evidence)
        proposed += await self.propose_more(evidence, proposed)
        return proposed + restate_uncovered(evidence, proposed, 0)

    async def propose_more(self, evidence: Evidence, present: Sequence[Assertion]) -> list[Assertion]:
        """Ask for what `present` lacks. Whatever is not grounded in a claim or the expected output is left out."""
        least = max(1, self.rules.least - len(present))
        facts = {
            "message": evidence.message,
            "sample": assistant_side(evidence.answer)[:_SAMPLE_CHARS],
            "baseline": evidence.baseline and assistant_side(evidence.baseline)[:_SAMPLE_CHARS],
            "expected": evidence.case.expected_output,
            "rules": {claim.id: claim.rule for claim in evidence.claims},
            "own": evidence.own and evidence.own.id,
            "present": [assertion.text for assertion in present],
            "suggested": [one.text for one in propose_in_code(evidence)] if self.rules.changed else [],
            "house_rules": self.rules.text,
            "least": least,
            "most": max(least, self.rules.most - len(present)),
            "has_tools": self.has_tools,
        }
        answer = await self._draft_assertions(facts)
        return [one for entry in answer.assertions if (one := ground(entry, evidence))]

    async def _draft_assertions(self, facts: dict[str, Any]) -> AssertionsAnswer:
        return await self.ask("assertions", facts, AssertionsAnswer, temperature=0.2)

    async def vet(self, assertion: Assertion, rule: str, message: str, reply: str | None) -> FairnessAnswer:
        """Ask whether a failure of the assertion would be the skill's fault."""
        how = f" (checked by: {assertion.check.value})" if assertion.check else ""
        facts = {"rule": rule, "message": message, "assertion": assertion.text + how, "reply": reply}
        return await self.ask("vet", facts, FairnessAnswer)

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
