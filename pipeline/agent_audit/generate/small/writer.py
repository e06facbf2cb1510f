"""What is asked of a small model, and what code does in its place. docs/method.md gives the reasons."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

from agent_audit.generate.answers import (
    AssertionsAnswer,
    CaseAnswer,
    ClaimsAnswer,
    FairnessAnswer,
    Material,
    PickedClaim,
)
from agent_audit.generate.claims import Reading
from agent_audit.generate.proposals import Evidence, Proposal
from agent_audit.generate.scope import ReadingPlan, Scope, choose_statements, cut_into_parts
from agent_audit.generate.skill_prompt import SkillPrompt, number_statements, render_system
from agent_audit.generate.small.cued_writer import CuedWriter
from agent_audit.generate.small.rule_ranking import rank_rules
from agent_audit.generate.writer import Writer
from agent_audit.records.suite import Assertion, Claim
from agent_audit.skill.literals import find_literals
from agent_audit.skill.statements import heading_over, prose_files, split_statements
from agent_audit.text.phrases import shorten, split_condition

_LEAST_RANKED = 3
# The prefix shows this many rules, as a sample of the skill. The model reads too slowly to be shown all.
_SHOWN_RULES = 8
_SAMPLE_CHARS = 400
_BRIEFLY = "Keep your answer under 120 words."
_LENGTH = re.compile(r"(?i)\d (?:\w+ )?(?:words|bullets?|points|paragraphs|sentences|pages|lines)\b")
_GENERAL_HEADING = re.compile(
    r"(?i)^\W*(?:(?:\w+ )?(?:rules|format|output|style|instructions|guidelines)\W*)?$"
)
# A small model says yes to anything, so the skill's own words decide what a user must supply.
_SIGNS: dict[Material, str] = {
    "repository": r"\b(?:git|repo|repository)\b",
    "image": r"\b(?:images?|screenshots?|photos?|photographs?|pictures?)\b",
    "files": r"\b(?:csv|spreadsheets?|(?:given|attached|uploaded|provides an?|reads an?) (?:\w+ )?files?)\b",
}
_ASKS_FIRST = r"\b(?:ask|clarify)\b[^.\n]*\b(?:first|before)\b|\b(?:first|before)\b[^.\n]*\b(?:ask|clarify)\b"


def ask_for_brevity(message: str, claims: Sequence[Claim]) -> str:
    """Unless a rule sets the reply's length, a small model may write on until the output cap."""
    return message if any(_LENGTH.search(claim.quote) for claim in claims) else f"{message}\n\n{_BRIEFLY}"


