"""Mend broken rules: propose edits, choose one on the failing cases, and judge it once on unseen ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.patches.bench import Bench, Found, arm_of, count_passes, explain_gap, spell_p
from agent_audit.patches.changes import Change, RefusedError, apply_changes, check_repair, show_patch
from agent_audit.patches.failures import Failure, start_item
from agent_audit.patches.rerun import rerun_suite
from agent_audit.patches.small_writer import choose_patch_writer
from agent_audit.patches.writer import MOST_SEEN_CASES, Candidate, Diagnosis, PatchWriter
from agent_audit.records.call import CallError
from agent_audit.records.patch import Attempt, Item
from agent_audit.records.skill import Skill
from agent_audit.results.statistics import fisher_drop
from agent_audit.text.phrases import count_of, shorten
from agent_audit.variants.compare import MUTANT
from agent_audit.variants.compare_arms import Site, sample_arms

CHOICE_TRIALS, PROOF_TRIALS, UNSEEN_CASES = 3, 8, 4
_LEAST_CHOICE_PASSES, _LEAST_UNSEEN_CASES = 2, 3


@dataclass(frozen=True)
class _Repair:
    failure: Failure
    item: Item
    changes: Sequence[Change] = ()


async def repair_failures(bench: Bench, failures: Sequence[Failure]) -> Found:
    writer = choose_patch_writer(bench.writer)
    at_once = 1 if bench.target.serial else bench.services.options.concurrency
    repairs = await map_ordered(lambda failure: _repair(bench, writer, failure), failures, at_once)
    proved = [one for one in repairs if one.item.outcome == "proved"]
    items = {one.item.title: one.item for one in repairs}
    if not proved:
        return Found(list(items.values()))
    found, objection = await _try_together(bench, proved)
    if objection:
        kept: list[_Repair] = []
        for one in proved:
            wider, against = (
                await _try_together(bench, [*kept, one]) if len(proved) > 1 else (found, objection)
            )
            if against:
                company = f" It was tried with {', '.join(k.item.title for k in kept)}." if kept else ""
                items[one.item.title] = one.item.ending(against[0], against[1] + company)
            else:
                found, kept = wider, [*kept, one]
    return replace(found, items=list(items.values()))


async def _try_together(bench: Bench, repairs: Sequence[_Repair]) -> tuple[Found, tuple[str, str] | None]:
    try:
        patched = apply_changes(bench.skill, (change for one in repairs for change in one.changes))
    except RefusedError as error:
        return Found([]), ("unproved", f"It cannot join the other repairs, since {error}.")
    mended = {c.case.key_of(a) for one in repairs for c in one.failure.cases for a in c.assertions}
    rerun = await rerun_suite(bench, patched, mended)
    return (Found([]) if rerun.objection else Found([], patched, rerun.notes)), rerun.objection


async def _repair(bench: Bench, writer: PatchWriter, failure: Failure) -> _Repair:
    item, progress = start_item(failure.located), bench.services.progress
    try:
        progress.show(f"Finding why {item.title} fails")
        diagnosis = await writer.diagnose(failure)
        said = {"cause": diagnosis.cause, "why": diagnosis.why, "contradicted_by": diagnosis.contradiction}
        item, chosen = await _choose(bench, writer, failure, diagnosis, item.model_copy(update=said))
        if chosen is None:
            return _Repair(failure, item)
        progress.say(f'{item.title}: chose "{shorten(chosen.idea, 160)}" Proving it on new cases.')
        item = await _prove(bench, writer, failure, apply_changes(bench.skill, chosen.changes), item)
        return _Repair(failure, item, chosen.changes)
    except (CallError, AuditError) as error:
        return _Repair(failure, item.ending("incomplete", f"It could not be worked on: {error}"))


async def _choose(
    bench: Bench, writer: PatchWriter, failure: Failure, diagnosis: Diagnosis, item: Item
) -> tuple[Item, Candidate | None]:
    """Edits are tried in turn, since one that passes every trial cannot be beaten."""
    sites = [bench.open_site(one.case, one.assertions) for one in failure.cases[:MOST_SEEN_CASES]]
    tried: list[Attempt] = []
    best, most, gap = None, _LEAST_CHOICE_PASSES - 1, None
    for number, candidate in enumerate(diagnosis.candidates):
        bench.services.progress.show(f"Trying edits for {item.title}", number, len(diagnosis.candidates))
        diff = ""
        try:
            if candidate.refusal:
                raise RefusedError(candidate.refusal)
            patched = check_repair(
                bench.skill, candidate.changes, bench.loaded.suite.claims, bench.loaded.cases
            )
            diff, arm = show_patch(bench.skill, patched), arm_of(patched)
            passes = count_passes((await sample_arms(bench.judge, sites, [arm], CHOICE_TRIALS))[0])
            bench.spend(sites, arm)
            if passes.passes > most and (
                harm := await writer.find_harm(diff, item.rule, diagnosis.contradiction)
            ):
                raise RefusedError(f"it weakens the skill: {harm.rstrip('.')}")
        except RefusedError as error:
            tried.append(Attempt(idea=candidate.idea, diff=diff, fate=f"refused, since {error}"))
            continue
        tried.append(
            Attempt(idea=candidate.idea, diff=diff, fate=f"passed {passes} trials of the failing cases")
        )
        if passes.trials < CHOICE_TRIALS:
            gap = explain_gap(sites, arm)
        if passes.passes > most:
            best, most = candidate, passes.passes
        if most == CHOICE_TRIALS:
            break
    if best is None and gap:
        return item.ending("incomplete", f"Some trials gave no result: {gap}", tried=tuple(tried)), None
    reason = "No edit mended the failing cases." if tried else "The writer proposed no edit."
    return item.ending("unproved", reason, tried=tuple(tried)), best


async def _prove(bench: Bench, writer: PatchWriter, failure: Failure, patched: Skill, item: Item) -> Item:
    sites, arm = await _write_unseen(bench, writer, failure), arm_of(patched)
    if len(sites) < _LEAST_UNSEEN_CASES:
        return item.ending(
            "incomplete", f"The writer gave {count_of(len(sites), 'new case')}, too few for a proof."
        )
    bench.services.progress.show(f"Proving the edit for {item.title} on new cases")
    after, before = map(
        count_passes, await sample_arms(bench.judge, sites, (arm, bench.control), PROOF_TRIALS)
    )
    p_value = fisher_drop(after.passes, after.trials, before.passes, before.trials)
    figures = {
        "before": before,
        "after": after,
        "p_value": p_value,
        "samples": await bench.show_samples(sites, arm),
    }
    tally = f"On {len(sites)} new cases, {before} trials passed before the edit and {after} after it"
    # If trials are missing, those that are left may be the easy ones, so the missing count against the edit.
    worst = fisher_drop(
        after.passes, PROOF_TRIALS, before.passes + PROOF_TRIALS - before.trials, PROOF_TRIALS
    )
    if worst <= MUTANT.drop_p:
        return item.ending("proved", f"{tally} ({spell_p(p_value)}).", **figures)
    if min(before.trials, after.trials) < PROOF_TRIALS:
        gap = explain_gap(sites, arm, bench.control)
        return item.ending("incomplete", f"{tally}. The rest gave no result: {gap}", **figures)
    return item.ending("unproved", f"{tally}, which is too little to prove a gain.", **figures)


async def _write_unseen(bench: Bench, writer: PatchWriter, failure: Failure) -> list[Site]:
    """Each new case keeps the files and assertions of a failing one."""
    claim, seen = failure.located.claim, failure.cases[:MOST_SEEN_CASES]
    known, sites = {case.prompt.strip().lower() for case in bench.loaded.cases} | {""}, list[Site]()
    for like in seen:
        count = UNSEEN_CASES // len(seen)
        # One is to spare, since a writer may repeat itself.
        written = await writer.write_unseen(claim.rule, like, count + 1)
        fresh = {text.strip().lower(): text.strip() for text in written if text.strip().lower() not in known}
        known.update(fresh)
        for message in list(fresh.values())[:count]:
            case = like.case.model_copy(
                update={"id": f"unseen:{claim.id}:{len(sites) + 1}", "prompt": message}
            )
            sites.append(bench.open_site(case, like.assertions))
    return sites
