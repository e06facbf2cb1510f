"""The shapes of the writer's answers about a commit."""

from typing import Literal

from pydantic import StrictBool

from agent_audit.generate.answers import Material, ProposedAssertion
from agent_audit.models.structured import sized
from agent_audit.records.change import ChangeKind
from agent_audit.records.record import Record


class Group(Record):
    edits: str = sized(600)
    kind: ChangeKind
    title: str = sized(160)
    was: str = sized(400, default="")
    now: str = sized(400, default="")
    still_stated: str = sized(300, default="")
    risk: str = sized(400, default="")
    weight: Literal["high", "medium", "low"] = "medium"


class GroupsAnswer(Record):
    changes: tuple[Group, ...]


class Mention(Record):
    n: int
    quote: str = sized(300)
    describes_it: StrictBool


class MentionsAnswer(Record):
    mentions: tuple[Mention, ...]


class OldWords(Record):
    n: int
    old_words: str = sized(200)


class OutdatedAnswer(Record):
    out_of_date: tuple[OldWords, ...]


class LackAnswer(Record):
    reason: str = sized(300, default="")
    unrelated: StrictBool


class SituationAnswer(Record):
    situation: str = sized(900, default="")
    input: Material = "nothing"
    needs_dialogue: bool = False
    old_assertions: tuple[ProposedAssertion, ...] = sized(2, default=())
    new_assertions: tuple[ProposedAssertion, ...] = sized(2, default=())
