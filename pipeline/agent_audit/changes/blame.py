"""Trace each drop in a stored case to the change that caused it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from agent_audit.changes.lab import Lab
from agent_audit.changes.subject import Subject
from agent_audit.concurrency import map_ordered
from agent_audit.records.change import Change
from agent_audit.records.result import AssertionResult, CaseResult, Contrast, Count
from agent_audit.records.suite import Assertion
from agent_audit.text.phrases import count_of, shorten
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.compare_arms import Site, sample_arms

_LEAST_TRIALS, _MOST_TRIALS = 2, 6
_GROUPS_AT_ONCE = 4


@dataclass(frozen=True)
class Drop:
    """A stored case does worse on an assertion than it did before the edits."""

    result: CaseResult
    assertion: Assertion
    contrast: Contrast

    @property
    def claim(self) -> str | None:
        return (
            self.result.case.claim_of(self.assertion)
            if self.assertion in self.result.case.assertions
            else None
        )


def list_drops(results: Sequence[CaseResult]) -> Iterator[Drop]:
    for result in results:
        for one in result.assertions:
            contrast = one.against_earlier
            if one.outdated:
                continue
            if contrast and contrast.outcome == "worse":
                yield Drop(result, one.assertion, contrast)
            # If the rule's own words were edited, a pass in an earlier run is evidence enough.
            elif one.regressed and one.stale:
                shown = Contrast(
                    outcome="worse",
                    after=_count(one),
                    after_reply=contrast and contrast.after_reply,
                    after_quote=contrast and contrast.after_quote,
                )
                yield Drop(result, one.assertion, shown)


def _count(one: AssertionResult) -> Count:
    own = [grade.passed for grade in one.grades if grade.arm == "skill" and grade.passed is not None]
    return Count(passes=sum(own), trials=len(own))


async def trace_drops(
    lab: Lab, drops: Sequence[Drop], subjects: Sequence[Subject]
) -> dict[Subject, list[Drop]]:
    """A drop belongs to the changes of its rule's own words. If there are none, changes are undone to find it."""
    strays = {(one.result.case.id if one.claim is None else one.claim): one for one in reversed(drops)}
    strays = {name: one for name, one in strays.items() if not _find_owners(one, subjects)}
    found = await map_ordered(lambda one: _find_culprits(lab, one, subjects), list(strays.values()))
    culprits = dict(zip(strays, found, strict=True))
    blamed: dict[Subject, list[Drop]] = {}
    for drop in drops:
        name = drop.result.case.id if drop.claim is None else drop.claim
        for subject in _find_owners(drop, subjects) or culprits[name]:
            blamed.setdefault(subject, []).append(drop)
    return blamed


def _find_owners(drop: Drop, subjects: Sequence[Subject]) -> list[Subject]:
    """A change of meaning is a likelier cause than a rewording of the same rule."""
    owners = [one for one in subjects if drop.claim in one.change.claims]
    return [one for one in owners if not one.same_meaning] or owners * (len(owners) == len(subjects))


async def _find_culprits(lab: Lab, drop: Drop, suspects: Sequence[Subject]) -> Sequence[Subject]:
    """Whole changes are undone, so that each version tried is one that an author could have written."""
    trials = lab.open_trials(drop.result.case, drop.result.trials)
    site = Site(drop.result.case, trials, (drop.assertion,))
    while len(suspects) > 1 and drop.contrast.before.trials:
        groups = [some for start in range(_GROUPS_AT_ONCE) if (some := suspects[start::_GROUPS_AT_ONCE])]
        shares = await map_ordered(lambda some: measure_without(lab, site, some, drop.contrast), groups)
        if max(shares) < (drop.contrast.before.share + drop.contrast.after.share) / 2:
            break
        suspects = groups[shares.index(max(shares))]
    owners = [one for one in suspects if drop.claim in one.change.claims]
    return owners or [one for one in suspects if not one.same_meaning] or suspects


def count_undo_trials(contrast: Contrast) -> int:
    """A clean break needs few trials to show that it is mended."""
    return _MOST_TRIALS if contrast.after.passes else _LEAST_TRIALS


async def measure_without(lab: Lab, site: Site, subjects: Sequence[Subject], contrast: Contrast) -> float:
    """The share of trials that pass with these changes undone."""
    skill = lab.difference.undo([edit for one in subjects for edit in one.edits])
    arm = Arm(f"undo:{skill.digest[:8]}", skill, cached=True)
    (tally,) = await sample_arms(lab.judge, [site], [arm], count_undo_trials(contrast))
    return sum(tally.whole) / (len(tally.whole) or 1)


def is_outdated(claim: str | None, assertion: Assertion, subjects: Sequence[Subject]) -> bool:
    """True for a generated assertion whose rule was changed on purpose."""
    owners = [one for one in subjects if claim in one.change.claims and not one.same_meaning]
    return assertion.untouched and bool(owners) and all(one.change.meant for one in owners)


def describe_harm(
    subject: Subject, drops: Sequence[Drop], quotes: Mapping[str, str], *, shared: bool
) -> Change:
    """`quotes` holds each claim's words. With `shared`, no one change was found to be the cause."""
    others = [one for one in drops if one.claim not in subject.change.claims]
    drop = (others or drops)[0]
    counts = (
        str(drop.contrast)
        if drop.contrast.before.trials
        else f"passed in an earlier run, and in {drop.contrast.after} trials now"
    )
    facts = {
        "cases": tuple(dict.fromkeys(one.result.case.id for one in drops)),
        "broke_claims": tuple(dict.fromkeys(one.claim for one in drops if one.claim)),
        "prompt": drop.result.case.prompt,
        "assertion": drop.assertion.text,
        "tried": drop.contrast,
    }
    cause = "It or another change" if shared else "It"
    if others and drop.claim and drop.claim in quotes:
        rule = shorten(quotes[drop.claim], 120)
        return subject.end("side-effect", f'{cause} makes another rule worse, "{rule}": {counts}.', **facts)
    if subject.change.meant or (others and subject.read.kind == "added"):
        test = (
            "a test that a person wrote"
            if drop.assertion in drop.result.case.assertions and not drop.assertion.untouched
            else "a stored case"
        )
        return subject.end("side-effect", f"{cause} makes {test} fail: {counts}.", **facts)
    more = len({one.result.case.id for one in drops}) - 1
    also = f" It also fails {count_of(more, 'more case')}." * bool(more)
    return subject.end("lost", f"{cause} makes case {drop.result.case.id} fail: {counts}.{also}", **facts)
