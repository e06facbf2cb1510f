"""Rerun the whole suite on a patched skill, and find what the patch broke."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.grading.obstacles import find_obstacle, why_untestable
from agent_audit.patches.bench import Bench, arm_of, explain_gap
from agent_audit.records.skill import Skill
from agent_audit.records.suite import Assertion, Case
from agent_audit.results.statistics import SIGNIFICANCE, fisher_drop
from agent_audit.text.phrases import count_of, shorten
from agent_audit.trials.case_trials import Arm
from agent_audit.variants.compare_arms import Site, sample_arms

# Trials at each look, with the failures that still clear an assertion. One trial would miss a broken rule
# that passes by luck one time in twenty.
LOOKS = ((2, 0), (5, 1), (8, 2))


@dataclass(frozen=True)
class Rerun:
    """`harms` says what got worse or was not mended, and `gaps` what errors left open."""

    harms: Sequence[str]
    gaps: Sequence[str]
    notes: Sequence[str]

    @property
    def objection(self) -> tuple[str, str] | None:
        """The outcome and the reason, if the patch may not be offered."""
        if self.harms:
            return "unproved", f"In the suite's rerun, {self.harms[0]}."
        return ("incomplete", f"In the suite's rerun, {self.gaps[0]}") if self.gaps else None


async def rerun_suite(bench: Bench, patched: Skill, mended: Collection[str] = ()) -> Rerun:
    """`mended` holds the keys of the failed assertions that must now pass."""
    results = bench.run.cases if bench.run else ()
    last = {one.key: one.outcome for result in results for one in result.assertions}
    silent = {result.case.id for result in results if result.verdict in ("errored", "untestable")}
    harms, gaps, checked, unchecked = list[str](), list[str](), list[int](), list[int]()
    cases, calls_before = bench.loaded.cases, bench.meter.calls.total()

    def can_check(case: Case, one: Assertion) -> bool:
        decidable = not (one.human_review or why_untestable(one, bench.target)) and bench.judge.can_accuse(
            one
        )
        outcome = last.get(case.key_of(one))
        return decidable and outcome != "untestable" and not (outcome is None and case.id in silent)

    async def rerun(case: Case) -> None:
        wanted = [
            a for a in case.real_assertions if last.get(key := case.key_of(a)) != "failed" or key in mended
        ]
        ones = [] if find_obstacle(case, bench.target) else [one for one in wanted if can_check(case, one)]
        unchecked.append(len(wanted) - len(ones) + bench.loaded.is_scored(case))
        if ones:
            try:
                harmed, open_ones = await _rerun_case(
                    bench, bench.open_site(case, ones), arm_of(patched), mended
                )
            except AuditError as error:
                harmed, open_ones = [], [str(error)]
            harms.extend(harmed)
            gaps.extend(open_ones)
            checked.append(len(ones))
        bench.services.progress.show("Rerunning the suite", len(unchecked), len(cases))

    await map_ordered(rerun, cases)
    bench.rerun_calls += bench.meter.calls.total() - calls_before
    counts = f"{count_of(sum(checked), 'assertion')} in {count_of(len(checked), 'case')}"
    notes = [f"The suite was rerun with the patch, and nothing got worse: {counts}."] if checked else []
    if sum(unchecked):
        notes.append(
            f"Not rerun: {count_of(sum(unchecked), 'assertion')} that gave no result, or that a person, "
            "a rubric or a small judge decides."
        )
    return Rerun(sorted(harms), sorted(gaps), notes)


async def _rerun_case(
    bench: Bench, site: Site, arm: Arm, mended: Collection[str]
) -> tuple[list[str], list[str]]:
    for count, allowed in LOOKS:
        (after,) = await sample_arms(bench.judge, [site], [arm], count)
        doubted = [
            one for one in site.assertions if sum(after.each.get(one.fingerprint, ())) < count - allowed
        ]
        if not doubted:
            return [], []
        site = replace(site, assertions=tuple(doubted))
    (before,) = await sample_arms(bench.judge, [site], [bench.control], count)
    harms, gaps = [], []
    for one in site.assertions:
        was, now = before.each.get(one.fingerprint, []), after.each.get(one.fingerprint, [])
        name = f'"{shorten(one.text, 100)}" in case {site.case.id}'
        tally = f"passed {sum(now)} of {len(now)} trials, against {sum(was)} of {len(was)} without the patch"
        if site.case.key_of(one) in mended and now.count(False) > allowed:
            harms.append(f"{name} still fails: it {tally}")
        elif was and now and fisher_drop(sum(was), len(was), sum(now), len(now)) <= SIGNIFICANCE:
            harms.append(f"{name} got worse: it {tally}")
        elif min(len(was), len(now)) < count:
            gaps.append(f"trials of {name} gave no result: {explain_gap([site], arm, bench.control)}")
    return harms, gaps
