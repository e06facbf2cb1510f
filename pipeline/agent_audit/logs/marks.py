"""Have the judge mark rules in one conversation. A mark stands only with a quote that code finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agent_audit.concurrency import map_ordered
from agent_audit.logs.conversation import MOST_CHARS, Conversation
from agent_audit.models.structured import Question, StructuredModel, sized
from agent_audit.prompts.render import render
from agent_audit.prompts.transcript import keep_ends
from agent_audit.records.call import Profile
from agent_audit.records.real_use import Mark
from agent_audit.records.record import Record
from agent_audit.records.skill import Skill
from agent_audit.text.phrases import find_quote, shorten

_RULES_PER_CALL, _SMALL_RULES_PER_CALL = 40, 3


class _Mark(Record):
    n: int
    quote: str = sized(300, default="")
    reason: str = sized(200, default="")
    mark: Literal["kept", "broken", "not_called_for"]


class _Marks(Record):
    marks: tuple[_Mark, ...]


@dataclass(frozen=True)
class Marked:
    mark: Mark
    quote: str | None = None
    reason: str = ""
    may_be_broken: bool = False


def count_room(judge: Profile) -> int:
    """The characters of a conversation that fit, with the skill and the rules, in any script."""
    return min(MOST_CHARS, judge.context_tokens)


def split_rules(count: int, judge: Profile) -> list[range]:
    """The rules of each call."""
    most = _SMALL_RULES_PER_CALL if judge.small else _RULES_PER_CALL
    return [range(start, min(start + most, count)) for start in range(0, count, most)]


def brief_judge(skill: Skill, conversation: Conversation, judge: Profile) -> str:
    text = keep_ends(next(iter(conversation.versions), skill.body).strip(), count_room(judge) // 3)
    return render("logs/system", name=skill.name, text="" if judge.small else text)


async def mark_rules(
    judge: StructuredModel, skill: Skill, conversation: Conversation, rules: Sequence[str]
) -> list[Marked]:
    """A breach is reported only if a second reading finds it too. Raises `CallError` if the judge fails."""
    system, shown, work = (
        brief_judge(skill, conversation, judge.profile),
        conversation.show(),
        conversation.work,
    )

    async def read(some: Sequence[str], *, again: bool) -> list[Marked]:
        async def ask(part: range) -> list[Marked]:
            facts = {"conversation": shown, "rules": some[part.start : part.stop], "again": again}
            said = (await judge.ask(Question("logs/marks", system, facts, _Marks))).marks
            # If the numbers are off, no mark can be tied to its rule.
            said = said if all(1 <= one.n <= len(part) for one in said) else ()
            return [_weigh([one for one in said if one.n == n], shown, work) for n in range(1, len(part) + 1)]

        parts = await map_ordered(ask, split_rules(len(some), judge.profile))
        return [one for part in parts for one in part]

    marks = await read(rules, again=False)
    doubted = [index for index, one in enumerate(marks) if one.mark in ("broken", "undecided")]
    for index, second in zip(doubted, await read([rules[i] for i in doubted], again=True), strict=True):
        first = marks[index]
        if first.mark == "broken" and second.mark != "broken":
            second = _doubt(f"Only one of two readings found this: {first.reason}", first.quote)
        elif second.mark == "broken" and judge.profile.small:
            second = _doubt("A small judge doubts it, and its word is not enough.", second.quote)
        marks[index] = second
    return marks


def _doubt(reason: str, quote: str | None = None) -> Marked:
    return Marked("undecided", quote, reason, may_be_broken=True)


def _weigh(said: Sequence[_Mark], shown: str, work: str) -> Marked:
    """A breach must be quoted from the assistant's own work, and not from what a user or a tool said of it."""
    if len({one.mark for one in said}) != 1:
        return _doubt("The judge gave no single mark.")
    one = said[0]
    if one.mark == "not_called_for":
        return Marked(one.mark)
    if (quote := find_quote(work if one.mark == "broken" else shown, one.quote)) is None:
        reason = f"The judge marked it {one.mark}, with no quote that is there."
        return Marked("undecided", None, reason, may_be_broken=one.mark == "broken")
    return Marked(one.mark, shorten(quote, 300), shorten(one.reason, 300))
