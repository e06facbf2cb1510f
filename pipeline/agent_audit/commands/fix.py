"""`fix` and `trim`: check what is free to check, then search for a patch or apply the one that was proved."""

from collections.abc import Awaitable, Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.audit.context import Context, list_provisions
from agent_audit.audit.estimate import Estimate, hold_to_budget
from agent_audit.audit.flags import list_flags
from agent_audit.audit.load import LoadedSkill, load_skill
from agent_audit.audit.plan import AuditPlan
from agent_audit.audit.services import Services
from agent_audit.audit.triggers import NEEDS_AGENT, can_test_triggers
from agent_audit.commands.last_run import as_in, reopen
from agent_audit.errors import AuditError
from agent_audit.logs.case import make_case
from agent_audit.logs.conversation import read_conversation
from agent_audit.logs.privacy import name_log, scrub
from agent_audit.models.scheduler import Meter
from agent_audit.patches.complaint import estimate_complaint, mend_complaint
from agent_audit.patches.failures import find_claim, find_failures
from agent_audit.patches.invitation import Complaint
from agent_audit.patches.offer import add_unmended, apply_saved, is_applied, list_saved, save_offer
from agent_audit.patches.repair import plan_repairs, repair_failures
from agent_audit.patches.search import Found, open_search
from agent_audit.patches.triggers import estimate_description, repair_description
from agent_audit.patches.trim import find_spares, plan_cuts, trim_spares
from agent_audit.records.options import Options
from agent_audit.records.patch import Item, PatchKind, PatchPlan, PatchResult, SavedPatch
from agent_audit.records.record import digest
from agent_audit.records.run import Run
from agent_audit.records.suite import Case
from agent_audit.report.commands import Commands
from agent_audit.sandbox.packages import locate_packages
from agent_audit.skill import layout
from agent_audit.store.cache import Cache
from agent_audit.store.runs import list_finished
from agent_audit.store.saved_runs import load_run
from agent_audit.text.phrases import shows_nothing

_MOST_PROBLEM_CHARS = 4000


@dataclass(frozen=True)
class Wish:
    """What the command line asks for."""

    kind: PatchKind
    claim: str | None = None
    problem: str | None = None
    log: Path | None = None
    apply: bool = False

    @property
    def is_complaint(self) -> bool:
        return self.problem is not None or self.log is not None

    @property
    def needs_run(self) -> bool:
        return self.kind != "triggers" and not self.is_complaint

    def spell(self) -> list[str]:
        verb = {"fix": ["fix"], "triggers": ["fix", "--triggers"], "trim": ["trim"]}[self.kind]
        flags = {"--claim": self.claim, "--problem": self.problem, "--log": self.log and name_log(self.log)}
        return verb + [word for flag, value in flags.items() if value for word in (flag, value)]


@dataclass(frozen=True)
class Search:
    """`run` is the last audit, if there is one. Only a search for a description has `siblings`.

    `resume` is kept out of the options, where it would take up the last audit and its spending.
    """

    wish: Wish
    options: Options
    loaded: LoadedSkill
    run: Run | None
    resume: bool
    complaint: Complaint | None = None
    siblings: tuple[LoadedSkill, ...] = ()

    @property
    def log_digest(self) -> str | None:
        conversation = self.complaint and self.complaint.conversation
        return digest(conversation.show()) if conversation else None


@dataclass(frozen=True)
class _Work:
    """`left` is what is not worked on."""

    estimate: Estimate
    do: Callable[[Context], Awaitable[Found]]
    left: list[Item]


