"""The writer's brief for a simulated user. `prompts/case_user.md` asks for it, as the field `user`."""

from typing import Annotated

from agent_audit.models.structured import sized
from agent_audit.records.record import Record
from agent_audit.records.suite import User


class UserAnswer(Record):
    goal: str = sized(400, default="")
    facts: tuple[Annotated[str, sized(300)], ...] = sized(12, default=())
    decisions: tuple[Annotated[str, sized(300)], ...] = sized(8, default=())


def read_user(answer: UserAnswer) -> User | None:
    """None if the case ends with the first reply."""
    facts, decisions = (
        tuple(filter(None, map(str.strip, part))) for part in (answer.facts, answer.decisions)
    )
    return User(goal=answer.goal.strip(), facts=facts, decisions=decisions) if answer.goal.strip() else None
