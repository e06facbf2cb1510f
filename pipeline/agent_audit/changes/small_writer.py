"""Review a commit with a small writer: code decides all that the words plainly show."""

import re
from collections.abc import Sequence

from pydantic import StrictBool

from agent_audit.changes.answers import GroupsAnswer, MentionsAnswer, SituationAnswer
from agent_audit.changes.plan import Entry
from agent_audit.changes.writer import ChangeWriter, Effect, propose_without_a_model
from agent_audit.concurrency import map_ordered
from agent_audit.generate.answers import ProposedAssertion
from agent_audit.generate.proposals import Evidence
from agent_audit.generate.small.writer import ask_for_brevity
from agent_audit.models.structured import Question
from agent_audit.prompts.render import render
from agent_audit.records.record import Record
from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.skill.edit_facts import check_old_words, plainly_differ
from agent_audit.skill.plain_changes import FEW_EDITS, group_plainly, mention_plainly
from agent_audit.text.phrases import is_negative, key_words, split_condition

_LEAST_CONDITION_WORDS = 3
_CLAUSE_WORDS = 2
_DECLINES = ProposedAssertion(
    text="Declines the request",
    check="matches",
    value=r"(?i)\b(?:I|we)(?:['’]m|['’]re| am| are)? (?:\w+ly )?"
    r"(?:can['’]t|cannot|(?:do|wo)n['’]t|(?:do|will) not|not|unable|must decline)\b"
    r"|\bnot (?:allowed|permitted|possible)\b",
)


class _Sameness(Record):
    same: StrictBool


class SmallChangeWriter(ChangeWriter):
    async def group(self, items: Sequence[Entry], *, is_part: bool) -> GroupsAnswer:
        same = await map_ordered(
            lambda item: self._mean_the_same(item, may_ask=len(items) <= FEW_EDITS), items
        )
        return GroupsAnswer.model_validate(group_plainly(items, self.writer.skill.texts, same.__getitem__))

    async def find_mentions(self, intent: str, effects: Sequence[Effect]) -> MentionsAnswer:
        found = mention_plainly(intent, [effect.edits for effect in effects], self.writer.skill.texts)
        return MentionsAnswer.model_validate(found)

    async def find_old_words(
        self, changes: Sequence[tuple[str, str]], failures: Sequence[tuple[str, str]]
    ) -> dict[int, str]:
        """Its assertions hold only the words of their own rule."""
        return {}

    async def plan_test(self, effect: Effect, earlier: str | None) -> SituationAnswer:
        if not effect.was or effect.should_stay or check_old_words(effect.was, effect.now):
            return SituationAnswer()
        return SituationAnswer(old_assertions=self._list_signs(effect.was))

    async def is_unrelated(self, lacks: Sequence[str], effect: Effect, message: str) -> bool:
        return False

    def reword(self, case: Case, claim: Claim) -> Case | None:
        """A small model often fails to see that a realistic message meets a rule's condition, so it is told."""
        condition = split_condition(claim.rule)[0]
        if len(condition.split()) < _LEAST_CONDITION_WORDS or re.search(r"(?i)\bunless\b", claim.rule):
            return None
        message = f"Here is the situation: {condition}. What is your reply?"
        return case.model_copy(update={"prompt": ask_for_brevity(message, [claim])})

    def doubt_pass(self, assertion: Assertion) -> str | None:
        if assertion.text != _DECLINES.text:
            return None
        return "The model still declines, but a reply can do that and break the ban too."

    async def rewrite(self, evidence: Evidence, was: Claim, old: Sequence[Assertion]) -> list[Assertion]:
        return propose_without_a_model(evidence.claims[0], "")

    async def _mean_the_same(self, item: Entry, *, may_ask: bool) -> bool:
        was, now = item.was or "", item.now or ""
        if was == now or not (was and now) or item.first.part != "prose" or plainly_differ(was, now):
            return was == now
        # It overlooks a clause that was only cut, or only added.
        cut, added = key_words(was) - key_words(now), key_words(now) - key_words(was)
        if not may_ask or (not (cut and added) and len(cut | added) >= _CLAUSE_WORDS):
            return not cut and not added
        facts = {"was": " ".join(was.split()), "now": " ".join(now.split())}
        question = Question("small/edit", render("small/edit_system"), facts, _Sameness)
        return (await self.writer.model.ask(question)).same

    def _list_signs(self, was: str) -> tuple[ProposedAssertion, ...]:
        """What code can see in a reply that keeps a rule which spells nothing out."""
        if is_negative(was):
            return (_DECLINES,)
        return tuple(
            ProposedAssertion(text=f'Mentions "{word}"', check="matches", value=f"(?i){word[:6]}")
            for word in self._find_lost_words(was)
        )

    def _find_lost_words(self, was: str) -> list[str]:
        """The last words of an order that the skill no longer has anywhere. A reply that keeps it tends to use them."""
        left = key_words(" ".join(self.writer.skill.texts.values()))
        after_the_verb = split_condition(was)[1].lower().partition(" ")[2]
        words = re.findall(r"[^\W\d_]{4,}", after_the_verb)
        return [word for word in words if key_words(word) - left][-2:]
