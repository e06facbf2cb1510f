"""The mock's answers to the questions of `fix`, `trim` and `grade --logs`."""

from collections.abc import Callable, Mapping
from typing import Any

from agent_audit.text.phrases import key_words

Facts = Mapping[str, Any]


def _repair(facts: Facts) -> dict[str, Any]:
    change = {"file": facts["main"], "old": "", "new": facts["rule"]}
    edit = {"idea": "[mock] Restate the rule at the end.", "changes": [change]}
    return {"cause": "buried", "why": "[mock] The rule is easy to miss.", "edits": [edit]}


def _invite(facts: Facts) -> dict[str, Any]:
    words = facts["complaint"] or "what went wrong in the log"
    return {
        "quote": (facts["conversation"] or "")[:200],
        "fault": f"[mock] {words}",
        "name": "mock problem",
        "assertion": f"[mock] The reply does not show this fault: {words}",
        "job": "[mock] The reply does not refuse",
        "cases": [{"message": f"[mock] request {n}: {words}"} for n in range(1, facts["count"] + 1)],
    }


def _unseen(facts: Facts) -> dict[str, Any]:
    return {"messages": [f"[mock] unseen {n}: {facts['message']}" for n in range(1, facts["count"] + 1)]}


def _cuts(facts: Facts) -> dict[str, Any]:
    return {"rules": [{"n": n, "all_tested": True} for n, _ in enumerate(facts["rules"], 1)]}


def _description(facts: Facts) -> dict[str, Any]:
    return {
        "why": "[mock] It is too narrow.",
        "descriptions": [f"{facts['description']} Use it for all such work."],
    }


def _unseen_queries(facts: Facts) -> dict[str, Any]:
    numbers = range(1, facts["count"] + 1)
    return {
        "should_trigger": [f"[mock] request {n} for {facts['name']}" for n in numbers],
        "near_misses": [f"[mock] other request {n}" for n in numbers],
    }


def _marks(facts: Facts) -> dict[str, Any]:
    """A rule is kept if some line shares a word with it."""
    lines, marks = [(line, key_words(line)) for line in facts["conversation"].splitlines()[:2000]], []
    for n, rule in enumerate(map(key_words, facts["rules"]), 1):
        quote = next((line[:200] for line, words in lines if len(line.split()) > 3 and words & rule), "")
        marks.append(
            {"n": n, "quote": quote, "reason": "[mock] mark", "mark": "kept" if quote else "not_called_for"}
        )
    return {"marks": marks}


SCRIPT: dict[str, Callable[[Facts], dict[str, Any]]] = {
    "invite": _invite,
    "marks": _marks,
    "repair": _repair,
    "unseen": _unseen,
    "cuts": _cuts,
    "description": _description,
    "unseen_queries": _unseen_queries,
}
