"""Cut the rules that the model keeps anyway, and test the cuts together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agent_audit.audit.context import Context
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.plan import AuditPlan
from agent_audit.concurrency import map_ordered
from agent_audit.errors import AuditError
from agent_audit.patches.changes import body_start, is_editable
from agent_audit.patches.failures import start_item
from agent_audit.patches.rerun import list_rerun_trials, rerun_suite
from agent_audit.patches.search import (
    Found,
    arm_of,
    control_of,
    count_passes,
    open_site,
    plan_work,
    show_samples,
)
from agent_audit.patches.small_writer import choose_patch_writer
from agent_audit.records.call import CallError
from agent_audit.records.patch import Item
from agent_audit.records.result import LocatedClaim
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill
from agent_audit.records.suite import CaseId
from agent_audit.results.claims import REDUNDANT_TRIALS, Tests, find_holding, may_be_safeguard
from agent_audit.results.statistics import SIGNIFICANCE
from agent_audit.skill.locate import locate_claims
from agent_audit.skill.statements import split_statements
from agent_audit.text.phrases import count_of
from agent_audit.variants.compare import MUTANT, compare
from agent_audit.variants.compare_arms import Site, Tally, sample_arms
from agent_audit.variants.mutants import mutate, mutate_all

_MOST_CASES = 3
# With no failure in that many trials, a rule that now fails more often than this is ruled out with 95% confidence.
MISSABLE_LOSS: float = 1 - SIGNIFICANCE ** (1 / REDUNDANT_TRIALS)


@dataclass(frozen=True)
class Spare:
    """A rule that may be spare. It is `redundant` if the run's mutants have already shown that."""

    located: LocatedClaim
    tests: Tests
    redundant: bool


@dataclass(frozen=True)
class _Removal:
    located: LocatedClaim
    sites: Sequence[Site]


def find_spares(loaded: LoadedSkill, run: Run) -> tuple[list[Spare], list[Item]]:
    """The rules that were kept even with no skill, and those of them that stay whatever trials would show."""
    holding, statuses = find_holding(run.cases), {claim.id: claim.status for claim in run.summary.claims}
    current = {case.key_of(one) for case in loaded.cases for one in case.real_assertions}
    claims, spares, left = locate_claims(loaded.skill, loaded.suite.claims), [], []
    for located in claims:
        tests = [(r, one) for r, one in holding.get(located.claim.id, ()) if one.key in current]
        status = statuses.get(located.claim.id)
        unaided = status == "undecided" and all(one.passes_without_skill for _, one in tests)
        if located.stale or not tests or not (status == "redundant" or unaided):
            continue
        if reason := _explain_staying(loaded.skill, located, claims):
            left.append(start_item(located).ending("left", reason))
        else:
            spares.append(Spare(located, tests, status == "redundant"))
    return spares, left


def _explain_staying(skill: Skill, located: LocatedClaim, claims: Sequence[LocatedClaim]) -> str | None:
    if located.claim.kind == "ban" or may_be_safeguard(located.claim.rule):
        return "It may be a safeguard."
    others = [place for one in claims if one is not located for place in one.places]
    for place in located.places:
        if not is_editable(skill, place.file) or place.start < body_start(skill, place.file):
            return f"It also stands at {place.file}:{place.line}, which is never edited."
        text = skill.texts[place.file]
        lead = text[text.rfind("\n", 0, place.start) + 1 : place.start]
        if lead.startswith("#") or place.words.rstrip("*_ ").endswith((":", "：")):
            return "It introduces other text."
        for around in split_statements(skill, place.file):
            if around.start < place.end and place.start < around.end:
                if any(map(str.isalnum, text[around.start : place.start] + text[place.end : around.end])):
                    return "It shares a sentence with text that no assertion tests."
                if any(
                    p.file == place.file and p.start < around.end and around.start < p.end for p in others
                ):
                    return "It shares a sentence with another rule."
    return None


def plan_cuts(loaded: LoadedSkill, spares: Sequence[Spare]) -> AuditPlan:
    """The work if every rule proves to be spare."""
    questions, trials = ["cuts"] * bool(spares), list_rerun_trials(loaded) * bool(spares)
    for spare in spares:
        result, one = spare.tests[0]
        questions += ["reverse"] * (not spare.redundant)
        count = REDUNDANT_TRIALS + 1 + sum(MUTANT.looks[1]) * (not spare.redundant)
        trials.append((result.case.model_copy(update={"assertions": (one.assertion,)}), count))
    return plan_work(loaded.skill, questions, trials)


