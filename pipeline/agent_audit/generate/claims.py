"""Find what a skill promises. The writer picks statements by number, so a claim's words are always real."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agent_audit.generate.skill_prompt import MOST_PICKED, Briefing
from agent_audit.generate.small.rule_ranking import says_something
from agent_audit.models.structured import Question, StructuredModel, fields, many, one_of, string
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Claim
from agent_audit.skill.literals import find_literals
from agent_audit.skill.statements import heading_over, is_listed_as_wrong, lead_in_to
from agent_audit.text.phrases import key_words, split_condition

MOST_CLAIMS = 40
_FALLBACK_QUESTIONS = (
    "What must a reply made with this skill contain that one made without it would not?",
    "Is there a format, a fact, a limit or a step that it must keep to?",
    "What must it never do?",
)
_GENERAL_HEADING = re.compile(r"(?i)^\W*(?:\w+ )?(?:rules|format|output|style|instructions|guidelines)\W*$")
# A small writer says yes to anything, so for one the skill's own words decide.
_SIGNS = {
    "repository": r"\b(?:git|repo|repository)\b",
    "image": r"\b(?:images?|screenshots?|photos?|photographs?|pictures?)\b",
    "files": r"\b(?:csv|spreadsheets?|(?:given|attached|uploaded|provides an?|reads an?) (?:\w+ )?files?)\b",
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


async def find_claims(
    skill: Skill, briefing: Briefing, writer: StructuredModel, *, has_tools: bool
) -> Reading:
    passages, small = briefing.passages, writer.profile.small
    if not any(map(says_something, passages)):
        return Reading((), questions=_FALLBACK_QUESTIONS)
    most = MOST_PICKED if small else MOST_CLAIMS
    answer: dict[str, Any] = {"claims": [{"n": n} for n in range(1, len(passages) + 1)], "questions": ()}
    if not briefing.picked:
        answer = await writer.ask(_question(briefing, min(most, len(passages)), small, has_tools))
    picks: dict[int, dict[str, Any]] = {}
    for pick in answer["claims"][:most]:
        if 1 <= pick["n"] <= len(passages) and says_something(passages[int(pick["n"]) - 1]):
            picks.setdefault(int(pick["n"]), pick)
    restated = {number for pick in picks.values() for number in pick.get("repeats", ())}
    for number, place in enumerate(passages, 1):
        spelt_out = any(literal.ordered for literal in find_literals(place.words))
        if spelt_out and number not in restated and len(picks) < most:
            picks.setdefault(number, {})
    claims: list[Claim] = []
    for number, pick in picks.items():
        if all(claim.quote != passages[number - 1].words for claim in claims):
            claims.append(_make_claim(skill, passages, number, pick, claims))
    material, asks_first = _read_signs(skill) if small else (answer["input"], answer["asks_first"])
    questions = () if claims else tuple(filter(None, answer.get("questions", ()))) or _FALLBACK_QUESTIONS
    return Reading(tuple(claims), material, asks_first, questions, capped=len(claims) >= most)


def _question(briefing: Briefing, most: int, small: bool, has_tools: bool) -> Question:
    facts = {"most": most, "small": small, "has_tools": has_tools, "passages": briefing.passages}
    if small:
        return Question(
            "claims", briefing.system, facts, fields(claims=many(fields(n={"type": "integer"}), 0, most))
        )
    entry = fields(
        n={"type": "integer"},
        id=string(32),
        scope=one_of(["always", "sometimes"]),
        repeats=many({"type": "integer"}, 0, 8),
    )
    schema = fields(
        claims=many(entry, 0, most),
        input=one_of(["nothing", *_SIGNS]),
        asks_first={"type": "boolean"},
        questions=many(string(200), 0, 3),
    )
    return Question("claims", briefing.system, facts, schema)


def _read_signs(skill: Skill) -> tuple[str, bool]:
    kinds = (kind for kind, sign in _SIGNS.items() if re.search(sign, skill.description, re.IGNORECASE))
    return next(kinds, "nothing"), re.search(_ASKS_FIRST, skill.body, re.IGNORECASE) is not None


def name_claim(wish: str, quote: str, taken: Sequence[str]) -> str:
    """A short id that is not yet taken, from the writer's name for the claim or else from its words."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", wish).lower())
    if not any(word.isalpha() and word != "rule" for word in words):
        condition = split_condition(quote)[0] if quote.lower().startswith(("if ", "when ")) else ""
        telling = [
            word for word in re.findall(r"[^\W\d_]{2,}", (condition or quote).lower()) if key_words(word)
        ]
        words = list(dict.fromkeys(telling[-2:] if condition else telling))[:3]
    stem = "-".join(words[:4]) or "claim"
    return next(name for n in range(1, len(taken) + 2) if (name := stem + (f"-{n}" * (n > 1))) not in taken)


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
    heading = heading_over(skill, place)
    general = (
        pick["scope"] == "always" if "scope" in pick else not heading or bool(_GENERAL_HEADING.match(heading))
    )
    return Claim(
        id=name_claim(pick.get("id", ""), place.words, [claim.id for claim in earlier]),
        quote=place.words,
        file=place.file,
        line=place.line,
        also=tuple(words for words in dict.fromkeys(also) if words != place.words),
        forbidden=is_listed_as_wrong(skill, place),
        always=general and is_unconditional(skill, place),
    )


def is_unconditional(skill: Skill, place: Place) -> bool:
    """False if the statement, its line, its list or its heading waits for something, or it is in a reference."""
    before = skill.texts[place.file][: place.start]
    context = (
        place.words,
        heading_over(skill, place) + ":",
        lead_in_to(skill, place),
        before.rpartition("\n")[2],
    )
    return place.file == skill.main.path and not any(split_condition(text)[0] for text in context)
