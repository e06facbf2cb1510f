"""Give a skill the claims and cases that its suite lacks.

A placeholder is stored for each case first. So a case can run as soon as it is written, and an audit that is
cut short leaves the rest to the next.
"""

from collections import defaultdict
from dataclasses import replace

import anyio

from agent_audit.audit.context import Context
from agent_audit.audit.plan import choose_new_cases, find_open_claims, wants_new_cases
from agent_audit.audit.stand_ins import wants_stand_ins
from agent_audit.generate.cases import write_case
from agent_audit.generate.claims import Reading, name_claim
from agent_audit.generate.scope import Scope, read_scope
from agent_audit.generate.tasks import write_tasks
from agent_audit.generate.writer import name_setting
from agent_audit.records.call import CallError, Profile
from agent_audit.records.remarks import Remarks, note, stop
from agent_audit.records.result import Place
from agent_audit.records.services import StandIns
from agent_audit.records.suite import Case, Claim
from agent_audit.skill.excerpt import find_unseen_files
from agent_audit.store.mock_cases import DropMockWork
from agent_audit.store.suite import is_real
from agent_audit.store.suite_edits import AddCases, AddTools, FillCase, SetSupplies, SetUnread
from agent_audit.text.phrases import count_of, shorten


class CaseWriter:
    """Writes the suite's `planned` cases."""

    def __init__(self, context: Context, reading: Reading) -> None:
        suite = context.loaded.suite
        self._context = context
        self._reading = reading
        self._claims = {claim.id: claim for claim in suite.claims}
        self._numbers = {case.id: number for number, case in enumerate(suite.evals, 1)}
        self._turns: dict[str | None, anyio.Lock] = defaultdict(anyio.Lock)
        self._written: list[bool] = []
        self.planned = [case for case in suite.evals if case.planned]

    async def write(self, planned: Case) -> tuple[Case | None, Remarks]:
        """The case as stored, or None if there is none to run."""
        context, claim, remarks = self._context, self._claims.get(planned.claim or ""), Remarks()
        try:
            # One claim's cases are written in turn, so that each can differ from the last.
            async with self._turns[planned.claim]:
                context.progress.show("Writing cases", len(self._written), len(self.planned))
                earlier = [case.prompt for case in context.loaded.own_cases if case.claim == planned.claim]
                number = self._numbers[planned.id]
                others = [self._claims[name] for name in planned.also if name in self._claims]
                case = None
                if claim is not None:
                    case = await write_case(
                        context.writer,
                        self._reading,
                        claim,
                        number,
                        earlier,
                        others=others,
                        main_job=planned.main_job,
                    )
                context.suite.apply(FillCase(planned, case))
            if case is None:
                remarks = note(f"The writer gave no usable case for {planned.claim}.")
        except CallError as error:
            remarks = stop(f"The writer could not write every case: {error} Run again for the rest.")
        stored = context.suite.find(planned.id)
        self._written.append(stored is not None)
        if len(self._written) == len(self.planned):
            if any(self._written):
                context.progress.say(f"Generated {count_of(sum(self._written), 'test case')}")
            elif not remarks.stops:
                remarks += stop("The writer gave no usable case. Run again, or name another --writer.")
        return stored, remarks


async def supply_stand_ins(context: Context) -> Remarks:
    """They are written once, before the cases that rest on them, and after that are only added to."""
    if not wants_stand_ins(context.loaded, context.options, context.writer):
        return Remarks()
    from agent_audit.generate.services import write_services

    context.progress.show("Writing stand-ins for the skill's MCP tools")
    try:
        servers = await write_services(
            context.writer, StandIns().overlay(context.loaded.suite.mcp or {}, {}).mcp
        )
    except CallError as error:
        return stop(f"The writer could not write stand-ins for the skill's MCP tools: {error}")
    context.suite.apply(AddTools(servers))
    for server, tools in servers.items():
        context.progress.say(f"Wrote stand-ins for {count_of(len(tools), 'tool')} of the MCP server {server}")
    return Remarks()