async def trim_spares(context: Context, run: Run, spares: Sequence[Spare]) -> Found:
    items = {one.located.claim.id: start_item(one.located) for one in spares}
    opened: dict[CaseId, Site] = {}

    def settle(located: LocatedClaim, outcome: str, reason: str, **fields: object) -> None:
        items[located.claim.id] = items[located.claim.id].ending(outcome, reason, **fields)

    async def screen(entry: tuple[Spare, str | None]) -> _Removal | None:
        spare, keeper = entry
        found = ("left", keeper) if keeper else await _screen(context, spare, opened)
        if isinstance(found, _Removal):
            return found
        settle(spare.located, *found)
        return None

    rules = [(one.located.claim.rule, [test.assertion for _, test in one.tests]) for one in spares]
    try:
        keepers = await choose_patch_writer(context.writer).find_keepers(rules) if rules else []
    except CallError as error:
        return Found(
            [item.ending("incomplete", f"It could not be worked on: {error}") for item in items.values()]
        )
    entries = list(zip(spares, keepers, strict=True))
    cuts = [
        cut for cut in await map_ordered(screen, entries, 1 if context.grader.target.serial else 64) if cut
    ]
    while cuts:
        patched = _cut_all(context.loaded.skill, cuts)
        arm = arm_of(patched)
        context.progress.say(f"Trying {count_of(len(cuts), 'cut')} together.")
        tallies = await _count_without(context, patched, cuts)
        short = [(cut, n) for cut, n in zip(cuts, tallies, strict=True) if sum(n.whole) < REDUNDANT_TRIALS]
        if not short:
            break
        # Of two rules that cover for each other one may still go, so the shorter half is put back first.
        short.sort(key=lambda entry: len(entry[0].located.claim.quote))
        for cut, tally in short[: (len(short) + 1) // 2]:
            cuts.remove(cut)
            if all(tally.whole):
                settle(cut.located, "incomplete", f"Some trials gave no result: {tally.error}")
            else:
                company = " and the other cuts" if cuts else ""
                settle(cut.located, "unproved", f"Without it{company}, only {tally} trials passed.")
    if not cuts:
        return Found(list(items.values()))
    rerun = await rerun_suite(context, run, patched)
    control = control_of(context.loaded.skill)
    if not rerun.objection:
        await map_ordered(lambda cut: sample_arms(context.grader.judge, cut.sites[:1], [control], 1), cuts)
    for cut, passes in zip(cuts, map(count_passes, tallies), strict=True):
        if rerun.objection:
            settle(cut.located, *rerun.objection)
            continue
        samples = await show_samples(context, cut.sites[:1], arm)
        settle(
            cut.located,
            "proved",
            f"With all the cuts, {passes} trials passed.",
            after=passes,
            samples=samples,
        )
    if rerun.objection:
        return Found(list(items.values()), rerun_calls=rerun.calls)
    limits = (
        f"This holds for {context.grader.target.label} only. Other models may need these rules.",
        f"The trials could have missed a cut rule that now fails up to {MISSABLE_LOSS:.0%} of the time, and "
        "any loss on requests that are unlike the suite's.",
    )
    return Found(list(items.values()), patched, (*rerun.notes, *limits), MISSABLE_LOSS, rerun.calls)


async def _screen(context: Context, spare: Spare, opened: dict[CaseId, Site]) -> _Removal | tuple[str, str]:
    """An assertion that passes with the rule reversed would pass whatever was cut, so it proves nothing.

    Rules that share a case share its trials, which `opened` holds.
    """
    located, claim = spare.located, spare.located.claim
    context.progress.show(f"Checking the assertions of {claim.id}")
    if not all(context.grader.judge.can_accuse(one.assertion) for _, one in spare.tests):
        return "left", "Only a small judge would notice its loss."
    cases = list({result.case.id: result.case for result, _ in spare.tests}.values())[:_MOST_CASES]
    try:
        sites = []
        for case in cases:
            site = opened.setdefault(case.id, open_site(context, case, (), "cut"))
            own = tuple(one.assertion for result, one in spare.tests if result.case.id == case.id)
            sites.append(replace(site, assertions=own))
        if spare.redundant:
            return _Removal(located, sites)
        opposite = arm_of(mutate(context.loaded.skill, located, await context.writer.reverse(claim))[0])
    except (CallError, AuditError) as error:
        return "incomplete", f"It could not be worked on: {error}"
    contrast = await compare(context.grader.judge, sites, control_of(context.loaded.skill), opposite, MUTANT)
    if contrast.outcome == "worse":
        return _Removal(located, sites)
    if not contrast.variant.whole or len(contrast.variant.whole) != len(contrast.control.whole):
        return "incomplete", f"Some trials gave no result: {contrast.variant.error or contrast.control.error}"
    tally = f"{contrast.variant} trials passed, against {contrast.control}"
    return "left", f"Its assertions may not notice its loss: with the rule reversed, {tally}."


async def _count_without(context: Context, patched: Skill, cuts: Sequence[_Removal]) -> list[Tally]:
    judge, arms = context.grader.judge, [arm_of(patched)]
    found = await map_ordered(lambda cut: sample_arms(judge, cut.sites, arms, REDUNDANT_TRIALS), cuts)
    return [tally for (tally,) in found]


def _cut_all(skill: Skill, cuts: Sequence[_Removal]) -> Skill:
    return mutate_all(skill, [(cut.located, "") for cut in cuts])[0]
