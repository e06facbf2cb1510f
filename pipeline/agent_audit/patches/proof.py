"""Judge a chosen edit once, on cases that its writer never saw."""

from collections.abc import Sequence
from dataclasses import replace

from agent_audit.audit.context import Context
from agent_audit.concurrency import map_ordered
from agent_audit.patches.failures import FailingCase, Failure
from agent_audit.patches.search import arm_of, control_of, count_passes, open_site, show_samples, spell_p
from agent_audit.patches.writer import MOST_SEEN_CASES, PatchWriter
from agent_audit.records.patch import Item
from agent_audit.records.skill import Skill
from agent_audit.results.statistics import fisher_drop
from agent_audit.text.phrases import count_of
from agent_audit.variants.compare import compare
from agent_audit.variants.compare_arms import Site, sample_arms

_UNSEEN_CASES, _LEAST_UNSEEN_CASES = 4, 3
# The share of the replies that may cease to do the job, as some will by chance.
_JOB_SLACK = 0.25


def list_models(failure: Failure) -> Sequence[FailingCase]:
    """The failing cases that new ones are made after. They share their assertions, so that trials add up."""
    first = [one.fingerprint for one in failure.cases[0].assertions]
    alike = [case for case in failure.cases if [one.fingerprint for one in case.assertions] == first]
    return alike[:MOST_SEEN_CASES]


async def write_unseen(context: Context, writer: PatchWriter, failure: Failure) -> list[Site]:
    """Each new case keeps the files and assertions of a failing one."""
    models, sites = list_models(failure), list[Site]()
    count = _UNSEEN_CASES // len(models)
    cases = [*context.loaded.cases, *(one.case for one in failure.cases)]
    known = {case.prompt.strip().lower() for case in cases} | {""}
    # One is to spare, since a writer may repeat itself.
    messages = await map_ordered(lambda like: writer.write_unseen(failure, like, count + 1), models)
    for like, written in zip(models, messages, strict=True):
        fresh = {text.strip().lower(): text.strip() for text in written if text.strip().lower() not in known}
        known.update(fresh)
        for message in list(fresh.values())[:count]:
            case = like.case.model_copy(update={"id": len(sites) + 1, "prompt": message})
            site = open_site(context, case, like.assertions, f"unseen:{failure.item.title}")
            sites.append(replace(site, beside=(failure.job,) if failure.job else ()))
    return sites


async def prove_edit(context: Context, failure: Failure, patched: Skill, sites: Sequence[Site]) -> Item:
    item, judge, policy = failure.item, context.grader.judge, failure.effort.proof
    if len(sites) < _LEAST_UNSEEN_CASES:
        written = count_of(len(sites), "new case")
        return item.ending("incomplete", f"The writer gave {written}, too few for a proof.")
    context.progress.show(f"Proving the edit for {item.title} on new cases")
    arms = (arm_of(patched), control_of(context.loaded.skill))
    # The edit is a gain if the skill does worse without it.
    found = await compare(judge, sites, *arms, policy)
    count, weakest = sum(len(site.trials.of(arms[0].label)) for site in sites), found.each[-1][1]
    after, before = weakest.before, weakest.after
    p_value = fisher_drop(after.passes, after.trials, before.passes, before.trials)
    samples = await show_samples(context, sites, arms[0])
    item = item.model_copy(update={"before": before, "after": after, "p_value": p_value, "samples": samples})
    tally = f"On {len(sites)} new cases, {before} trials passed before the edit and {after} after it"
    # If trials are missing, those that are left may be the easy ones, so the missing count against the edit.
    if fisher_drop(after.passes, count, before.passes + count - before.trials, count) > policy.drop_p:
        if error := found.control.error or found.variant.error:
            return item.ending("incomplete", f"{tally}. The rest gave no result: {error}")
        return item.ending("unproved", f"{tally}, which is too little to prove a gain.")
    if failure.job is not None:
        jobs = [replace(site, assertions=(failure.job,), beside=()) for site in sites]
        now, was = map(count_passes, await sample_arms(judge, jobs, arms, count))
        if 2 * now.passes <= count or was.share - now.passes / count > _JOB_SLACK:
            return item.ending("unproved", f"{tally}. But only {now} did the job, against {was} before.")
    return item.ending("proved", f"{tally} ({spell_p(p_value)}).")
