"""Give a skill the claims and cases that its suite lacks."""

from agent_audit.concurrency import map_ordered
from agent_audit.formats.suite import is_real
from agent_audit.phrases import count_of, shorten
from agent_audit.records.call import CallError
from agent_audit.records.suite import Case, Claim
from agent_audit.stages.cases import Commission, choose_claims, write_case
from agent_audit.stages.claims import Reading, find_claims, name_claim
from agent_audit.stages.tasks import write_tasks
from agent_audit.workflows.session import Session


async def fill_suite(session: Session) -> None:
    """Write cases for a skill with no tests, in place of placeholders, or when asked to extend."""
    subject = session.subject
    blanks = [case for case in subject.suite.evals if not is_real(case) and not case.real_assertions]
    if not session.may_write or (subject.cases and not session.options.extend and not blanks):
        return
    if subject.scores_all:
        await _write_tasks(session)
        return
    try:
        reading = await _read_claims(session)
    except CallError as error:
        session.stopped = f"The writer could not list the skill's claims: {error}"
        return
    if not reading.claims:
        session.questions = reading.questions
        return
    existing = subject.own_cases
    chosen = choose_claims(reading.claims, existing, session.options.mode)
    if subject.cases and not session.options.extend:
        chosen = chosen[: len(blanks)]
    cases = await _write_cases(session, reading, chosen)
    if not cases:
        session.stopped = (
            session.stopped or "The writer gave no usable case. Run again, or name another --writer."
        )
        return
    with session.edit() as draft:
        # If another audit has just written cases, both go on with those.
        if sum(map(is_real, draft.suite.evals)) == len(existing):
            draft.add_claims(reading.claims)
            draft.add_cases(cases)
    session.progress.say(f"Generated {count_of(len(cases), 'test case')}")


async def _write_tasks(session: Session) -> None:
    existing = len(session.subject.own_cases)
    try:
        tasks = await write_tasks(session.skill, session.writer)
    except CallError as error:
        session.stopped = f"The writer could not write tasks: {error}"
        return
    with session.edit() as draft:
        if sum(map(is_real, draft.suite.evals)) == existing:
            draft.add_cases(tasks)
    session.progress.say(f"Generated {count_of(len(tasks), 'task')}")


async def _read_claims(session: Session) -> Reading:
    """The suite's own claims, and any others that the writer finds."""
    session.progress.show("Finding the skill's claims")
    briefing = session.briefing
    found = await find_claims(
        session.skill, briefing, session.writer, has_tools="tools" in session.target.abilities
    )
    anchors = session.locate_claims()
    known = [place for anchor in anchors for place in anchor.places]
    claims = [anchor.claim for anchor in anchors if not anchor.stale]
    for claim in found.claims:
        if not any(p.words in claim.quote or claim.quote in p.words for p in known):
            taken = [other.id for other in (*session.subject.suite.claims, *claims)]
            claims.append(claim.model_copy(update={"id": name_claim(claim.id, claim.quote, taken)}))
    session.progress.say(f"Found {count_of(len(claims), 'claim')}")
    if found.capped:
        session.note(f"The writer lists at most {len(found.claims)} claims; the skill may make more.")
    if briefing.left_out:
        session.note(
            f"Too long for the writer, so not searched for claims: {shorten(', '.join(briefing.left_out), 300)}"
        )
    material = "image" if session.options.image else found.material
    return Reading(tuple(claims), material, found.asks_first, found.questions)


async def _write_cases(session: Session, reading: Reading, chosen: list[Claim]) -> list[Case]:
    commission = Commission(
        session.skill,
        session.briefing.system,
        session.rules,
        session.target,
        reading.material,
        reading.asks_first,
    )
    existing = session.subject.own_cases
    numbered = list(enumerate(chosen, len(existing) + 1))
    written: dict[int, Case] = {}

    async def write_for(claim: Claim) -> None:
        """One claim's cases are written in turn, so that each can differ from the last."""
        prompts = [case.prompt for case in existing if case.claim == claim.id]
        for number in (number for number, other in numbered if other is claim):
            session.progress.show("Writing cases", len(written), len(chosen))
            try:
                case = await write_case(commission, claim, number, prompts, session.writer)
            except CallError as error:
                session.stopped = (
                    f"The writer could not write every case: {error} Add the rest with --extend."
                )
                continue
            if case is None:
                session.note(f"The writer gave no usable case for {claim.id}.")
            else:
                written[number] = case
                prompts.append(case.prompt)

    await map_ordered(write_for, list({claim.id: claim for claim in chosen}.values()))
    distinct = {case.prompt: case for _, case in sorted(written.items(), reverse=True)}
    return list(distinct.values())[::-1]
