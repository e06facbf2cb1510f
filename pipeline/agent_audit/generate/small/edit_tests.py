"""Read an edit for a small writer: code decides all that the words plainly show."""

import re
from collections.abc import Sequence

from pydantic import StrictBool

from agent_audit.generate.answers import ProposedAssertion
from agent_audit.generate.claims import says_something
from agent_audit.generate.edit_tests import EditAnswer, EditWriter, propose_without_a_model
from agent_audit.generate.proposals import Evidence
from agent_audit.generate.writer import Writer
from agent_audit.models.structured import Question
from agent_audit.records.edit import EditTest
from agent_audit.records.record import Record
from agent_audit.records.result import Place
from agent_audit.records.suite import Assertion, Claim
from agent_audit.skill.edit_facts import check_old_words, plainly_differ
from agent_audit.skill.edits import Edit
from agent_audit.text.phrases import is_negative, key_words, split_condition

_LEAST_RULE_WORDS = 3


class _Sameness(Record):
    same: StrictBool


class SmallEditWriter(EditWriter):
    async def read(self, edit: Edit) -> EditAnswer:
        was, now = edit.was or "", edit.now or ""
        if edit.part == "title":
            is_reversed = is_negative(was) != is_negative(now)
            return EditAnswer(was_rule=is_reversed, is_rule=is_reversed, same_meaning=not is_reversed)
        same = bool(was and now) and not plainly_differ(was, now)
        if same and was != now:
            question = Question("small/edit", "", {"was": was, "now": now}, _Sameness)
            same = (await self.writer.model.ask(question)).same
        words = [] if same or is_negative(was) or check_old_words(was, now) else self._find_lost_words(was)
        return EditAnswer(
            was_rule=_may_be_rule(edit.old),
            is_rule=_may_be_rule(edit.new),
            same_meaning=same,
            old_assertions=tuple(
                ProposedAssertion(text=f'Mentions "{word}"', check="matches", value=f"(?i){word[:6]}")
                for word in words
            ),
        )

    async def rewrite(self, evidence: Evidence, was: Claim, old: Sequence[Assertion]) -> list[Assertion]:
        return propose_without_a_model(evidence)

    def case_writer(self, test: EditTest) -> Writer:
        """It sees only a few rules of the skill anyway, and a second prefix would take minutes to read."""
        return self.writer

    def _find_lost_words(self, was: str) -> list[str]:
        """The last words of an order that the skill no longer has anywhere. A reply that keeps it tends to use them."""
        left = key_words(" ".join(self.changes.new.texts.values()))
        after_the_verb = split_condition(was)[1].lower().partition(" ")[2]
        words = re.findall(r"[^\W\d_]{4,}", after_the_verb)
        return [word for word in words if key_words(word) - left][-2:]


def _may_be_rule(place: Place | None) -> bool:
    return place is not None and says_something(place) and len(place.words.split()) >= _LEAST_RULE_WORDS
