"""Try each proposed edit on the failing cases, and choose the smallest of those that do best."""

from collections.abc import Sequence
from dataclasses import dataclass

from agent_audit.audit.context import Context
from agent_audit.concurrency import both, map_ordered
from agent_audit.patches.changes import RefusedError, check_repair, show_patch
from agent_audit.patches.failures import Failure
from agent_audit.patches.search import arm_of, count_passes, open_site
from agent_audit.patches.writer import MOST_SEEN_CASES, Candidate, Diagnosis, PatchWriter
from agent_audit.records.patch import Attempt, Item
from agent_audit.variants.compare_arms import Site, sample_arms


@dataclass(frozen=True)
class _TriedEdit:
    """`passes` is None for an edit that was not tried. `error` says why some of its trials gave no result."""

    candidate: Candidate
    attempt: Attempt
    passes: int | None = None
    harmful: bool = False
    error: str | None = None


async def choose_edit(
    context: Context, writer: PatchWriter, failure: Failure, diagnosis: Diagnosis
) -> tuple[Item, Candidate | None]:
    """With no edit, the item says why none would do."""
    job = [failure.job] if failure.job else []
    sites = [
        open_site(context, one.case, [*one.assertions, *job], f"try:{failure.item.title}")
        for one in failure.cases[:MOST_SEEN_CASES]
    ]
    context.progress.show(f"Trying edits for {failure.item.title}")
    tried = await map_ordered(
        lambda one: _try(context, writer, failure, diagnosis, one, sites), diagnosis.candidates
    )
    item = failure.item.model_copy(update={"tried": tuple(one.attempt for one in tried)})
    working = [one for one in tried if 2 * (one.passes or 0) > failure.effort.choice_trials]
    if allowed := [one for one in working if not one.harmful]:
        return item, min(allowed, key=lambda one: (-(one.passes or 0), one.candidate.size)).candidate
    if error := next((one.error for one in tried if one.error and not one.harmful), None):
        return item.ending("incomplete", f"Some trials gave no result: {error}"), None
    return item.ending("unproved", _explain_none(tried, working)), None


def _explain_none(tried: Sequence[_TriedEdit], working: Sequence[_TriedEdit]) -> str:
    if working:
        return "Each edit that mended the failing cases was turned down for what else it does."
    if any(one.passes is not None for one in tried):
        return "No edit that was tried mended the failing cases."
    return "Each edit was turned down before it was tried." if tried else "The writer proposed no edit."


async def _try(
    context: Context,
    writer: PatchWriter,
    failure: Failure,
    diagnosis: Diagnosis,
    candidate: Candidate,
    sites: Sequence[Site],
) -> _TriedEdit:
    loaded, count = context.loaded, failure.effort.choice_trials
    try:
        if candidate.refusal:
            raise RefusedError(candidate.refusal)
        claims = failure.list_fixed_claims(loaded, diagnosis.contradiction)
        cases = [*loaded.cases, *(one.case for one in failure.cases)]
        patched = check_repair(loaded.skill, candidate.changes, claims, cases, failure.complaint or "")
    except RefusedError as error:
        return _TriedEdit(candidate, Attempt(idea=candidate.idea, fate=f"not tried, since {error}"))
    diff = show_patch(loaded.skill, patched)
    tallies, harm = await both(
        lambda: sample_arms(context.grader.judge, sites, [arm_of(patched)], count),
        lambda: writer.find_harm(diff, failure, diagnosis.contradiction),
    )
    tally = tallies[0]
    passes = count_passes(tally)
    fate = f"passed {passes} trials of the failing cases"
    if failure.job and (undone := tally.each.get(failure.job.fingerprint, []).count(False)):
        fate += f"; {undone} did not do the job"
    if harm:
        fate += f"; turned down on a separate reading of the edit: {harm.rstrip('.')}"
    attempt = Attempt(idea=candidate.idea, diff=diff, fate=fate)
    return _TriedEdit(
        candidate, attempt, passes.passes, bool(harm), tally.error if passes.trials < count else None
    )
