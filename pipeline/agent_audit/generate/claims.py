"""Find what a skill promises. The writer picks statements by number, so a claim's words are always real."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from agent_audit.generate.answers import ClaimsAnswer, Conflict, Material, PickedClaim
from agent_audit.generate.situations import read_supplies
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Claim, Need
from agent_audit.skill.statements import (
    heading_over,
    is_listed_as_wrong,
    lead_in_to,
    list_under,
    split_statements,
)
from agent_audit.text.phrases import is_negative, key_words, split_condition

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
    """What the writer made of a skill. `material` is what a user must supply beside a message.

    `unread` counts, by file, the statements that it was not asked about. `job` is the skill's usual one, which
    has these `needs`. `steps` gives, by its words, each claim's place in that job.
    """

    claims: tuple[Claim, ...]
    material: Material = "nothing"
    asks_first: bool = False
    questions: tuple[str, ...] = ()
    unread: Mapping[str, int] = field(default_factory=dict)
    packages: tuple[str, ...] = ()
    programs: tuple[str, ...] | None = None
    job: str = ""
    needs: tuple[Need, ...] = ()
    steps: Mapping[str, int] = field(default_factory=dict)


def says_something(place: Place) -> bool:
    return bool(key_words(place.words) - _VAGUE)


def is_ban(claim: Claim) -> bool:
    return claim.kind == "ban" if claim.kind else is_negative(claim.rule)


def needs_setup(claim: Claim) -> bool:
    """True if a message must raise its situation, or tempt the assistant, for a reply to show anything."""
    return not claim.always or is_ban(claim)


def with_its_list(skill: Skill, claim: Claim) -> Claim:
    """A lead-in such as "Each page should include:" with today's items, to show to a model and not to store."""
    file = claim.file or skill.main.path
    if file not in skill.texts or not claim.quote.rstrip("*_ ").endswith((":", "：")):
        return claim
    places = (place for place in split_statements(skill, file) if claim.quote in place.words)
    place = min(places, key=lambda place: abs(place.line - (claim.line or 0)), default=None)
    items = place and list_under(skill, place)
    return claim.model_copy(update={"quote": f"{claim.quote}\n{items}"}) if items else claim


def read_claims(skill: Skill, statements: Sequence[Place], answers: Sequence[ClaimsAnswer]) -> Reading:
    """The statements that the writer picked, once each. What it did not explain is guessed from English cues."""
    claims: dict[str, Claim] = {}
    stated: set[str] = set()
    steps: dict[str, int] = {}
    for pick in (pick for answer in answers for pick in answer.claims if 1 <= pick.n <= len(statements)):
        place = statements[pick.n - 1]
        if place.words not in stated and (pick.explained or says_something(place)):
            claim = _make_claim(skill, statements, pick, claims)
            claims[claim.id] = claim
            steps |= {claim.quote: pick.step} if pick.step > 0 else {}
            stated.update([claim.quote, *claim.also * pick.explained])
    for conflict in (conflict for answer in answers for conflict in answer.conflicts):
        if conflict.n != conflict.against and all(
            1 <= n <= len(statements) for n in (conflict.n, conflict.against)
        ):
            claim = _note_conflict(skill, statements, conflict, claims)
            claims[claim.id] = claim
    asked = tuple(question for answer in answers for question in answer.questions if question)[:3]
    # The first answer is about the main file, which says how the skill is used.
    first = answers[0] if answers else ClaimsAnswer(claims=())
    questions = () if claims else asked or _FALLBACK_QUESTIONS
    return Reading(
        tuple(claims.values()),
        first.input,
        first.asks_first,
        questions,
        {},
        *read_supplies(answers),
        job=first.job.strip(),
        needs=tuple(dict.fromkeys(first.needs)),
        steps=steps,
    )


def _note_conflict(
    skill: Skill, statements: Sequence[Place], conflict: Conflict, claims: Mapping[str, Claim]
) -> Claim:
    """One of the two statements as a claim, with the other's words against it."""
    pair = [statements[number - 1].words for number in (conflict.n, conflict.against)]
    claim = next((claim for claim in claims.values() if claim.quote in pair), None)
    claim = claim or _make_claim(skill, statements, PickedClaim(n=conflict.n, scope="sometimes"), claims)
    against = dict.fromkeys([*claim.against, *(words for words in pair if words != claim.quote)])
    return claim.model_copy(update={"against": tuple(against)})


def name_claim(wish: str, quote: str, taken: Collection[str]) -> str:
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
    skill: Skill, statements: Sequence[Place], pick: PickedClaim, taken: Collection[str]
) -> Claim:
    place = statements[pick.n - 1]
    also = [statements[other - 1].words for other in pick.repeats if 1 <= other <= len(statements)]
    if pick.explained:
        meaning = {
            "kind": "order" if pick.kind == "order" else "ban",
            "forbidden": pick.kind == "listed-as-wrong",
            "always": pick.scope == "always",
        }
    else:
        also = [words for words in also if key_words(words) & key_words(place.words)]
        meaning = {
            "forbidden": is_listed_as_wrong(skill, place),
            "always": pick.scope == "always" and is_unconditional(skill, place),
        }
    return Claim(
        id=name_claim(pick.id, place.words, taken),
        quote=place.words,
        file=place.file,
        line=place.line,
        also=tuple(words for words in dict.fromkeys(also) if words != place.words),
        when=pick.when.strip(),
        group=pick.group.strip(),
    ).model_copy(update=meaning)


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
