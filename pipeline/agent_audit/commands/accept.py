"""Make an intended edit the new truth: rewrite what the stale claims' old words left behind."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from agent_audit.audit.all_cases import run_cases
from agent_audit.audit.context import Context, open_context
from agent_audit.audit.earlier import save_version
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.plan import plan_audit
from agent_audit.audit.record import Findings, record_run
from agent_audit.audit.services import Services
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.files import write_json
from agent_audit.generate.assertions import gather_evidence, propose_assertions, select_assertions
from agent_audit.generate.claims import is_unconditional
from agent_audit.generate.proposals import propose_in_code, restate
from agent_audit.lint.rules import lint_skill
from agent_audit.records.call import CallError
from agent_audit.records.last_results import LastResults
from agent_audit.records.record import digest
from agent_audit.records.remarks import Remarks, stop
from agent_audit.records.result import SKILL, CaseResult, LocatedClaim
from agent_audit.records.run import Run
from agent_audit.records.suite import Assertion, Case, Claim, Dropped
from agent_audit.results.regressions import advance, digest_lines
from agent_audit.store.suite_draft import to_json
from agent_audit.store.suite_edits import ReplaceClaim, SetPurpose
from agent_audit.text.phrases import shorten
from agent_audit.trials.case_trials import Arm


async def accept_edits(services: Services, loaded: LoadedSkill) -> Run:
    with open_context(services, loaded) as context:
        remarks = Remarks()
        for located in context.locate_claims():
            if located.stale:
                remarks += await _rewrite_claim(context, located)
        stale = {one.claim.id for one in context.locate_claims() if one.stale}
        context = replace(context, grader=replace(context.grader, stale=stale))
        graded, said = await run_cases(
            context, plan_audit(context.loaded, context.options, context.grader.target)
        )
        results = [_accept_failures(result) for result in graded]
        last = advance(context.grader.history, results)
        if any(result.verdict in ("passed", "failed", "pending") for result in results):
            last = _save_accepted(context.loaded, last, results)
            said += Remarks(changes=(f"Saved {loaded.paths.accepted}. Commit it with the suite.",))
        return record_run(context, Findings(results, remarks + said, lint_skill(loaded.skill)), last)


def _accept_failures(result: CaseResult) -> CaseResult:
    marked = (
        one.model_copy(update={"accepted": one.outcome == "failed", "regressed": False})
        for one in result.assertions
    )
    return result.model_copy(update={"assertions": tuple(marked)})


async def _rewrite_claim(context: Context, located: LocatedClaim) -> Remarks:
    """Rewrite the assertions first and the claim last, so that an interrupted `accept` can be run again."""
    claim, successor = located.claim, None
    if located.places:
        place = located.places[0]
        always = claim.always and is_unconditional(context.loaded.skill, place)
        moved = {"quote": place.words, "file": place.file, "line": place.line, "always": always, "also": ()}
        successor = claim.model_copy(update=moved)
    try:
        told = await map_ordered(
            lambda case: _rewrite_case(context, case, claim, successor), context.loaded.own_cases
        )
    except (CallError, AuditError) as error:
        return stop(f"{claim.id} could not be rewritten, so it stays stale: {error}")
    context.suite.apply(ReplaceClaim(claim.id, successor))
    now = f'now reads "{shorten(successor.quote, 160)}"' if successor else "is gone from the skill"
    return Remarks(changes=(f"{claim.id} {now}", *(line for lines in told for line in lines)))


async def _rewrite_case(context: Context, case: Case, claim: Claim, successor: Claim | None) -> list[str]:
    """Returns a line for each change."""
    about = [one for one in case.real_assertions if case.claim_of(one) == claim.id]
    old, new = [one for one in about if one.untouched], list[Assertion]()
    if old:
        writer, trials = context.writer, context.open_trials(case)
        if successor is not None:
            (trial,) = await trials.add(Arm(SKILL, writer.skill))
            if trial.answer.fault is not None:
                raise CallError(trial.answer.fault.kind, trial.answer.fault.message)
            evidence = gather_evidence(writer, trials, [successor])
            proposed = propose_in_code(evidence) or [restate(successor)] * (case.claim == claim.id)
            new, _ = await select_assertions(
                writer, context.grader.judge, trials, evidence, proposed, max(len(old), 2)
            )
        kept = [one for one in case.assertions if one not in old]
        dropped = [
            Dropped(case=case.id, text=one.text, reason="its claim was edited")
            for one in old
            if one not in new
        ]
        context.suite.apply(
            propose_assertions(writer, trials, new + kept if case.claim == claim.id else kept + new, dropped)
        )
    if case.claim == claim.id:
        expected = _carry_edit(case.expected_output, claim.quote, successor.quote) if successor else ""
        context.suite.apply(SetPurpose(case, successor.id if successor else None, expected))
    lines = [f"kept, since a person wrote it: {one.text}" for one in about if one not in old]
    lines += [f"- {one.text}" for one in old if one not in new] + [
        f"+ {one.text}" for one in new if one not in old
    ]
    return [f"  case {case.id}: {line}" for line in lines]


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


def _save_accepted(loaded: LoadedSkill, last: LastResults, results: Sequence[CaseResult]) -> LastResults:
    """Write the accepted file, and return the results that have taken it in."""
    current = {one.key for result in results for one in result.assertions}
    unfinished = {result.case.id for result in results if not result.assertions}
    kept = {key: one for key, one in last.results.items() if key in current or one.case in unfinished}
    accepted = LastResults(
        model=last.model, runner=last.runner, results=kept, lines=digest_lines(loaded.skill.texts)
    )
    write_json(loaded.paths.accepted, {"format": accepted.format, **to_json(accepted)}, durable=True)
    save_version(loaded.skill, loaded.paths, with_suite=True)
    return accepted.model_copy(update={"accepted": digest(accepted)})
