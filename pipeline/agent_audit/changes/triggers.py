"""Try a changed description: do the same messages still load the skill?"""

from collections.abc import Sequence

from agent_audit.changes.allowance import OutOfCallsError, Share
from agent_audit.changes.lab import Lab, Queries, TriggerTester
from agent_audit.changes.plan import MOST_QUERIES, TRIGGER_CALLS
from agent_audit.changes.subject import Subject
from agent_audit.concurrency import map_ordered
from agent_audit.records.call import CallError
from agent_audit.records.change import Change
from agent_audit.records.result import Contrast, Count
from agent_audit.records.skill import Skill
from agent_audit.records.summary import TriggerQuery
from agent_audit.results.statistics import fisher_drop
from agent_audit.variants.compare import MUTANT

# The fresh trials of each version that confirm a drop, shared among the queries that went wrong.
_CONFIRMING_TRIALS = 6


def is_switched_off(skill: Skill | None) -> bool:
    return skill is not None and str(skill.header.get("disable-model-invocation")).lower() == "true"


async def try_triggers(lab: Lab, subject: Subject, share: Share) -> Change:
    if is_switched_off(lab.new.skill) and not is_switched_off(lab.old.skill):
        reason = "The model can no longer load the skill: only a user can, by its name."
        return subject.end("works" if subject.change.meant else "lost", reason)
    untried = {"finding": "not-tried", "blocking": False, "try_with": "triggers"}
    if lab.triggers is None:
        reason = "It changes when the skill is loaded, which this run could not try."
        return subject.change.model_copy(update={**untried, "reason": reason})
    try:
        await share.reserve(TRIGGER_CALLS, patient=False)
        await share.spend(TRIGGER_CALLS)
        return await _compare(lab, lab.triggers, subject, share)
    except OutOfCallsError:
        return subject.change.model_copy(
            update={**untried, "reason": "It was beyond the allowance of calls."}
        )
    except CallError as error:
        return subject.end("errored", f"Its triggers could not be tried: {error}", try_with="again")


async def _compare(lab: Lab, tester: TriggerTester, subject: Subject, share: Share) -> Change:
    async def watch(queries: Queries) -> list[Queries]:
        versions = [arm.skill for arm in (lab.old, lab.new) if arm.skill]
        found = await map_ordered(lambda skill: tester.watch(skill, queries), versions)
        for some in found:
            if 2 * _count(some).trials < len(queries):
                raise CallError("empty", next(one.error or "" for one in some if one.triggered is None))
        return found

    listed = await tester.list_queries()
    sides = ([one for one in listed if one.should_trigger is wanted] for wanted in (True, False))
    old, new = await watch([one for side in sides for one in side[: MOST_QUERIES // 2]])
    before, after = _count(old), _count(new)
    counts = f"{after} trigger queries go right, against {before} before"
    wrong = [
        was for was, now in zip(old, new, strict=True) if _count([was]).passes > 0 == _count([now]).passes
    ]
    if wrong:
        await share.spend(2 * _CONFIRMING_TRIALS)
        was, now = map(_count, await watch((wrong * _CONFIRMING_TRIALS)[:_CONFIRMING_TRIALS]))
        if fisher_drop(was.passes, was.trials, now.passes, now.trials) <= MUTANT.drop_p:
            facts = {
                "prompt": wrong[0].query,
                "assertion": "It loads the skill"
                if wrong[0].should_trigger
                else "It does not load the skill",
                "tried": Contrast(outcome="worse", before=was, after=now),
            }
            return subject.end("side-effect" if subject.change.meant else "lost", f"Only {counts}.", **facts)
    outcome = "undecided" if after.share < before.share else "no-worse"
    tried = Contrast.model_validate({"outcome": outcome, "before": before, "after": after})
    return subject.end("works" if after.share > before.share else "no-difference", f"{counts}.", tried=tried)


def _count(queries: Sequence[TriggerQuery]) -> Count:
    decided = [one.triggered is one.should_trigger for one in queries if one.triggered is not None]
    return Count(passes=sum(decided), trials=len(decided))
