"""Give a skill the claims and cases that its suite lacks.

The plan is stored first, as a placeholder for each case. So a case can run as soon as it is written, and an
audit that is cut short leaves the rest to the next.
"""

from collections import defaultdict

import anyio

from agent_audit.audit.context import Session
from agent_audit.generate.cases import Commission, choose_claims, write_case
from agent_audit.generate.claims import Reading, find_claims, name_claim
from agent_audit.generate.tasks import write_tasks
from agent_audit.records.call import CallError
from agent_audit.records.suite import PLANNED_PROMPT, Case, Claim
from agent_audit.store.suite import is_real
from agent_audit.text.phrases import count_of, shorten


class CaseWriter:
    """Writes the suite's `planned` cases."""

    def __init__(self, session: Session, reading: Reading) -> None:
        suite = session.loaded.suite
        self._session = session
        self._commission = Commission(
            session.skill,
            session.briefing.system,
            session.rules,
            session.target,
            reading.material,
            reading.asks_first,
        )
        self._claims = {claim.id: claim for claim in suite.claims}
        self._numbers = {case.id: number for number, case in enumerate(suite.evals, 1)}
        self._turns: dict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._written: list[bool] = []
        self.planned = [case for case in suite.evals if case.planned]

    async def write(self, planned: Case) -> Case | None:
        """The case as stored, or None if there is none to run."""
        claim = self._claims.get(planned.claim or "")
        try:
            # One claim's cases are written in turn, so that each can differ from the last.
            async with self._turns[planned.claim or ""]:
                self._session.progress.show("Writing cases", len(self._written), len(self.planned))
                case = self._store(planned, await self._ask(planned, claim) if claim else None)
        except CallError as error:
            self._session.stopped = f"The writer could not write every case: {error} Run again for the rest."
            case = None
        self._count(case is not None)
        return case

    async def _ask(self, planned: Case, claim: Claim) -> Case | None:
        session = self._session
        earlier = [case.prompt for case in session.loaded.own_cases if case.claim == claim.id]
        case = await write_case(self._commission, claim, self._numbers[planned.id], earlier, session.writer)
        if case is None:
            session.note(f"The writer gave no usable case for {claim.id}.")
        return case

    def _store(self, planned: Case, case: Case | None) -> Case | None:
        """If another audit, or a person, has filled the place meanwhile, theirs stands."""
        with self._session.edit() as draft:
            if (stored := draft.case(planned)) is not None and stored.planned:
                if case is None or any(other.prompt == case.prompt for other in draft.suite.evals):
                    draft.remove_case(stored)
                else:
                    draft.fill_case(stored, case)
        return next((one for one in self._session.loaded.own_cases if one.id == planned.id), None)

    def _count(self, written: bool) -> None:
        session = self._session
        self._written.append(written)
        if len(self._written) < len(self.planned):
            return
        if any(self._written):
            session.progress.say(f"Generated {count_of(sum(self._written), 'test case')}")
        elif session.stopped is None:
            session.stopped = "The writer gave no usable case. Run again, or name another --writer."


async def plan_cases(session: Session) -> CaseWriter | None:
    """Plan cases for a skill with no tests, in place of placeholders, or when asked to extend."""
    loaded = session.loaded
    blanks = [case for case in loaded.suite.evals if not is_real(case) and not case.real_assertions]
    if loaded.scores_all:
        # A planned case is for a claim, so no task takes its place.
        blanks = [case for case in blanks if not case.planned]
    if not session.may_write or (loaded.cases and not session.options.extend and not blanks):
        return None
    if loaded.scores_all:
        await _write_tasks(session)
        return None
    try:
        reading = await _read_claims(session)
    except CallError as error:
        session.stopped = f"The writer could not list the skill's claims: {error}"
        return None
    if not reading.claims:
        session.questions = reading.questions
        return None
    chosen = choose_claims(reading.claims, loaded.own_cases, session.options.mode)
    if loaded.cases and not session.options.extend:
        chosen = chosen[: len(blanks)]
    with session.edit() as draft:
        stored = draft.suite.evals
        # An unfinished plan is finished first. It may be that of another audit, which is under way.
        if sum(map(is_real, stored)) == len(loaded.own_cases) and not any(case.planned for case in stored):
            draft.add_claims(reading.claims)
            draft.add_cases([Case(id=0, claim=claim.id, prompt=PLANNED_PROMPT) for claim in chosen])
    return CaseWriter(session, reading)


async def _write_tasks(session: Session) -> None:
    existing = len(session.loaded.own_cases)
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
            taken = [other.id for other in (*session.loaded.suite.claims, *claims)]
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
