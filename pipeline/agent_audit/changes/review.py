"""Give every change a finding: by the stored cases where they show it, and otherwise by a test of its own."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from agent_audit.changes.allowance import Allowance, Share
from agent_audit.changes.blame import Drop, describe_harm, is_outdated, list_drops, trace_drops
from agent_audit.changes.drift import find_drifts, find_language_drops, list_paired
from agent_audit.changes.grouping import Grouping
from agent_audit.changes.lab import Lab
from agent_audit.changes.probe import Probe
from agent_audit.changes.subject import Subject, pick_worst
from agent_audit.changes.triggers import try_triggers
from agent_audit.changes.unrun import (
    changes_loading,
    changes_running,
    find_lint_errors,
    needs_running,
    weigh_file,
)
from agent_audit.records.change import Change
from agent_audit.records.result import CaseResult
from agent_audit.text.phrases import shorten

# The order in which the allowance is spent.
_UNMENTIONED, _RISK, _MEANT, _ADDED, _TRIGGERS, _SAME_MEANING = range(6)


@dataclass(frozen=True)
class _PlannedTest:
    order: int
    subject: Subject
    run: Callable[[Share], Awaitable[Change]]


async def review_changes(
    lab: Lab, grouping: Grouping, results: Sequence[CaseResult], quotes: Mapping[str, str], calls: float
) -> tuple[Change, ...]:
    """Worst first. `results` are the stored cases', `quotes` the stored claims' words, and `calls` the allowance."""
    subjects, paired = grouping.subjects, list_paired(results)
    found: dict[Subject, list[Change]] = {one: [] for one in subjects}
    drops = [*list_drops(results), *await find_language_drops(lab, paired)]
    outdated = [drop for drop in drops if is_outdated(drop.claim, drop.assertion, subjects)]
    blamed = await trace_drops(
        lab, [drop for drop in drops if all(drop is not one for one in outdated)], subjects
    )
    for subject, own in blamed.items():
        is_shared = any(
            drop is own[0] for other, some in blamed.items() if other is not subject for drop in some
        )
        found[subject].append(describe_harm(subject, own, quotes, shared=is_shared))
    tests = [test for one in subjects if not (found[one] or one.error) for test in _list_tests(lab, one)]
    tests.sort(key=lambda test: test.order)
    untried: dict[Subject, str] = {}
    for test, change in zip(tests, await Allowance(calls).share([test.run for test in tests]), strict=True):
        # A risk is the writer's guess, and is spoken of only if it comes true or could not be tried.
        if test.order != _RISK or change.fails:
            found[test.subject].append(change)
        elif change.try_with:
            untried[test.subject] = change.try_with
    concluded = [
        _name_risk(_conclude(lab, one, found[one], results, outdated), one.read.risk, untried.get(one))
        for one in subjects
    ]
    assert lab.old.skill is not None
    others = [
        *find_lint_errors(lab.old.skill, lab.difference.new),
        *find_drifts(paired),
    ]
    return tuple(sorted([*concluded, *grouping.settled, *others], key=lambda change: change.rank))


def _list_tests(lab: Lab, subject: Subject) -> Iterator[_PlannedTest]:
    read, has_tools = subject.read, "tools" in lab.target.abilities
    if any(map(changes_loading, subject.edits)):
        yield _PlannedTest(_TRIGGERS, subject, partial(try_triggers, lab, subject))
    in_replies = any(
        (edit.part != "header" or (has_tools and changes_running(edit)))
        and not needs_running(edit, lab.difference)
        and not (edit.part == "file" and edit.old is None)
        for edit in subject.edits
    )
    if in_replies and (read.was or read.now):
        yield _PlannedTest(_choose_order(subject), subject, lambda share: Probe(lab, subject, share).run())
    if in_replies and read.risk:
        yield _PlannedTest(_RISK, subject, lambda share: Probe(lab, subject, share, of_risk=True).run())


def _choose_order(subject: Subject) -> int:
    if subject.is_unmentioned_loss:
        return _UNMENTIONED
    if subject.change.meant or subject.read.kind == "moved":
        return _MEANT
    return _SAME_MEANING if subject.same_meaning else _ADDED


def _conclude(
    lab: Lab,
    subject: Subject,
    found: Sequence[Change],
    results: Sequence[CaseResult],
    outdated: Sequence[Drop],
) -> Change:
    """The worst of what its tests found, and of what the stored cases show of its scripts and settings."""
    difference, found = lab.difference, list(found)
    if subject.error and not found:
        return subject.end("errored", subject.error, try_with="again")
    if subject.read.kind != "wording":
        files = dict.fromkeys(edit.file for edit in subject.edits if needs_running(edit, difference))
        found += [weigh_file(subject, file, difference.new, lab.target, results) for file in files]
    if "tools" not in lab.target.abilities and any(map(changes_running, subject.edits)):
        found.append(subject.end("not-tried", "Only an agent program obeys this setting.", try_with="agent"))
    if not found:
        if subject.read.kind == "wording":
            return subject.end("wording", "No reply could show it.")
        return subject.end("not-tried", "No message could try it.")
    # What was tried says more than what was not, unless that blocks.
    worst = pick_worst([one for one in found if one.blocking or one.finding != "not-tried"] or found)
    shown = next((drop for drop in outdated if drop.claim in subject.change.claims), None)
    if shown and subject.change.meant and not worst.blocking and worst.finding != "works":
        reason = f"Case {shown.result.case.id}, written for the old rule, {shown.contrast}."
        facts = {
            "prompt": shown.result.case.prompt,
            "assertion": shown.assertion.text,
            "tried": shown.contrast,
        }
        return subject.end("works", reason, **facts)
    if worst.finding == "not-tried" and subject.same_meaning:
        return _excuse_untried(subject, worst)
    return worst


def _name_risk(change: Change, risk: str, try_with: str | None) -> Change:
    """`try_with` is given if the risk is still to be tried."""
    if try_with is None or change.fails:
        return change
    reason = f'{change.reason} No test settled whether it spoils another rule: "{shorten(risk, 200)}"'
    return change.model_copy(update={"reason": reason, "try_with": change.try_with or try_with})


def _excuse_untried(subject: Subject, untried: Change) -> Change:
    """The writer's word is all there is, and the reason says so."""
    read = subject.read
    if read.kind == "moved":
        reason = f"It now stands only at {read.still_stated}, which an agent may not open in time. {untried.reason}"
        return untried.model_copy(update={"finding": "undecided", "reason": reason})
    said = (
        f"It is still stated at {read.still_stated}." if read.still_stated else "It was read as a rewording."
    )
    finding = "still-stated" if read.still_stated else "wording"
    return untried.model_copy(update={"finding": finding, "reason": f"{said} {untried.reason}"})
