"""From a complaint to a patch: count how often the fault shows, mend it, and keep a case that reproduces it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_audit.audit.case import why_not_testable
from agent_audit.audit.context import Context
from agent_audit.audit.estimate import Estimate
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.services import Services
from agent_audit.errors import AuditError
from agent_audit.generate.claims import name_claim
from agent_audit.grading.grades import grade_trials
from agent_audit.models.prices import cost_usd
from agent_audit.patches.changes import changed_texts, find_words, overlap
from agent_audit.patches.failures import OCCASIONAL, FailingCase, Failure
from agent_audit.patches.invitation import CASES, Complaint, Invitation, invite
from agent_audit.patches.repair import QUESTIONS, repair_failures
from agent_audit.patches.rerun import list_rerun_trials
from agent_audit.patches.review import QUESTIONS as REVIEW_QUESTIONS
from agent_audit.patches.search import Found, control_of, open_site, plan_work, show_message, show_side
from agent_audit.patches.writer import MOST_EDITS, MOST_SEEN_CASES, PatchWriter
from agent_audit.records.call import CallError
from agent_audit.records.patch import Item, Sample
from agent_audit.records.result import SKILL, Count, LocatedClaim
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case, Claim
from agent_audit.skill.excerpt import estimate_tokens
from agent_audit.skill.locate import locate_claims
from agent_audit.skill.statements import prose_files, split_statements
from agent_audit.text.phrases import find_quote, shorten
from agent_audit.variants.compare_arms import sample_arms

_TRIALS, _INVITATION_TOKENS = 8, 3000
# With fewer sightings than the first, harder cases are written. With fewer than the second, nothing is mended.
_ENOUGH_SEEN, _LEAST_SEEN = 3, 2


@dataclass(frozen=True)
class _TriedCase:
    """One case. `failing` is None if the fault showed in none of its trials."""

    seen: Count
    failing: FailingCase | None
    sample: Sample


def estimate_complaint(services: Services, loaded: LoadedSkill, complaint: Complaint) -> Estimate:
    """The calls if the fault shows at once, and its proof takes every trial."""
    total, price, log = Estimate(), services.backends.writer.profile.price, complaint.conversation
    sent = estimate_tokens(loaded.skill.body + (log.show() if log else ""))
    total.add("invite", 1, cost_usd(price, input_tokens=sent, output_tokens=_INVITATION_TOKENS))
    case = Case(id=0, prompt="words " * 300, assertions=(Assertion(text="judged"),))
    trials = [(case, _TRIALS + OCCASIONAL.count_trials(MOST_EDITS)), *list_rerun_trials(loaded)]
    plan = plan_work(loaded.skill, [*QUESTIONS, *["unseen"] * MOST_SEEN_CASES, *REVIEW_QUESTIONS], trials)
    return total.add_plan(plan, loaded.skill, services.backends)


async def mend_complaint(context: Context, run: Run | None, complaint: Complaint) -> Found:
    item = Item(title="the problem", problem=complaint.words or "")
    try:
        failure = await _reproduce(context, complaint, item)
    except (CallError, AuditError) as error:
        failure = item.ending("incomplete", f"It could not be worked on: {error}")
    if isinstance(failure, Item):
        return Found([failure])
    context.progress.say(f"The fault was seen in {failure.item.seen} trials.")
    found = await repair_failures(context, run, [failure])
    if found.patched is None:
        return found
    claim, first = _choose_claim(context.loaded, found.patched, failure), failure.cases[0]
    tied = first.assertions[0].model_copy(update={"claim": claim and claim.id})
    case = first.case.model_copy(update={"id": 0, "assertions": (tied, failure.job)})
    return replace(found, case=case, claim=None if claim in context.loaded.suite.claims else claim)


async def _reproduce(context: Context, complaint: Complaint, item: Item) -> Failure | Item:
    """The failure; or, if there is none to mend, the item that says why."""
    writer, log = PatchWriter(context.writer), complaint.conversation
    context.progress.show("Writing cases that invite the fault")
    said, cases = await invite(writer, complaint)
    if complaint.words is None and not (said.fault.strip() and log and find_quote(log.show(), said.quote)):
        return item.ending("left", "The writer found nothing wrong in the log. Say what is, with --problem.")
    if not (said.assertion.strip() and said.job.strip()):
        reason = shorten(said.fault, 300) or "it gave no reason."
        return item.ending(
            "left", f"The writer could not make a test of it: {reason} Say what the agent does."
        )
    complaint = replace(complaint, words=complaint.words or said.fault.strip())
    fault, job = Assertion(text=said.assertion.strip()), Assertion(text=said.job.strip())
    own = [complaint.case] if complaint.case and not why_not_testable(context, complaint.case) else []
    cases = [*own, *(case.with_stand_ins_of(own) for case in cases)]
    tried = await _try_cases(context, cases[:CASES], fault, 0)
    if _count_seen(tried).passes < _ENOUGH_SEEN:
        _, cases = await invite(writer, complaint, said, [one.sample for one in tried])
        cases = [case.with_stand_ins_of(own) for case in cases]
        tried += await _try_cases(context, cases[:CASES], fault, CASES) if cases else []
    seen, located = _count_seen(tried), complaint.located or _find_rule(context.loaded, said)
    place = located.places[0] if located else None
    item = Item(
        title=complaint.located.claim.id if complaint.located else name_claim(said.name, fault.text, ()),
        file=place and place.file,
        line=place and place.line,
        rule=located.claim.rule if located else "",
        problem=complaint.words,
        assertion=fault.text,
        seen=seen,
        samples=tuple(one.sample for one in tried),
    )
    if seen.passes < _LEAST_SEEN:
        return item.ending("unproved", _explain_absence(context, complaint, seen))
    failing = [one.failing for one in sorted(tried, key=lambda one: -one.seen.share) if one.failing]
    return Failure(item, located, failing, complaint.words, job)


def _count_seen(tried: Sequence[_TriedCase]) -> Count:
    return Count(passes=sum(one.seen.passes for one in tried), trials=sum(one.seen.trials for one in tried))


async def _try_cases(
    context: Context, cases: Sequence[Case], fault: Assertion, before: int
) -> list[_TriedCase]:
    """Raises `CallError` if too few trials give a result to say whether the fault is there."""
    if not cases:
        raise CallError("empty", "the writer gave no usable case.")
    judge, tried = context.grader.judge, []
    numbered = [case.model_copy(update={"id": f"new-{n}"}) for n, case in enumerate(cases, before + 1)]
    sites = [open_site(context, case, [fault]) for case in numbered]
    context.progress.show("Looking for the fault")
    (tally,) = await sample_arms(judge, sites, [control_of(context.loaded.skill)], _TRIALS)
    if len(tally.whole) < _TRIALS - 1 and tally.whole.count(False) < _ENOUGH_SEEN:
        raise CallError("empty", f"some trials gave no result: {tally.error}")
    for site in sites:
        if trials := site.trials.answered(SKILL):
            grades = [grade for (grade,) in await grade_trials(judge, site.trials.job, trials, [fault])]
            failing = [
                FailingCase(site.case, (fault,), (grade.evidence,), trial)
                for trial, grade in zip(trials, grades, strict=True)
                if grade and grade.passed is False
            ]
            seen = Count(
                passes=len(failing), trials=sum(bool(one and one.passed is not None) for one in grades)
            )
            side = await show_side(context, site, failing[0].trial if failing else trials[0])
            tried.append(
                _TriedCase(seen, next(iter(failing), None), Sample(message=show_message(site), before=side))
            )
    return tried


def _explain_absence(context: Context, complaint: Complaint, seen: Count) -> str:
    reason = "Once is too seldom to prove a repair." if seen.passes else "The fault could not be shown."
    if complaint.case and why_not_testable(context, complaint.case):
        reason += " The log's own request was not tried, since it needs tools that these trials lack."
    elif not context.writer.has_tools:
        reason += " It may need tools, a long session or another model."
    advice = "with --problem" if complaint.conversation else "or give a conversation with --log"
    return f"{reason} Say more of when it happens, {advice}."


def _find_rule(loaded: LoadedSkill, said: Invitation) -> LocatedClaim | None:
    """The rule that the writer says is broken, if code finds its words. A stored claim is taken if it is there."""
    skill, claims = loaded.skill, loaded.suite.claims
    place = next((one for file in prose_files(skill) for one in find_words(skill, file, said.rule)), None)
    if place is None:
        return None
    stored = (one for one in locate_claims(skill, claims) if not one.stale)
    name = name_claim(said.name, place.words, {one.id for one in claims})
    own = LocatedClaim(
        claim=Claim(id=name, quote=place.words, file=place.file, line=place.line), places=(place,)
    )
    return next((one for one in stored if any(overlap(place, other) for other in one.places)), own)


def _choose_claim(loaded: LoadedSkill, patched: Skill, failure: Failure) -> Claim | None:
    """The rule that the kept case tests: the one that was broken, or else the longest that the patch adds."""
    if (located := failure.located) and (
        located.claim in loaded.suite.claims or not locate_claims(patched, [located.claim])[0].stale
    ):
        return located.claim
    new = (
        place
        for file in changed_texts(loaded.skill, patched)
        for place in split_statements(patched, file)
        if place.words not in loaded.skill.texts[file]
    )
    if (place := max(new, key=lambda one: len(one.words), default=None)) is None:
        return None
    name = name_claim(failure.item.title, place.words, {one.id for one in loaded.suite.claims})
    return Claim(id=name, quote=place.words, file=place.file, line=place.line)
