"""Find what a skill promises. The writer picks statements by number, so a claim's words are always real."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agent_audit.asking import Asker, Question, fields, many, one_of, string
from agent_audit.briefing import Briefing
from agent_audit.literals import find_literals
from agent_audit.phrases import key_words, split_condition
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Claim

MOST_CLAIMS = 40
MOST_CLAIMS_SMALL = 8
_VAGUE = key_words(
    "assistant ai helpful help good great best nice well better useful try things stuff task tasks job "
    "quality excellent smart skill does whatever needed todo tbd work thoughtful awesome appropriate"
)
_WHOLE_REPLY_CHECKS = ("starts_with", "ends_with", "word_count")
_FALLBACK_QUESTIONS = (
    "What must a reply made with this skill contain that one made without it would not?",
    "Is there a format, a fact, a limit or a step that it must keep to?",
    "What must it never do?",
)
# A small writer says yes to anything, so the skill's own words must bear it out.
_SIGNS = {
    "files": r"\b(?:files?|csv|spreadsheets?|documents?|logs?)\b",
    "repository": r"\b(?:git|repo|repository)\b",
    "image": r"\b(?:images?|screenshots?|photos?|photographs?|pictures?)\b",
}
_ASKS_FIRST = r"\b(?:ask|clarify)\b[^.\n]*\b(?:first|before)\b|\b(?:first|before)\b[^.\n]*\b(?:ask|clarify)\b"


@dataclass(frozen=True)
class Reading:
    """`material` is what a user must supply: nothing, files, repository or image."""

    claims: tuple[Claim, ...]
    material: str = "nothing"
    asks_first: bool = False
    questions: tuple[str, ...] = ()
    capped: bool = False


async def find_claims(skill: Skill, briefing: Briefing, writer: Asker, *, has_tools: bool) -> Reading:
    passages = briefing.passages
    if not any(_says_something(place) for place in passages):
        return Reading((), questions=_FALLBACK_QUESTIONS)
    small = writer.profile.small
    most = min(MOST_CLAIMS_SMALL if small else MOST_CLAIMS, len(passages))
    repeats = {} if small else {"repeats": many({"type": "integer"}, 0, 8)}
    entry = fields(n={"type": "integer"}, id=string(32), scope=one_of(["always", "sometimes"]), **repeats)
    schema = fields(
        claims=many(entry, 0, most),
        input=one_of(["nothing", *_SIGNS]),
        asks_first={"type": "boolean"},
        questions=many(string(200), 0, 0 if small else 3),
    )
    facts = {"most": most, "small": small, "has_tools": has_tools, "passages": passages}
    answer = await writer.ask(Question("claims", briefing.system, facts, schema))
    picks = {
        int(pick["n"]): pick
        for pick in reversed(answer["claims"][:most])
        if 1 <= pick["n"] <= len(passages) and _says_something(passages[int(pick["n"]) - 1])
    }
    picks = dict(reversed(picks.items()))
    restated = {number for pick in picks.values() for number in pick.get("repeats", ())}
    for number, place in enumerate(passages, 1):
        spelt_out = any(literal.ordered for literal in find_literals(place.words))
        if spelt_out and number not in restated and len(picks) < most:
            picks.setdefault(number, {"id": "", "scope": "sometimes"})
    claims: list[Claim] = []
    for number, pick in picks.items():
        if all(claim.quote != passages[number - 1].words for claim in claims):
            claims.append(_make_claim(skill, passages, number, pick, claims))
    material, asks_first = answer["input"], answer["asks_first"]
    if small:
        signs = [kind for kind, sign in _SIGNS.items() if re.search(sign, skill.description, re.IGNORECASE)]
        material = (
            material if material in signs else next((kind for kind in signs if kind != "files"), "nothing")
        )
        asks_first = asks_first and re.search(_ASKS_FIRST, skill.body, re.IGNORECASE) is not None
    questions = () if claims else tuple(filter(None, answer["questions"])) or _FALLBACK_QUESTIONS
    return Reading(tuple(claims), material, asks_first, questions, capped=most <= len(claims) < len(passages))


def name_claim(wish: str, quote: str, taken: Sequence[str]) -> str:
    """A short id that is not yet taken, from the writer's name for the claim or else from its words."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", wish).lower())
    if not any(word.isalpha() and word != "rule" for word in words):
        words = [word for word in re.findall(r"[^\W\d_]+", quote.lower()) if key_words(word)][:3]
    stem = "-".join(words[:4]) or "claim"
    return next(name for n in range(1, len(taken) + 2) if (name := stem + (f"-{n}" * (n > 1))) not in taken)


def _says_something(place: Place) -> bool:
    return bool(key_words(place.words) - _VAGUE)


def _make_claim(
    skill: Skill, passages: Sequence[Place], number: int, pick: dict[str, Any], earlier: Sequence[Claim]
) -> Claim:
    place = passages[number - 1]
    own_words = key_words(place.words)
    also = [
        passages[int(other) - 1].words
        for other in pick.get("repeats", ())
        if 1 <= other <= len(passages) and own_words & key_words(passages[int(other) - 1].words)
    ]
    return Claim(
        id=name_claim(pick["id"], place.words, [claim.id for claim in earlier]),
        quote=place.words,
        file=place.file,
        line=place.line,
        also=tuple(words for words in dict.fromkeys(also) if words != place.words),
        always=binds_every_reply(skill, place, pick["scope"] == "always"),
    )


def binds_every_reply(skill: Skill, place: Place, writer_thinks_so: bool) -> bool:
    before = skill.texts[place.file][: place.start]
    heading = "".join(re.findall(r"(?m)^#{2,6} (.*)", before)[-1:])
    lead_in = "".join(re.findall(r"(?m)^(.*:)\s*$", before.rpartition("\n#")[2])[-1:])
    context = (place.words, heading + ":", lead_in, before.rpartition("\n")[2])
    if place.file != skill.main.path or any(split_condition(text)[0] for text in context):
        return False
    kinds = [literal.checks[0].kind for literal in find_literals(place.words) if literal.ordered]
    return writer_thinks_so or (not heading and any(kind in _WHOLE_REPLY_CHECKS for kind in kinds))