async def extend_suite(context: Context) -> tuple[CaseWriter | None, Remarks]:
    """Store new claims, and placeholders for their cases. Tasks for a rubric are written at once."""
    _drop_mock_work(context)
    loaded, known = context.loaded, sum(map(is_real, context.loaded.suite.evals))
    if not wants_new_cases(loaded, context.options):
        return None, Remarks()
    scope = read_scope(context.options.cover, loaded.skill)
    try:
        if loaded.scores_all:
            tasks = await write_tasks(context.writer)
            context.suite.apply(AddCases(known, tasks))
            context.progress.say(f"Generated {count_of(len(tasks), 'task')}")
            return None, Remarks()
        reading = await _read_claims(context, scope)
    except CallError as error:
        job = "write tasks" if loaded.scores_all else "list the skill's rules"
        return None, stop(f"The writer could not {job}: {error}")
    if not reading.claims:
        return None, Remarks(questions=reading.questions)
    claims = find_open_claims(loaded, reading.claims, scope)
    cases = choose_new_cases(loaded, context.options, context.writer, claims, reading)
    context.suite.apply(AddCases(known, cases, reading.claims), SetUnread(reading.unread))
    if context.has_shell:
        context.suite.apply(SetSupplies(reading.packages, reading.programs))
    remarks, unseen = Remarks(), find_unseen_files(loaded.skill, context.writer.target)
    if hidden := [claim.file or "" for claim in claims if claim.file in unseen]:
        # If those were all that was asked for, the run has not done its job.
        remarks = (note if cases else stop)(
            f"No case was written for {count_of(len(hidden), 'rule')} in files that the chat runner has no room "
            f"for: {shorten(', '.join(dict.fromkeys(hidden)), 300)}. An agent runner can open them."
        )
    elif not cases:
        remarks = note(f"--cover {context.options.cover} found no rule without a case, so no case was added.")
    return CaseWriter(context, reading), remarks


def _drop_mock_work(context: Context) -> None:
    loaded = context.loaded
    if not (loaded.hides_mock and context.suite.writable) or context.options.cases:
        return
    setting = name_setting(loaded.skill, Profile(model="mock"))
    is_chosen_on_mock = setting != context.writer.setting and any(
        case.selected_with == setting for case in loaded.own_cases
    )
    if loaded.replaces_mock or is_chosen_on_mock:
        context.suite.apply(DropMockWork(setting))
        context.progress.say("The mock wrote tests in this suite, so new ones replace them. Yours are kept.")


async def _read_claims(context: Context, scope: Scope | None) -> Reading:
    """The suite's own claims, and any others that the writer finds."""
    context.progress.show("Finding the skill's rules")
    suite, located = context.loaded.suite, context.locate_claims()
    found = await context.writer.find_claims(scope)
    known = [place for one in located for place in one.places]
    claims, taken = [one.claim for one in located if not one.stale], {claim.id for claim in suite.claims}
    for claim in found.claims:
        if not any(_states(place, claim) for place in known):
            claims.append(claim.model_copy(update={"id": name_claim(claim.id, claim.quote, taken)}))
            taken.add(claims[-1].id)
    context.progress.say(f"Found {count_of(len(claims), 'rule')}")
    unread = found.unread
    if any(case.generated for case in context.loaded.own_cases):
        unread = {
            file: min(count, suite.unread[file]) for file, count in unread.items() if file in suite.unread
        }
    material = "image" if context.options.image else found.material
    return replace(found, claims=tuple(claims), material=material, unread=unread)


def _states(place: Place, claim: Claim) -> bool:
    """A person's quote may be part of a statement, or span several."""
    is_there = place.file == claim.file and place.line <= (claim.line or 0) + claim.quote.count("\n")
    return (
        is_there
        and (claim.line or 0) <= place.end_line
        and (place.words in claim.quote or claim.quote in place.words)
    )
