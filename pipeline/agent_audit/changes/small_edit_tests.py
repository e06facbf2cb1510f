"""Read an edit for a small writer: code decides all that the words plainly show."""

import re
from collections.abc import Sequence

from pydantic import StrictBool

from agent_audit.changes.edit_tests import EditAnswer, EditWriter, propose_without_a_model
from agent_audit.changes.find import Edit
from agent_audit.generate.answers import ProposedAssertion
from agent_audit.generate.claims import says_something
from agent_audit.generate.proposals import Evidence
from agent_audit.generate.small.writer import ask_for_brevity
from agent_audit.generate.writer import Writer
from agent_audit.models.structured import Question
from agent_audit.prompts.render import render
from agent_audit.records.edit import EditTest
from agent_audit.records.record import Record
from agent_audit.records.result import Place
from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.skill.edit_facts import check_old_words, plainly_differ
from agent_audit.text.phrases import is_negative, key_words, split_condition

_LEAST_RULE_WORDS = 3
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


class SmallEditWriter(EditWriter):
    async def read(self, edit: Edit) -> EditAnswer:
        was, now = edit.was or "", edit.now or ""
        if edit.part == "title":
            is_reversed = is_negative(was) != is_negative(now)
            return EditAnswer(was_rule=is_reversed, is_rule=is_reversed, same_meaning=not is_reversed)
        same = bool(was and now) and await self._mean_the_same(was, now)
        return EditAnswer(
            was_rule=_may_be_rule(edit.old),
            is_rule=_may_be_rule(edit.new),
            same_meaning=same,
            old_assertions=() if same or check_old_words(was, now) else self._list_signs(was),
        )

    async def redraft(self, test: EditTest, first: Case, claim: Claim) -> Case | None:
        """A small model often fails to see that a realistic message meets a rule's condition, so it is told."""
        condition = split_condition(claim.rule)[0]
        if len(condition.split()) < _LEAST_RULE_WORDS or re.search(r"(?i)\bunless\b", claim.rule):
            return await super().redraft(test, first, claim)
        message = f"Here is the situation: {condition}. What is your reply?"
        return first.model_copy(update={"prompt": ask_for_brevity(message, [claim])})

    def doubt_pass(self, assertion: Assertion) -> str | None:
        if assertion.text != _DECLINES.text:
            return None
        return "the model still declines, but a reply can do that and break the ban too"

    async def rewrite(self, evidence: Evidence, was: Claim, old: Sequence[Assertion]) -> list[Assertion]:
        return propose_without_a_model(evidence)

    def case_writer(self, test: EditTest) -> Writer:
        """It sees only a few rules of the skill anyway, and a second prefix would take minutes to read."""
        return self.writer

    async def _mean_the_same(self, was: str, now: str) -> bool:
        if was == now or plainly_differ(was, now):
            return was == now
        # It overlooks a clause that was only cut, or only added.
        cut, added = key_words(was) - key_words(now), key_words(now) - key_words(was)
        if not (cut and added) and len(cut | added) >= _CLAUSE_WORDS:
            return False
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
        left = key_words(" ".join(self.changes.new.texts.values()))
        after_the_verb = split_condition(was)[1].lower().partition(" ")[2]
        words = re.findall(r"[^\W\d_]{4,}", after_the_verb)
        return [word for word in words if key_words(word) - left][-2:]


def _may_be_rule(place: Place | None) -> bool:
    return place is not None and says_something(place) and len(place.words.split()) >= _LEAST_RULE_WORDS
