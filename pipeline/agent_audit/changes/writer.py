"""The questions that a capable model is asked about a commit."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.changes.answers import (
    GroupsAnswer,
    LackAnswer,
    MentionsAnswer,
    OutdatedAnswer,
    SituationAnswer,
)
from agent_audit.changes.find import Edit
from agent_audit.changes.plan import Entry
from agent_audit.checks.decide import describe_check
from agent_audit.generate.answers import AssertionsAnswer
from agent_audit.generate.proposals import Evidence, ground, restate
from agent_audit.generate.writer import Writer
from agent_audit.models.structured import Question
from agent_audit.prompts.render import render
from agent_audit.prompts.transcript import assistant_side
from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.skill.edit_facts import check_old_words

_SAMPLE_CHARS = 24_000
_MOST_EDITS_SHOWN = 25
_MOST_CHANGES_SHOWN = 100


@dataclass(frozen=True)
class Effect:
    """What a change does, or may do, with the edits behind it. `was` and `now` are rules, and may be empty."""

    title: str
    was: str
    now: str
    edits: Sequence[Edit]
    should_stay: bool


@dataclass(frozen=True)
class ChangeWriter:
    """`writer` has read the skill as it is today. Each method raises `CallError` if it gets no answer."""

    writer: Writer

    async def group(self, items: Sequence[Entry], *, is_part: bool) -> GroupsAnswer:
        facts = {"items": items, "is_part": is_part, "texts": self.writer.skill.texts}
        return await self.writer.ask("changes/changes", facts, GroupsAnswer)

    async def find_mentions(self, intent: str, effects: Sequence[Effect]) -> MentionsAnswer:
        facts = {"intent": intent, "effects": effects, "texts": self.writer.skill.texts}
        question = Question("changes/intent", render("changes/intent_system"), facts, MentionsAnswer)
        return await self.writer.model.ask(question)

    async def find_old_words(
        self, changes: Sequence[tuple[str, str]], failures: Sequence[tuple[str, str]]
    ) -> dict[int, str]:
        """A change is its old and new rule, and a failure an assertion and its rule. They are numbered from 1."""
        facts = {"changes": changes[:_MOST_CHANGES_SHOWN], "failures": failures}
        answer = await self.writer.ask("changes/outdated", facts, OutdatedAnswer)
        return {one.n: one.old_words for one in answer.out_of_date}

    async def plan_test(self, effect: Effect, earlier: str | None) -> SituationAnswer:
        """`earlier` is a message that showed nothing."""
        facts = {
            **vars(effect),
            "edits": effect.edits[:_MOST_EDITS_SHOWN],
            "earlier": earlier,
            "has_tools": self.writer.has_tools,
        }
        return await self.writer.ask("changes/situation", facts, SituationAnswer, omit=("rule",))

    async def is_unrelated(self, lacks: Sequence[str], effect: Effect, message: str) -> bool:
        """True if what some trials lacked has no bearing on the effect's rule."""
        facts = {"lacks": lacks, "rule": effect.was or effect.now, "message": message}
        return (await self.writer.ask("changes/lack", facts, LackAnswer)).unrelated

    def reword(self, case: Case, claim: Claim) -> Case | None:
        """A second message that needs no model, if this writer has one."""
        return None

    def doubt_pass(self, assertion: Assertion) -> str | None:
        """If the assertion can show only that a rule was lost, what to say when it passes."""
        return None

    async def rewrite(self, evidence: Evidence, was: Claim, old: Sequence[Assertion]) -> list[Assertion]:
        """Candidates to replace assertions that the claim's old words called for."""
        (claim,) = evidence.claims
        facts = {
            "was": was.rule,
            "has_tools": self.writer.has_tools,
            "now": claim.rule,
            "message": evidence.message,
            "sample": assistant_side(evidence.answer)[:_SAMPLE_CHARS],
            "old": [
                (one.text, one.check and one.check.model_dump_json(exclude_defaults=True)) for one in old
            ],
        }
        answer = await self.writer.ask("rewrite", facts, AssertionsAnswer, omit=("rule", "unmet"))
        proposed = (
            ground(entry.model_copy(update={"rule": claim.id}), evidence) for entry in answer.assertions
        )
        return [one for one in proposed if one] or propose_without_a_model(claim, "")


def propose_without_a_model(claim: Claim, other_words: str) -> list[Assertion]:
    """Checks for what the claim spells out and the other version's words do not; else the claim, for the judge."""
    checks = check_old_words(claim.rule, other_words)
    return [Assertion(text=describe_check(one), claim=claim.id, check=one) for one in checks] or [
        restate(claim)
    ]
