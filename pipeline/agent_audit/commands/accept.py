"""Make an intended edit the new truth: rewrite what the stale claims' old words left behind."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from agent_audit.audit.context import Session
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.files import write_json
from agent_audit.generate.assertions import gather_evidence, select_assertions, store_assertions
from agent_audit.generate.claims import is_unconditional
from agent_audit.generate.proposals import propose_in_code, restate
from agent_audit.records.call import CallError
from agent_audit.records.last_results import LastResults
from agent_audit.records.record import digest
from agent_audit.records.result import CaseResult, LocatedClaim
from agent_audit.records.suite import Assertion, Case, Claim, Dropped
from agent_audit.results.regressions import digest_lines
from agent_audit.store.suite_draft import to_json
from agent_audit.text.phrases import shorten
from agent_audit.trials.case_trials import Arms
from agent_audit.trials.inputs import prepare_job


async def rewrite_stale(session: Session) -> None:
    """Rewrite the assertions first and the claim last, so that an interrupted `accept` can be run again."""
    for anchor in session.locate_claims():
        if not anchor.stale:
            continue
        claim, successor = anchor.claim, _successor(session, anchor)
        now = f'now reads "{shorten(successor.quote, 160)}"' if successor else "is gone from the skill"
        session.changes.append(f"{claim.id} {now}")
        try:
            await _rewrite_cases(session, claim, successor)
        except (CallError, AuditError) as error:
            session.stopped = f"{claim.id} could not be rewritten, so it stays stale: {error}"
            continue
        with session.edit() as draft:
            if successor is None:
                draft.remove_claim(claim.id)
            else:
                draft.set_claim(claim.id, {"also": None, "always": None} | to_json(successor))


def _successor(session: Session, anchor: LocatedClaim) -> Claim | None:
    if not anchor.places:
        return None
    place, claim = anchor.places[0], anchor.claim
    always = claim.always and is_unconditional(session.skill, place)
    moved = {"quote": place.words, "file": place.file, "line": place.line, "always": always, "also": ()}
    return claim.model_copy(update=moved)


async def _rewrite_cases(session: Session, claim: Claim, successor: Claim | None) -> None:
    async def rewrite(case: Case) -> None:
        about = [one for one in case.real_assertions if case.claim_of(one) == claim.id]
        old = [assertion for assertion in about if assertion.untouched]
        session.changes += [
            f"  case {case.id}: kept, since a person wrote it: {one.text}" for one in about if one not in old
        ]
        if old:
            await _rewrite_assertions(session, case, claim, successor)
        if case.claim == claim.id:
            _rewrite_case(session, case, claim, successor)

    await map_ordered(rewrite, session.loaded.own_cases)


async def _rewrite_assertions(session: Session, case: Case, claim: Claim, successor: Claim | None) -> None:
    old = [one for one in case.real_assertions if one.untouched and case.claim_of(one) == claim.id]
    arms = Arms(session, prepare_job(session, case))
    new: list[Assertion] = []
    if successor is not None:
        (trial,) = await arms.add("skill")
        if trial.answer.fault is not None:
            raise CallError(trial.answer.fault.kind, trial.answer.fault.message)
        evidence = gather_evidence(session, case, arms, [successor])
        proposed = propose_in_code(evidence) or [restate(successor)] * (case.claim == claim.id)
        new, _ = await select_assertions(session, arms, evidence, proposed, max(len(old), 2))
    kept = [assertion for assertion in case.assertions if assertion not in old]
    gone = [one for one in old if one not in new]
    dropped = [Dropped(case=case.id, text=one.text, reason="its claim was edited") for one in gone]
    store_assertions(session, case, arms, new + kept if case.claim == claim.id else kept + new, dropped)
    session.changes += [f"  case {case.id}: - {one.text}" for one in gone]
    session.changes += [f"  case {case.id}: + {one.text}" for one in new if one not in old]


def _rewrite_case(session: Session, case: Case, claim: Claim, successor: Claim | None) -> None:
    with session.edit() as draft:
        if (stored := draft.case(case)) is None or not stored.untouched:
            return
        if successor is None and not stored.real_assertions and not stored.model_extra:
            draft.remove_case(stored)
            return
        expected = _carry_edit(stored.expected_output, claim.quote, successor.quote) if successor else ""
        edited = stored.model_copy(update={"expected_output": expected})
        owner = successor and successor.id
        draft.set_fields(
            stored, {"claim": owner, "expected_output": expected, "generated": edited.fingerprint}
        )


def _carry_edit(expected: str, before: str, after: str) -> str:
    """Make the claim's edit in the expected output too. Where that cannot be done, restate the claim."""
    old, new = before.split(), after.split()
    for action, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        removed = " ".join(old[start:end]).rstrip(".,")
        if action != "equal":
            if action != "replace" or expected.count(removed) != 1:
                return f"A reply that keeps the rule: {after}"
            expected = expected.replace(removed, " ".join(new[new_start:new_end]).rstrip(".,"))
    return expected


def save_accepted(session: Session, standing: LastResults, results: Sequence[CaseResult]) -> LastResults:
    """Write the accepted file, and return the standing that has taken it in."""
    current = {one.key for result in results for one in result.assertions}
    unfinished = {result.case.id for result in results if not result.assertions}
    kept = {key: one for key, one in standing.results.items() if key in current or one.case in unfinished}
    accepted = LastResults(
        model=standing.model, runner=standing.runner, results=kept, lines=digest_lines(session.skill)
    )
    path = session.loaded.paths.beside_suite("accepted.json")
    write_json(path, {"format": accepted.format, **to_json(accepted)}, durable=True)
    session.changes.append(f"Saved {path}. Commit it with the suite.")
    return accepted.model_copy(update={"accepted": digest(accepted)})
