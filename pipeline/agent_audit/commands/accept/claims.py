"""Bring the suite's claims in line with accepted edits, and move the edits' tests into it."""

from collections.abc import Collection, Sequence

from agent_audit.audit.context import Context
from agent_audit.changes.cases import state_rule
from agent_audit.changes.find import Edit
from agent_audit.commands.accept.assertions import expect, rewrite_case
from agent_audit.concurrency import map_ordered
from agent_audit.generate.claims import is_unconditional, name_claim
from agent_audit.records.change import Change
from agent_audit.records.edit import EditTest
from agent_audit.records.result import CaseResult, LocatedClaim, Place
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Claim
from agent_audit.results.claims import group_by_claim
from agent_audit.skill.locate import locate_claims
from agent_audit.store.suite_edits import AddCases, ReplaceClaim
from agent_audit.text.phrases import shorten


async def rewrite_claim(
    context: Context, located: LocatedClaim, results: Sequence[CaseResult], *, same_meaning: bool
) -> list[str]:
    """Returns a line for each change. The claim goes last, so that an interrupted `accept` can be run again."""
    claim, by_case = located.claim, {result.case.id: result for result in results}
    skill = context.loaded.skill
    each = [claim.model_copy(update={"quote": words, "also": ()}) for words in (claim.quote, *claim.also)]
    statements = locate_claims(skill, each)
    was = next((one.claim for one in statements if one.stale), claim)
    edited, left = list(located.places[:1]), [one.places[0] for one in statements if not one.stale]
    is_failing = claim.id in group_by_claim(results, lambda one: one.outcome == "failed")
    # If only one of a rule's statements took a new meaning, the claim goes with the one that its tests depend on.
    follows_edit = edited and (same_meaning or not left or is_failing)
    if follows_edit:
        successor: Claim | None = _restate(
            skill, claim, edited + left * same_meaning, same_meaning=same_meaning
        )
    else:
        successor = _move(claim, left) if left else None
    told = await map_ordered(
        lambda case: rewrite_case(context, case, by_case.get(case.id), was, successor),
        context.loaded.own_cases,
    )
    context.suite.apply(ReplaceClaim(claim.id, successor))
    if follows_edit and left and not same_meaning:
        name = name_claim(claim.id, left[0].words, [one.id for one in context.loaded.suite.claims])
        rest = _move(claim, left).model_copy(update={"id": name})
        context.suite.apply(AddCases(len(context.loaded.own_cases), [], [rest]))
    return [line for lines in told for line in lines]


async def rewrite_outdated(
    context: Context, claim: Claim, results: Sequence[CaseResult], keys: Collection[str]
) -> list[str]:
    """Rewrite an unedited claim's assertions with these keys, which repeat the old words of some other rule."""

    async def rewrite(result: CaseResult) -> list[str]:
        own = tuple(
            one
            for one in result.assertions
            if one.key in keys and one.outcome == "failed" and result.case.claim_of(one.assertion) == claim.id
        )
        if not own:
            return []
        case = next(one for one in context.loaded.own_cases if one.id == result.case.id)
        return await rewrite_case(context, case, result.model_copy(update={"assertions": own}), claim, claim)

    return [line for lines in await map_ordered(rewrite, results if keys else ()) for line in lines]


def _move(claim: Claim, places: Sequence[Place]) -> Claim:
    first, also = places[0], tuple(place.words for place in places[1:])
    return claim.model_copy(
        update={"quote": first.words, "file": first.file, "line": first.line, "also": also}
    )


def _restate(skill: Skill, claim: Claim, places: Sequence[Place], *, same_meaning: bool) -> Claim:
    moved = _move(claim, places)
    if same_meaning:
        return moved
    # What the writer said of the old words does not hold for the new.
    stated = state_rule(places[0].words, skill, places[0], claim.id)
    always = claim.always and is_unconditional(skill, places[0])
    return moved.model_copy(
        update={
            "forbidden": stated.forbidden,
            "kind": stated.kind,
            "when": "",
            "against": (),
            "always": always,
        }
    )


def keep_test(context: Context, change: Change, edits: Sequence[Edit], test: EditTest) -> list[str]:
    """Store the change's case. If no assertion was tried on its new words, the run that follows writes some."""
    loaded, place = (
        context.loaded,
        next((edit.new for edit in edits if edit.new and edit.part == "prose"), None),
    )
    if place is None or test.case is None or not test.for_new_words:
        return []
    tried = [one for one in test.for_new_words if one.text == change.assertion]
    claim = next((one for one in loaded.suite.claims if place.words in (one.quote, *one.also)), None)
    if claim is None:
        name = name_claim(change.id, place.words, [one.id for one in loaded.suite.claims])
        absent = test.for_new_words[0].absent
        kind = None if absent is None else "ban" if absent else "order"
        claim = state_rule(place.words, loaded.skill, place, name).model_copy(update={"kind": kind})
    assertions = [one.model_copy(update={"claim": claim.id}) for one in tried]
    case = test.case.model_copy(
        update={
            "claim": claim.id,
            "expected_output": expect(claim),
            "assertions": tuple(one.model_copy(update={"generated": one.fingerprint}) for one in assertions),
        }
    )
    is_new = all(other.stimulus != case.stimulus or other.claim != claim.id for other in loaded.own_cases)
    signed = [case.model_copy(update={"generated": case.fingerprint})] * is_new
    context.suite.apply(AddCases(len(loaded.own_cases), signed, [claim]))
    return [f"  new case: {shorten(case.prompt, 120)}"] * is_new