class SmallWriter(CuedWriter):
    statements_per_call = usual_statements = 40
    situations_per_case = 2
    definition_bytes = 3000
    sizes = {
        **dict.fromkeys(("text", "old_code", "new_code", "follow_ups[]"), (0, 240)),
        **dict.fromkeys(("message", "task_1", "task_2"), (0, 500)),
        "files": (1, 1),
        "follow_ups": (0, 1),
    }

    @cached_property
    def _whole(self) -> SkillPrompt:
        return number_statements(self.skill, self.model.profile)

    @cached_property
    def _ranked(self) -> list[int]:
        """The numbers of the rules that code picks, or none if it finds too few."""
        rules = rank_rules(self.skill, self._whole.statements)
        return rules if len(rules) >= _LEAST_RANKED else []

    @cached_property
    def prompt(self) -> SkillPrompt:
        if not self._ranked:
            return self._whole
        files = {file: text for file in prose_files(self.skill) if (text := self._abridge(file))}
        return replace(self._whole, system=render_system(self.skill, files))

    def plan_reading(self, scope: Scope | None) -> ReadingPlan:
        if not self._ranked:
            return super().plan_reading(scope)
        numbers = choose_statements(self._whole.statements, scope, Writer.usual_statements)
        return cut_into_parts(self._whole.statements, numbers, len(numbers), math.inf)

    def count_reading_calls(self, plan: ReadingPlan) -> int:
        return 0 if self._ranked else len(plan.parts)

    def guess_claim_count(self, numbers: Sequence[int]) -> int:
        return len({*self._ranked} & {*numbers}) if self._ranked else super().guess_claim_count(numbers)

    def _abridge(self, file: str) -> str:
        """The file's opening sentence, which says when it applies, and its rules under their headings."""
        shown = (self._whole.statements[number - 1] for number in sorted(self._ranked[:_SHOWN_RULES]))
        own = [place for place in shown if place.file == file]
        lines = [
            shorten(p.words, 200) for p in split_statements(self.skill, file)[:1] if own and p not in own
        ]
        for place in own:
            if (heading := heading_over(self.skill, place)) and f"## {heading}" not in lines:
                lines.append(f"## {heading}")
            lines.append(place.words)
        return "\n".join(lines)

    async def _pick_claims(self, numbers: Sequence[int]) -> ClaimsAnswer:
        places = {number: self.prompt.statements[number - 1] for number in numbers}
        if self._ranked:
            numbers = [number for number in self._ranked if number in places]
        else:
            omit = (*PickedClaim.model_fields.keys() - {"n"}, *ClaimsAnswer.model_fields.keys() - {"claims"})
            answer = await self._ask_for_claims(
                "small/claims", numbers, omit=omit, sizes={"claims": (0, len(numbers))}
            )
            numbers = [pick.n for pick in answer.claims]
        general = {n for n in numbers if _GENERAL_HEADING.match(heading_over(self.skill, places[n]))}
        kinds = (kind for kind, sign in _SIGNS.items() if re.search(sign, self.skill.description, re.I))
        return ClaimsAnswer(
            claims=tuple(PickedClaim(n=n, scope="always" if n in general else "sometimes") for n in numbers),
            input=next(kinds, "nothing"),
            asks_first=re.search(_ASKS_FIRST, self.skill.body, re.I) is not None,
        )

    async def draft_case(self, facts: Mapping[str, Any], omit: Sequence[str], reading: Reading) -> CaseAnswer:
        """Its idea of success is often the very thing that the rule forbids, so it is not asked for one."""
        omit = [*omit, "expected", "skipped", "no_image", "setup", "stand_ins", "programs", "user"]
        claims: Sequence[Claim] = facts["claims"]
        facts = {**facts, "topic": self._name_topic(claims[0])}
        answer = await self.ask("small/case", facts, CaseAnswer, temperature=0.7, omit=omit)
        literals = (one for claim in reading.claims if claim.always for one in find_literals(claim.rule))
        if any(one.checks[0].kind == "word_count" for one in literals) or not answer.message.strip():
            return answer
        return answer.model_copy(update={"message": ask_for_brevity(answer.message.strip(), claims)})

    def _name_topic(self, claim: Claim) -> str | None:
        """What a reference file is for, by its first words, for a rule that does not say when it applies."""
        if claim.file is None or claim.file == self.skill.main.path or claim.file not in self.skill.texts:
            return None
        if split_condition(claim.quote)[0]:
            return None
        rules = {claim.quote, *(self._whole.statements[number - 1].words for number in self._ranked)}
        opening = split_statements(self.skill, claim.file)[:1]
        about = [place.words for place in opening if place.words not in rules and place.words[-1] != ":"]
        return shorten(". ".join([PurePosixPath(claim.file).stem.replace("-", " "), *about]), 160)

    async def propose(self, evidence: Evidence) -> Proposal:
        """At best it repeats a rule, and often twists it, so it is asked only where nothing else will do."""
        if evidence.own is None or self.rules.changed:
            return await super().propose(evidence)
        return self._complete(evidence, Proposal(self._guess_checks(evidence)), self.rules.least)

    def _is_explained(self, claim: Claim) -> bool:
        return False

    async def _draft_assertions(self, facts: dict[str, Any]) -> AssertionsAnswer:
        facts |= {name: shorten(facts[name], _SAMPLE_CHARS) for name in ("message", "sample")}
        facts |= {"house_rules": self.rules.text if self.rules.changed else None}
        sizes = {"assertions": (facts["least"], facts["least"]), "text": (0, 160)}
        return await self.ask(
            "small/assertions",
            facts,
            AssertionsAnswer,
            temperature=0.2,
            omit=("check", "value", "about", "unmet", "turn"),
            sizes=sizes,
        )

    async def vet(self, assertion: Assertion, rule: str, message: str, reply: str | None) -> FairnessAnswer:
        if assertion.check is None:
            # A small judge's failure goes to a person, so there is no accusation to vet.
            return FairnessAnswer(rule_applies=True, assertion_fair=True)
        return await super().vet(assertion, rule, message, None)
