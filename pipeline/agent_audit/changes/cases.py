"""Write the case that tries a change on both versions."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from agent_audit.changes.lab import Lab
from agent_audit.changes.writer import Effect, propose_without_a_model
from agent_audit.checks.decide import run_check
from agent_audit.generate.answers import ProposedAssertion
from agent_audit.generate.cases import write_case
from agent_audit.generate.claims import Reading
from agent_audit.generate.proposals import Evidence, ground
from agent_audit.generate.selection import sign
from agent_audit.records.edit import EditTest
from agent_audit.records.result import Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.records.trial import Answer
from agent_audit.skill.statements import is_listed_as_wrong

# The numbers of the cases whose messages ask outright for one thing: casually, and formally.
_FIRST_STYLE, _SECOND_STYLE = 1, 5
_REWRITES = 2


def state_rule(words: str, skill: Skill, place: Place | None, name: str) -> Claim:
    """A claim for a rule that the suite does not list. Only the skill's own words need their surroundings."""
    is_quoted = place is not None and place.words == words
    forbidden = is_quoted and place is not None and is_listed_as_wrong(skill, place)
    return Claim(
        id=name, quote=words, file=place and place.file, line=place and place.line, forbidden=forbidden
    )


def state_rules(lab: Lab, effect: Effect, name: str) -> tuple[Claim | None, Claim | None]:
    """The old rule and the new."""
    first, difference = effect.edits[0], lab.difference
    sides = ((effect.was, difference.old, first.old), (effect.now, difference.new, first.new))
    old, new = (state_rule(words, skill, place, name) if words else None for words, skill, place in sides)
    return old, new


async def write_test(lab: Lab, effect: Effect, name: str, key: str, earlier: Case | None = None) -> EditTest:
    """The test has no case if the writer gave none that is usable. `earlier` showed nothing. Raises `CallError`."""
    old, new = state_rules(lab, effect, name)
    claim = old or new
    assert claim is not None
    answer = await lab.writer.plan_test(effect, earlier.prompt if earlier else None)
    reading = replace(Reading((claim,), answer.input), asks_first=answer.needs_dialogue)
    number, seen = (_SECOND_STYLE, [earlier.prompt]) if earlier else (_FIRST_STYLE, [])
    write = partial(write_case, lab.writer.writer, reading, claim, number, seen, hint=answer.situation)
    case = (earlier and lab.writer.reword(earlier, claim)) or await write()
    if case is None:
        return EditTest()
    quoted = [
        " ".join(filter(None, (getattr(edit, side) for edit in effect.edits))) for side in ("was", "now")
    ]
    for_old = _ground(lab, case, old, answer.old_assertions, quoted[0], effect.edits[0].now or "")
    for_new = _ground(lab, case, new, answer.new_assertions, quoted[1], effect.edits[0].was or "")
    for _ in range(0 if effect.should_stay else _REWRITES):
        if echoed := find_echo(case.prompt, for_old):
            case = await write(unsaid=echoed) or case
    case = lab.equip(case.model_copy(update={"id": f"change-{key}", "assertions": for_old}))
    return EditTest(case=case, for_new_words=for_new)


def _ground(
    lab: Lab,
    case: Case,
    claim: Claim | None,
    proposed: Sequence[ProposedAssertion],
    quoted: str,
    other_words: str,
) -> tuple[Assertion, ...]:
    """Code decides an assertion only if the skill's `quoted` words hold its phrase."""
    if claim is None:
        return ()
    source = claim.model_copy(update={"quote": quoted or claim.quote})
    bare = case.model_copy(update={"expected_output": ""})
    evidence = Evidence(bare, "", (source,), Answer(), None, lab.writer.writer.has_tools)
    read = (ground(entry.model_copy(update={"rule": claim.id}), evidence) for entry in proposed)
    kept = [one for one in read if one and not one.human_review]
    return tuple(map(sign, kept or propose_without_a_model(claim, other_words)))


def find_echo(message: str, assertions: Sequence[Assertion]) -> str | None:
    """If a reply could pass every assertion by repeating the message, the words that it would repeat."""
    found = [
        run_check(one.check, Answer(output=message))
        for one in assertions
        if one.check and one.check.kind in ("contains", "matches")
    ]
    given_away = found and len(found) == len(assertions) and all(one.passed for one in found)
    return found[0].quote if given_away else None
