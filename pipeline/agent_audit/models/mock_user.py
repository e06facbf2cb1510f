"""The mock as a simulated user: it gives its facts and then its decisions, one a turn, whatever is asked."""

from collections.abc import Mapping
from typing import Any


def play_user(facts: Mapping[str, Any]) -> dict[str, Any]:
    case, questions = facts["job"].case, facts["questions"]
    given = sum(one.by == "user" for one in facts["said"]) - 1 - len(case.turns)
    left = [*case.user.facts, *case.user.decisions][given:] or ["Go ahead."] * bool(questions or not given)
    return {"answers": [f"[mock] user: {text}" for text in left[:1] * (questions or 1)], "leave": not left}
