"""`fix` and `trim`: check what is free to check, then search for a patch or apply the one that was proved."""

from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from agent_audit.audit.context import list_provisions
from agent_audit.audit.estimate import Estimate, hold_to_budget
from agent_audit.audit.flags import list_flags
from agent_audit.audit.load import LoadedSkill, load_skill
from agent_audit.audit.services import Services
from agent_audit.audit.triggers import NEEDS_AGENT, can_test_triggers, read_queries
from agent_audit.commands.last_run import as_in, reopen
from agent_audit.errors import AuditError
from agent_audit.models.scheduler import Meter
from agent_audit.patches.bench import Bench, Found, open_bench
from agent_audit.patches.estimate import Pricer
from agent_audit.patches.failures import find_failures
from agent_audit.patches.folder import find_saved
from agent_audit.patches.offer import apply_saved, save_offer
from agent_audit.patches.repair import repair_failures
from agent_audit.patches.triggers import repair_description
from agent_audit.patches.trim import find_spares, trim_spares
from agent_audit.records.options import Options
from agent_audit.records.patch import Item, PatchKind, PatchPlan, PatchResult
from agent_audit.records.run import Run
from agent_audit.report.commands import Commands
from agent_audit.sandbox.packages import locate_packages
from agent_audit.skill import layout
from agent_audit.store.cache import Cache
from agent_audit.store.runs import list_finished
from agent_audit.store.saved_runs import load_run


@dataclass(frozen=True)
class Search:
    """Only a search for a description may have no `run`, and only it has `siblings`.

    `resume` is kept out of the options, where it would take up the last audit and its spending.
    """

    kind: PatchKind
    claim: str | None
    options: Options
    loaded: LoadedSkill
    run: Run | None
    resume: bool
    siblings: tuple[LoadedSkill, ...] = ()


@dataclass(frozen=True)
class _Work:
    """`left` is what is not worked on."""

    estimate: Estimate
    do: Callable[[Bench], Awaitable[Found]]
    left: list[Item]


def prepare_search(path: Path, options: Options, kind: PatchKind, claim: str | None = None) -> Search:
    resume, options = options.resume, replace(options, resume=False)
    if kind != "triggers":
        _, run, loaded = reopen(path, options)
        return Search(kind, claim, as_in(options, run), loaded, run, resume)
    loaded = load_skill(path, options)
    last = next(map(load_run, list_finished(loaded.paths.runs)), None)
    if last is not None and last.target.runner == "agent":
        options = as_in(options, last)
    return Search(kind, None, options, loaded, last, resume, _find_siblings(loaded))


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
    """Apply the patch that was last offered for this run, with no call. None if there is none."""
    folder, saved = find_saved(search.loaded.paths.runs, search.kind) or (None, None)
    if folder is None or saved is None or not saved.texts:
        return None
    if saved.plan.run != (search.run and search.run.number) or search.claim not in (None, saved.plan.claim):
        return None
    skill = search.loaded.skill
    if all(skill.texts.get(file) == text for file, text in saved.texts.items()):
        return saved.result.model_copy(update={"applied": True, "commands": (), "calls": {}, "cost_usd": 0.0})
    return apply_saved(skill, folder, saved).model_copy(update={"calls": {}, "cost_usd": 0.0})


def check_current(search: Search) -> None:
    run, skill = search.run, search.loaded.skill
    if search.kind != "triggers" and run is not None and run.skill.digest != skill.digest:
        raise AuditError(
            f"{skill.path} has changed since run {run.number}, so its results may no longer hold. Run "
            f"`{_list_commands(search).spell('run')}` first."
        )


def estimate_search(services: Services, search: Search) -> Estimate:
    return _list_work(services, search).estimate


async def seek_patch(services: Services, search: Search, *, apply: bool = False) -> PatchResult:
    work, run, skill = _list_work(services, search), search.run, search.loaded.skill
    services = replace(services, options=replace(services.options, resume=search.resume))
    hold_to_budget(services, lambda: work.estimate)
    plan = PatchPlan(
        kind=search.kind,
        skill_digest=skill.digest,
        run=run.number if run else None,
        claim=search.claim,
        model=services.backends.target.profile.label,
    )
    with open_bench(services, search.loaded, run, plan) as bench:
        found = await work.do(bench)
        commands = _list_commands(replace(search, options=services.options))
        saved = save_offer(bench, plan, found, work.left, commands)
        return apply_saved(skill, bench.folder, saved) if apply and saved.texts else saved.result


def _list_work(services: Services, search: Search) -> _Work:
    loaded, run, pricer = search.loaded, search.run, Pricer(services, search.loaded)
    packages = list_provisions(loaded, services.backends.target.profile, loaded.paths.runs).packages
    if packages and not locate_packages(packages).exists():
        install = _list_commands(search).spell("run", "--install")
        raise AuditError(
            f"The suite's packages are not installed: {', '.join(packages)}. Run `{install}` first."
        )
    if search.kind == "triggers" or run is None:
        if not can_test_triggers(services, loaded.skill):
            raise AuditError(NEEDS_AGENT)
        estimate = pricer.price_description(len(read_queries(loaded)), search.siblings)
        return _Work(estimate, lambda bench: repair_description(bench, search.siblings), [])
    if not services.backends.target.profile.sees_skill:
        raise AuditError(f"{run.target.model} is not given the skill, so no patch can change what it does.")
    if search.kind == "trim":
        spares, left = find_spares(loaded, run)
        return _Work(pricer.price_cuts(spares), lambda bench: trim_spares(bench, spares), left)
    with closing(Cache(None)) as cache:
        failures, left = find_failures(loaded, run, services.choose_judge(Meter(), cache), search.claim)
    return _Work(pricer.price_repairs(failures), lambda bench: repair_failures(bench, failures), left)


def _list_commands(search: Search) -> Commands:
    skill = search.loaded.skill
    path = skill.root if skill.kind == "skill" else skill.path
    flags = list_flags(search.options, search.loaded.paths)
    if search.run is not None and search.options.model == search.run.target.model:
        flags = search.run.flags or flags
    return Commands(path, path, None, flags, "flash")
