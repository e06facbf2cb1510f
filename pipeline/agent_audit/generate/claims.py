"""Find what a skill promises. The writer picks statements by number, so a claim's words are always real."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.generate.answers import ClaimsAnswer, Material, PickedClaim
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Claim
from agent_audit.skill.literals import find_literals
from agent_audit.skill.statements import heading_over, is_listed_as_wrong, lead_in_to
from agent_audit.text.phrases import key_words, split_condition

_FALLBACK_QUESTIONS = (
    "What must a reply made with this skill contain that one made without it would not?",
    "Is there a format, a fact, a limit or a step that it must keep to?",
    "What must it never do?",
)
_VAGUE = key_words(
    "assistant ai helpful help good great best nice well better useful try things stuff task tasks job "
    "quality excellent smart skill does whatever needed todo tbd work thoughtful awesome appropriate give "
    "answer answers right write"
)


@dataclass(frozen=True)
class Reading:
    """What the writer made of a skill. `material` is what a user must supply beside a message."""

    claims: tuple[Claim, ...]
    material: Material = "nothing"
    asks_first: bool = False
    questions: tuple[str, ...] = ()


def says_something(place: Place) -> bool:
    return bool(key_words(place.words) - _VAGUE)


def read_claims(skill: Skill, statements: Sequence[Place], answer: ClaimsAnswer, most: int) -> Reading:
    """The statements that the writer picked, and any other that plainly orders some words or a figure."""
    picks: dict[int, PickedClaim] = {}
    for pick in answer.claims[:most]:
        if 1 <= pick.n <= len(statements) and says_something(statements[pick.n - 1]):
            picks.setdefault(pick.n, pick)
    restated = {number for pick in picks.values() for number in pick.repeats}
    for number, place in enumerate(statements, 1):
        spelt_out = any(literal.ordered for literal in find_literals(place.words))
        if spelt_out and number not in restated and len(picks) < most:
            picks.setdefault(number, PickedClaim(n=number, scope="sometimes"))
    claims: list[Claim] = []
    for pick in picks.values():
        if all(claim.quote != statements[pick.n - 1].words for claim in claims):
            claims.append(_make_claim(skill, statements, pick, claims))
    questions = () if claims else tuple(filter(None, answer.questions)) or _FALLBACK_QUESTIONS
    return Reading(tuple(claims), answer.input, answer.asks_first, questions)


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
    skill: Skill, statements: Sequence[Place], pick: PickedClaim, earlier: Sequence[Claim]
) -> Claim:
    place = statements[pick.n - 1]
    repeats = (statements[other - 1].words for other in pick.repeats if 1 <= other <= len(statements))
    also = [words for words in repeats if key_words(words) & key_words(place.words)]
    return Claim(
        id=name_claim(pick.id, place.words, [claim.id for claim in earlier]),
        quote=place.words,
        file=place.file,
        line=place.line,
        also=tuple(words for words in dict.fromkeys(also) if words != place.words),
        forbidden=is_listed_as_wrong(skill, place),
        always=pick.scope == "always" and is_unconditional(skill, place),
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