def prepare_search(path: Path, options: Options, wish: Wish) -> Search:
    resume, options = options.resume, replace(options, resume=False)
    if wish.needs_run:
        try:
            _, run, loaded = reopen(path, options)
        except AuditError:
            # A complaint's patch can be applied with no run. Otherwise `check_current` says what to do.
            if list_finished(load_skill(path, options).paths.runs):
                raise
        else:
            return Search(wish, as_in(options, run), loaded, run, resume)
    loaded = load_skill(path, options)
    last = next(map(load_run, list_finished(loaded.paths.runs)), None)
    if last is not None and (wish.kind != "triggers" or last.target.runner == "agent"):
        options = as_in(options, last)
    if wish.kind == "triggers":
        return Search(wish, options, loaded, last, resume, siblings=_find_siblings(loaded))
    wish = replace(wish, problem=wish.problem and scrub(wish.problem.strip()))
    return Search(
        wish, options, loaded, last, resume, _read_complaint(loaded, wish) if wish.is_complaint else None
    )


def _read_complaint(loaded: LoadedSkill, wish: Wish) -> Complaint:
    if wish.problem is not None and (shows_nothing(wish.problem) or len(wish.problem) > _MOST_PROBLEM_CHARS):
        raise AuditError(
            f"--problem takes up to {_MOST_PROBLEM_CHARS:,} characters that say what the agent keeps doing. "
            "Give a conversation with --log."
        )
    located = find_claim(loaded, wish.claim) if wish.claim is not None else None
    if located and located.stale:
        raise AuditError(f"--claim {wish.claim}: its words have changed. Restore them, or accept the edit.")
    words = wish.problem or (f"It breaks this rule: {located.claim.rule}" if located else None)
    if wish.log is None:
        return Complaint(words, located=located)
    conversation = read_conversation(wish.log, loaded.skill, whole=True)
    return Complaint(words, conversation, make_case(conversation, loaded.skill, wish.log), located)


def _find_siblings(loaded: LoadedSkill) -> tuple[LoadedSkill, ...]:
    """The skills in the folders beside this one. One that cannot be read would not be installed either."""
    found = {loaded.skill.name: loaded}
    for folder in layout.list_folder(loaded.skill.root.parent):
        with suppress(AuditError):
            if layout.is_folder(folder) and layout.pick_main_file(layout.list_folder(folder)):
                sibling = load_skill(folder, Options())
                found.setdefault(sibling.skill.name, sibling)
    return tuple(found.values())[1:]


def apply_proved(search: Search) -> PatchResult | None:
    """Apply the patch that was last offered for this wish, with no call. None if there is none."""
    wish, loaded, run = search.wish, search.loaded, search.run
    found = (one for one in list_saved(loaded.paths.runs, wish.kind) if _answers(search, one[1]))
    folder, saved = next(found, (None, None))
    if folder is None or saved is None or not saved.texts:
        return None
    if not is_applied(loaded, saved):
        if saved.result.applied and loaded.skill.digest != saved.plan.skill_digest:
            return None
        tests = saved.plan.tests or (run and _digest_tests(result.case for result in run.cases))
        if tests and tests != _digest_tests(replace(loaded, hides_mock=False).cases):
            raise AuditError(
                f"The tests have changed since the patch in {folder} was proved, so nothing was written. "
                "Give the command without --apply, to prove a patch on today's tests."
            )
    result = apply_saved(loaded, folder, saved).model_copy(update={"calls": {}, "cost_usd": 0.0})
    is_narrower = saved.plan.claim or saved.plan.is_complaint
    return (
        add_unmended(saved.plan, result, run)
        if run and is_narrower and wish == Wish("fix", apply=True)
        else result
    )


def _answers(search: Search, saved: SavedPatch) -> bool:
    """With no flags, any patch will do that is for the last run, or for a complaint and not yet applied."""
    plan, asked = saved.plan, (search.wish.claim, search.wish.problem, search.log_digest)
    if any(asked) and asked != (plan.claim, plan.problem, plan.log):
        return False
    if saved.result.model == "mock" and search.options.model not in (None, "mock"):
        return False
    is_waiting = plan.is_complaint and (any(asked) or not saved.result.applied)
    return is_waiting or plan.run == (search.run and search.run.number)


