"""What is asked of a small model, and what code does in its place. docs/method.md gives the reasons."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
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
from agent_audit.generate.proposals import Evidence, propose_in_code, restate_uncovered
from agent_audit.generate.skill_prompt import SkillPrompt, number_statements, render_system
from agent_audit.generate.small.rule_ranking import pick_rules
from agent_audit.generate.writer import Writer
from agent_audit.records.result import Place
from agent_audit.records.suite import Assertion
from agent_audit.skill.literals import find_literals
from agent_audit.skill.statements import heading_over, prose_files, split_statements
from agent_audit.text.phrases import shorten

_LEAST_RANKED = 3
_SAMPLE_CHARS = 400
_BRIEFLY = "Keep your answer under 120 words."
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


class SmallWriter(Writer):
    most_claims = 8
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
    def _ranked(self) -> list[Place]:
        """The rules that code picks, or none if it finds too few."""
        rules = pick_rules(self.skill, self.most_claims, self._whole.left_out)
        return rules if len(rules) >= _LEAST_RANKED else []

    @cached_property
    def prompt(self) -> SkillPrompt:
        if not self._ranked:
            return self._whole
        files = {file: text for file in prose_files(self.skill) if (text := self._abridge(file))}
        return SkillPrompt(render_system(self.skill, files), tuple(self._ranked), self._whole.left_out)

    def _abridge(self, file: str) -> str:
        """The file's opening sentence, which says when it applies, and its rules under their headings."""
        own = sorted((place for place in self._ranked if place.file == file), key=lambda place: place.start)
        lines = [
            shorten(p.words, 200) for p in split_statements(self.skill, file)[:1] if own and p not in own
        ]
        for place in own:
            if (heading := heading_over(self.skill, place)) and f"## {heading}" not in lines:
                lines.append(f"## {heading}")
            lines.append(place.words)
        return "\n".join(lines)

    async def _pick_claims(self, most: int) -> ClaimsAnswer:
        places = dict(enumerate(self.prompt.statements, 1))
        numbers = list(places)
        if not self._ranked:
            facts = {"most": most, "passages": self.prompt.statements}
            omit = ("id", "scope", "repeats", "input", "asks_first", "questions")
            answer = await self.ask(
                "small/claims", facts, ClaimsAnswer, omit=omit, sizes={"claims": (0, most)}
            )
            numbers = [pick.n for pick in answer.claims if pick.n in places]
        general = {n for n in numbers if _GENERAL_HEADING.match(heading_over(self.skill, places[n]))}
        kinds = (kind for kind, sign in _SIGNS.items() if re.search(sign, self.skill.description, re.I))
        return ClaimsAnswer(
            claims=tuple(PickedClaim(n=n, scope="always" if n in general else "sometimes") for n in numbers),
            input=next(kinds, "nothing"),
            asks_first=re.search(_ASKS_FIRST, self.skill.body, re.I) is not None,
        )

    async def draft_case(self, facts: Mapping[str, Any], omit: Sequence[str], reading: Reading) -> CaseAnswer:
        """Its idea of success is often the very thing that the rule forbids, so it is not asked for one."""
        answer = await self.ask("small/case", facts, CaseAnswer, temperature=0.7, omit=[*omit, "expected"])
        literals = (one for claim in reading.claims if claim.always for one in find_literals(claim.rule))
        if any(one.checks[0].kind == "word_count" for one in literals) or not answer.message.strip():
            return answer
        # Unless the skill limits its replies itself, a small model may write on until the output cap.
        return answer.model_copy(update={"message": f"{answer.message.strip()}\n\n{_BRIEFLY}"})

    async def propose(self, evidence: Evidence) -> list[Assertion]:
        """At best it repeats a rule, and often twists it, so it is asked only where nothing else will do."""
        if evidence.own is None or self.rules.changed:
            return await super().propose(evidence)
        proposed = propose_in_code(evidence)
        return proposed + restate_uncovered(evidence, proposed, self.rules.least)

    async def _draft_assertions(self, facts: dict[str, Any]) -> AssertionsAnswer:
        facts |= {name: shorten(facts[name], _SAMPLE_CHARS) for name in ("message", "sample")}
        facts |= {"house_rules": self.rules.text if self.rules.changed else None}
        sizes = {"assertions": (facts["least"], facts["least"]), "text": (0, 160)}
        return await self.ask(
            "small/assertions", facts, AssertionsAnswer, temperature=0.2, omit=("check", "value"), sizes=sizes
        )

    async def vet(self, assertion: Assertion, rule: str, message: str, reply: str | None) -> FairnessAnswer:
        if assertion.check is None:
            # A small judge's failure goes to a person, so there is no accusation to vet.
            return FairnessAnswer(rule_applies=True, assertion_fair=True)
        return await super().vet(assertion, rule, message, None)
