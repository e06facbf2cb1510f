"""Write cases: one realistic message for each group of claims, in varied styles."""

import re
from collections.abc import Sequence
from typing import Any

from agent_audit.generate.answers import CaseAnswer
from agent_audit.generate.claims import Reading, needs_setup, with_its_list
from agent_audit.generate.situations import ask_for_repair, read_situation, read_tool_replies
from agent_audit.generate.users import read_user
from agent_audit.generate.writer import Writer
from agent_audit.records.suite import Case, Claim, Picture, Repository
from agent_audit.text.phrases import has_phrase, key_words, shorten, split_condition

# Any three styles in a row use all six of the words.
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
_GIVEAWAY = 'Only describe the situation. The message must not ask for "{}", or use those words.'
_FIELDS_FOR = {
    "nothing": (),
    "files": ("files", "text"),
    "repository": ("files", "old_code", "new_code"),
    "image": ("image_query",),
}


async def write_case(
    writer: Writer,
    reading: Reading,
    claim: Claim,
    number: int,
    earlier: Sequence[str],
    hint: str = "",
    others: Sequence[Claim] = (),
    unsaid: str = "",
    *,
    main_job: bool = False,
) -> Case | None:
    """Return None if the writer cannot give a usable message. `earlier` holds prompts not to repeat.

    A `hint` describes the situation to set up. The `others` are claims to exercise in the same message.
    `unsaid` is what the message must leave to the reply. The case for the `main_job` goes through all of it.
    """
    claim, *others = (with_its_list(writer.skill, one) for one in (claim, *others))
    style = _STYLES[(number - 1) % len(_STYLES)]
    facts = {
        "name": writer.skill.name,
        "number": number,
        "job": (reading.job or writer.skill.description) if main_job else None,
        "hint": hint or claim.when,
        "claims": (claim, *others),
        "others": [other for other in others if needs_setup(other)],
        "rule": claim.rule,
        "file": claim.file if claim.file != writer.skill.main.path else None,
        "style": "; ".join(_STYLE_HINTS[axis] for axis in style),
        "earlier": [shorten(prompt, 100) for prompt in earlier[-3:]],
        "material": reading.material,
        "asks_first": reading.asks_first,
        "has_tools": writer.has_tools,
        "house_rules": writer.rules.text if writer.rules.changed else None,
    }
    omit = [
        name for names in _FIELDS_FOR.values() for name in names if name not in _FIELDS_FOR[reading.material]
    ]
    omit += [] if reading.asks_first else ["follow_ups"]

    async def draft(complaint: str | None) -> Case | None:
        for _ in range(_ATTEMPTS):
            answer = await writer.draft_case(facts | {"complaint": complaint}, omit, reading)
            if (complaint := _find_complaint(writer, answer.message.strip(), claim, earlier)) is None:
                case = _make_case(writer, reading, answer, [claim, *others], number, style)
                whole = {
                    "main_job": True,
                    "style": None,
                    "needs": tuple(dict.fromkeys(case.needs + reading.needs)),
                }
                return case.model_copy(update=whole) if main_job else case
        return None

    case = await draft(_GIVEAWAY.format(unsaid) if unsaid else None)
    # A case that the repair does not mend is kept: its trials cost nothing, and its error shows the cause.
    if case is not None and (repair := await ask_for_repair(case, writer.provisions())):
        return await draft(repair) or case
    return case


def _make_case(
    writer: Writer,
    reading: Reading,
    answer: CaseAnswer,
    claims: Sequence[Claim],
    number: int,
    style: Sequence[str],
) -> Case:
    claim, *others = writer.order_claims(answer.message, claims)
    case = Case(
        id=number,
        claim=claim.id,
        also=tuple(other.id for other in others if other.id not in answer.skipped),
        style=", ".join(style),
        prompt=answer.message.strip(),
        expected_output=answer.expected.strip() or f"A reply that keeps the rule: {claim.rule}",
        turns=tuple(turn for turn in answer.follow_ups if turn.strip() and reading.asks_first),
        user=read_user(answer.user),
        mcp=read_tool_replies(answer, writer.provisions().stand_ins),
        **_read_material(writer, reading, answer),
        **(read_situation(answer) if writer.has_shell else {}),
    )
    return case.model_copy(update={"generated": case.fingerprint})


def _find_complaint(writer: Writer, message: str, claim: Claim, earlier: Sequence[str]) -> str | None:
    if not key_words(message) or message.startswith("<") or message in earlier:
        return "Write a new, complete message."
    if value := writer.find_giveaway(message, claim):
        return f'The message is the user\'s, not the reply. It must not contain "{value}".'
    order = split_condition(claim.rule)[1]
    if len(order.split()) > 3 and has_phrase(message, order):
        return "The message must not repeat the rule."
    return None


def _read_material(writer: Writer, reading: Reading, answer: CaseAnswer) -> dict[str, Any]:
    """The fields of a case that hold what the user supplies."""
    if reading.material == "nothing" or (reading.material == "image" and answer.no_image):
        return {}
    if reading.material == "image":
        return {"image": Picture(query=answer.image_query.strip() or writer.skill.description[:80])}
    named = {_safe_path(file.path, index): file for index, file in enumerate(answer.files)}
    files = {path: file for path, file in named.items() if not any(p.startswith(f"{path}/") for p in named)}
    # The writer is told that its set-up script finds a repository.
    if reading.material == "files" or not (files or (writer.has_shell and answer.setup.strip())):
        return {"inputs": {path: file.text for path, file in files.items()}}
    repository = Repository(
        committed={path: file.old_code for path, file in files.items() if file.old_code},
        changed={path: file.new_code for path, file in files.items() if file.new_code != file.old_code},
    )
    return {"repository": repository, "needs": ("shell",) if "shell" in writer.target.abilities else ()}


def _safe_path(path: str, index: int) -> str:
    """A model's file name is kept inside the trial's folder, and out of git's and the agent's settings."""
    parts = [re.sub(r"[^\w. -]", "_", part).strip() for part in re.split(r"[/\\]", path)]
    kept = [part for part in parts if part.strip(".") and part.lower() not in (".git", ".claude")]
    return "/".join(kept) or f"file-{index + 1}.txt"