def _digest_tests(cases: Iterable[Case]) -> str:
    return digest(sorted(case.key_of(one) for case in cases for one in case.real_assertions))


def check_current(search: Search) -> None:
    skill, run = search.loaded.skill, search.run
    if search.wish.needs_run and (run is None or run.skill.digest != skill.digest):
        state = f"has changed since run {run.number}" if run else "has no finished run"
        other = ", or say what is wrong with --problem" * (search.wish.kind == "fix")
        raise AuditError(f"{skill.path} {state}. Run `{_list_commands(search).spell('run')}` first{other}.")


def estimate_search(services: Services, search: Search) -> Estimate:
    return _list_work(services, search).estimate


async def seek_patch(services: Services, search: Search) -> PatchResult:
    work, wish, loaded = _list_work(services, search), search.wish, search.loaded
    services = replace(services, options=replace(services.options, resume=search.resume))
    hold_to_budget(services, lambda: work.estimate)
    plan = PatchPlan(
        kind=wish.kind,
        skill_digest=loaded.skill.digest,
        run=search.run.number if search.run else None,
        claim=wish.claim,
        model=services.backends.target.profile.label,
        problem=wish.problem,
        log=search.log_digest,
        tests=_digest_tests(replace(loaded, hides_mock=False).cases),
    )
    with open_search(services, loaded, plan) as context:
        found = await work.do(context)
        commands = _list_commands(replace(search, options=services.options))
        saved = save_offer(context, plan, found, work.left, commands, wish.spell())
        return apply_saved(loaded, context.folder.path, saved) if wish.apply and saved.texts else saved.result


def _list_work(services: Services, search: Search) -> _Work:
    loaded, run, backends = search.loaded, search.run, services.backends
    packages = list_provisions(loaded, services.backends.target.profile, loaded.paths.runs).packages
    if packages and not locate_packages(packages).exists():
        install = _list_commands(search).spell("run", "--install")
        raise AuditError(
            f"The suite's packages are not installed: {', '.join(packages)}. Run `{install}` first."
        )

    def price(plan: AuditPlan) -> Estimate:
        return Estimate().add_plan(plan, loaded.skill, backends)

    if search.wish.kind == "triggers":
        if not can_test_triggers(services, loaded.skill):
            raise AuditError(NEEDS_AGENT)
        estimate = estimate_description(services, loaded, search.siblings)
        return _Work(estimate, lambda context: repair_description(context, run, search.siblings), [])
    if not (target := backends.target.profile).sees_skill:
        raise AuditError(f"{target.model} is not given the skill, so no patch can change what it does.")
    if (complaint := search.complaint) is not None:
        if backends.writer.profile.small or backends.judge.profile.small:
            raise AuditError(
                "A small model can neither turn a complaint into tests nor judge them. Name a capable "
                "--writer and --judge, or use --model host."
            )
        estimate = estimate_complaint(services, loaded, complaint)
        return _Work(estimate, lambda context: mend_complaint(context, run, complaint), [])
    assert run is not None
    if search.wish.kind == "trim":
        spares, left = find_spares(loaded, run)
        return _Work(
            price(plan_cuts(loaded, spares)), lambda context: trim_spares(context, run, spares), left
        )
    with closing(Cache(None)) as cache:
        failures, left = find_failures(loaded, run, services.choose_judge(Meter(), cache), search.wish.claim)
    estimate = price(plan_repairs(loaded, failures))
    return _Work(estimate, lambda context: repair_failures(context, run, failures), left)


def _list_commands(search: Search) -> Commands:
    skill = search.loaded.skill
    path = skill.root if skill.kind == "skill" else skill.path
    flags = list_flags(search.options, search.loaded.paths)
    if search.run is not None and search.options.model == search.run.target.model:
        flags = search.run.flags or flags
    return Commands(path, path, None, flags, "flash")
