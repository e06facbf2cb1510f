"""Write cases: one realistic message for one named claim each, in varied styles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from agent_audit.models.structured import Question, Schema, StructuredModel, fields, many, string
from agent_audit.records.call import Profile
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Case, Claim, Picture, Repository
from agent_audit.skill.literals import find_literals
from agent_audit.store.assertion_rules import AssertionRules
from agent_audit.text.phrases import has_phrase, is_negative, key_words, shorten, split_condition

FLASH_CASES = (3, 5)
COMPREHENSIVE_CASES = (12, 40)
# Any three in a row cover all six.
_STYLES = (
    ("casual", "direct", "single-step"),
    ("formal", "indirect", "single-step"),
    ("formal", "direct", "multi-step"),
    ("casual", "indirect", "single-step"),
    ("formal", "direct", "single-step"),
    ("casual", "direct", "multi-step"),
)
_STYLE_HINTS = {
    "casual": "casual, like a quick chat message",
    "formal": "formal and polite",
    "direct": "asks outright",
    "indirect": "describes the situation and only implies the request",
    "single-step": "one thing",
    "multi-step": "asks for two things in turn",
}
_ATTEMPTS = 2


@dataclass(frozen=True)
class Commission:
    """What all the cases of one suite are written from."""

    skill: Skill
    system: str
    rules: AssertionRules
    target: Profile
    material: str
    asks_first: bool


def choose_claims(claims: Sequence[Claim], existing: Sequence[Case], mode: str) -> list[Claim]:
    """The claim of each case to write. One that any case can check gives way to one that needs its own."""
    least, most = FLASH_CASES if mode == "flash" else COMPREHENSIVE_CASES
    used = [case.claim for case in existing]
    fresh = [claim for claim in claims if claim.id not in used]
    leading = sorted(fresh[: most + 3], key=lambda claim: claim.always and not is_negative(claim.rule))
    chosen = sorted(leading[:most], key=fresh.index)
    wanted = max(least - len(existing), FLASH_CASES[0], len(chosen))
    again = sorted(claims, key=lambda claim: (used.count(claim.id), claim.always))
    return chosen + list(islice(cycle(again), wanted - len(chosen)))


async def write_case(
    commission: Commission, claim: Claim, number: int, earlier: Sequence[str], writer: StructuredModel
) -> Case | None:
    """Return None if the writer cannot give a usable message. `earlier` holds prompts not to repeat."""
    style = _STYLES[(number - 1) % len(_STYLES)]
    small = writer.profile.small
    facts = {
        "name": commission.skill.name,
        "number": number,
        "rule": claim.rule,
        "file": claim.file if claim.file != commission.skill.main.path else None,
        "style": "; ".join(_STYLE_HINTS[axis] for axis in style),
        "earlier": [shorten(prompt, 100) for prompt in earlier[-3:]],
        "material": commission.material,
        "asks_first": commission.asks_first,
        "has_tools": "tools" in commission.target.abilities,
        "house_rules": commission.rules.text if commission.rules.changed else None,
        "small": small,
    }
    complaint = None
    for _ in range(_ATTEMPTS):
        question = Question(
            "case", commission.system, facts | {"complaint": complaint}, _shape(commission, small), 0.7
        )
        answer = {"expected": f"A reply that keeps the rule: {claim.rule}"} | await writer.ask(question)
        complaint = _find_complaint(answer["message"].strip(), claim, earlier)
        if complaint is None:
            case = _make_case(commission, answer).model_copy(
                update={"id": number, "claim": claim.id, "style": ", ".join(style)}
            )
            return case.model_copy(update={"generated": case.fingerprint})
    return None


def _shape(commission: Commission, small: bool) -> Schema:
    size, count = (240, 2) if small else (1900, 4)
    # A small writer's idea of success is often the very thing that the rule forbids, so it is not asked.
    shape = {"message": string(500)} if small else {"message": string(1900), "expected": string(600)}
    if commission.material == "files":
        shape["files"] = many(fields(path=string(60), text=string(size)), 1, count)
    elif commission.material == "repository":
        change = fields(path=string(60), old_code=string(size), new_code=string(size))
        shape = {"files": many(change, 1, 1 if small else count), **shape}
    elif commission.material == "image":
        shape["image_query"] = string(80)
    if commission.asks_first:
        shape["follow_ups"] = many(string(size), 0, count - 1)
    return fields(**shape)


def _find_complaint(message: str, claim: Claim, earlier: Sequence[str]) -> str | None:
    if not key_words(message) or message.startswith("<") or message in earlier:
        return "Write a new, complete message."
    for literal in find_literals(claim.rule):
        value = literal.checks[0].value
        if literal.ordered and isinstance(value, str) and has_phrase(message, value):
            return f'The message is the user\'s, not the reply. It must not contain "{value}".'
    order = split_condition(claim.rule)[1]
    if len(order.split()) > 3 and has_phrase(message, order):
        return "The message must not repeat the rule."
    return None


def _make_case(commission: Commission, answer: dict[str, Any]) -> Case:
    files = {_safe_path(entry["path"], index): entry for index, entry in enumerate(answer.get("files", ()))}
    files = {
        path: entry
        for path, entry in files.items()
        if not any(other.startswith(f"{path}/") for other in files)
    }
    repository = picture = None
    if commission.material == "repository":
        repository = Repository(
            committed={path: entry["old_code"] for path, entry in files.items() if entry["old_code"]},
            changed={
                path: entry["new_code"]
                for path, entry in files.items()
                if entry["new_code"] != entry["old_code"]
            },
        )
    elif commission.material == "image":
        picture = Picture(query=answer["image_query"].strip() or commission.skill.description[:80])
    return Case(
        id=0,
        prompt=answer["message"].strip(),
        expected_output=answer["expected"].strip(),
        turns=tuple(turn for turn in answer.get("follow_ups", ()) if turn.strip()),
        inputs={path: entry["text"] for path, entry in files.items() if "text" in entry},
        repository=repository,
        image=picture,
        needs=("shell",) if repository and "shell" in commission.target.abilities else (),
    )


def _safe_path(path: str, index: int) -> str:
    """A model's file name is kept inside the trial's folder, and out of git's and the agent's settings."""
    parts = [re.sub(r"[^\w. -]", "_", part).strip() for part in re.split(r"[/\\]", path)]
    kept = [part for part in parts if part.strip(".") and part.lower() not in (".git", ".claude")]
    return "/".join(kept) or f"file-{index + 1}.txt"
