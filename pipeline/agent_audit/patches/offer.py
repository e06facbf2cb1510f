"""Save what a search found as a patch, and apply a saved one."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from agent_audit.audit.context import Context
from agent_audit.audit.load import LoadedSkill
from agent_audit.audit.suite_file import SuiteFile
from agent_audit.errors import AuditError
from agent_audit.exit_codes import FAILED, choose_code
from agent_audit.files import write_atomically
from agent_audit.patches.changes import changed_texts, count_added_tokens, show_patch
from agent_audit.patches.diff_file import find_patch_root, render_patch, write_texts
from agent_audit.patches.search import Found, list_searches
from agent_audit.records.call import label_models
from agent_audit.records.patch import Item, PatchKind, PatchPlan, PatchResult, SavedPatch
from agent_audit.records.run import Run
from agent_audit.report.commands import Commands, spell_path
from agent_audit.report.patch import render_patch_page
from agent_audit.results.claims import group_by_claim
from agent_audit.skill.locate import locate_claims
from agent_audit.skill.read import read_skill
from agent_audit.store.paths import REPORT_FILE
from agent_audit.store.runs import peek_record
from agent_audit.store.suite import is_real
from agent_audit.store.suite_edits import AddCases, KeepCase
from agent_audit.text.phrases import count_of, name_cases

SAVED_FILE, PATCH_FILE = "patch.json", "skill.patch"


def save_offer(
    context: Context,
    plan: PatchPlan,
    found: Found,
    left: Sequence[Item],
    commands: Commands,
    request: Sequence[str],
) -> SavedPatch:
    """`left` is what the search did not work on. `request` is the command and the flags that asked for it."""
    skill, patched, backends = (
        context.loaded.skill,
        found.patched or context.loaded.skill,
        context.services.backends,
    )
    texts, patch = changed_texts(skill, patched), context.folder.path / PATCH_FILE
    items = [*found.items, *(item.ending(item.outcome, commands.complete(item.reason)) for item in left)]
    outcomes = {item.outcome for item in items}
    profiles = [one.profile for one in (backends.target, backends.writer, backends.judge)]
    labels = label_models(*profiles) | {"incomplete": "incomplete" in outcomes}
    verb, *asked = request
    notes, ways = list(found.notes), list[str]()
    if any(item.outcome == "incomplete" for item in found.items):
        notes.append(f"Remove the cause, then go on with `{commands.spell(verb, *asked, '--resume')}`.")
    if texts:
        write_atomically(patch, render_patch(skill, texts))
        git = f"git -C {spell_path(find_patch_root(skill))} apply {shlex.quote(str(patch))}"
        ways = [commands.spell(verb, *asked, "--apply"), git]
        if any(one.stale for one in locate_claims(patched, context.loaded.suite.claims)):
            notes.append(
                f"Once it is applied, tell the suite that it was meant: `{commands.spell('accept')}`."
            )
        if found.case and not context.loaded.cases:
            extend = commands.spell("run", "--extend")
            notes.append(f"The skill has no other tests. Once the patch is applied, `{extend}` writes some.")
    tokens = count_added_tokens(skill, patched)
    result = PatchResult(
        patch=str(patch) if texts else None,
        kind=plan.kind,
        skill=skill.name,
        path=str(skill.path),
        run_dir=str(context.folder.path),
        # A rule that must stay is no fault of the skill, but a failure that was not mended is.
        exit_code=choose_code(
            failed=plan.kind != "trim" and outcomes & {"unproved", "left"}, incomplete=labels["incomplete"]
        ),
        headline=_headline(plan, [*found.items, *(item for item in left if item.outcome == "left")], tokens),
        labels=tuple(label for label, on in labels.items() if on),
        model=context.grader.target.model,
        runner=context.grader.target.runner,
        items=tuple(sorted(items, key=lambda item: item.outcome != "proved")),
        diff=show_patch(skill, patched),
        tokens_added=tokens,
        missable_loss=found.missable_loss,
        case=None if context.loaded.foreign else found.case,
        claim=found.claim,
        notes=tuple(notes),
        commands=tuple(ways),
        cost_usd=context.meter.usage.cost_usd,
        calls=dict(context.meter.calls),
        rerun_calls=found.rerun_calls,
    )
    return _save(context.folder.path, SavedPatch(plan=plan, result=result, texts=texts))


def list_saved(runs: Path, kind: PatchKind) -> Iterator[tuple[Path, SavedPatch]]:
    """The searches that came to their end, newest first."""
    for folder, _ in list_searches(runs, kind):
        if saved := peek_record(folder / SAVED_FILE, SavedPatch):
            yield folder, saved


def apply_saved(loaded: LoadedSkill, folder: Path, saved: SavedPatch) -> PatchResult:
    """The skill was read before the search, and a person may have gone on editing during it."""
    skill, result = loaded.skill, saved.result
    if not is_applied(loaded, saved):
        today = {file.path: file.data for file in read_skill(skill.path).files}
        if skill.digest != saved.plan.skill_digest or any(today.get(f.path) != f.data for f in skill.files):
            raise AuditError(
                f"{skill.path} has changed since the patch in {folder} was proved, so nothing was written. "
                "Undo the change, or seek a new patch."
            )
        write_texts(skill, saved.texts)
    if result.case is not None:
        suite = SuiteFile(loaded.reread())
        claims = [result.claim] if result.claim else []
        suite.apply(
            AddCases(sum(map(is_real, suite.current.suite.evals)), (), claims),
            KeepCase(result.case, None, ()),
        )
        kept = (case for case in suite.current.own_cases if case.stimulus == result.case.stimulus)
        result = result.model_copy(update={"case": next(kept, None)})
    result = result.model_copy(update={"applied": True, "commands": ()})
    return _save(folder, saved.model_copy(update={"result": result})).result


def add_unmended(plan: PatchPlan, result: PatchResult, run: Run) -> PatchResult:
    """A patch that was sought for one rule, or one problem, leaves the run's other failures as they were."""
    failed = group_by_claim(run.cases, lambda one: one.outcome == "failed" and not one.accepted)
    titles = (name or name_cases([*{one.case.id: 0 for one, _ in tests}]) for name, tests in failed.items())
    mended = {item.title for item in result.items}
    reason = "The patch was not sought for it. Audit the skill again, and then run fix."
    if not (left := [Item(title=title, reason=reason) for title in titles if title not in mended]):
        return result
    items = (*result.items, *left)
    headline = _headline(plan.model_copy(update={"problem": None, "log": None}), items, result.tokens_added)
    return result.model_copy(update={"items": items, "exit_code": FAILED, "headline": headline})


def is_applied(loaded: LoadedSkill, saved: SavedPatch) -> bool:
    today = {file.path: file.text for file in loaded.skill.files}
    return all(today.get(file) == text for file, text in saved.texts.items())


def _save(folder: Path, saved: SavedPatch) -> SavedPatch:
    write_atomically(folder / REPORT_FILE, render_patch_page(saved.result))
    write_atomically(folder / SAVED_FILE, saved.model_dump_json(indent=2) + "\n")
    return saved


def _headline(plan: PatchPlan, items: Sequence[Item], tokens: int) -> str:
    proved = sum(item.outcome == "proved" for item in items)
    size = f"{'adds' if tokens >= 0 else 'saves'} about {count_of(abs(tokens), 'token')}"
    if plan.is_complaint:
        if (seen := items[0].seen) is None:
            return "the problem was not tested"
        ending = f"a patch that {size} mends it" if proved else "no patch is offered"
        return f"the fault was seen in {seen} trials, and {ending}"
    if plan.kind == "trim":
        if proved:
            return f"{count_of(proved, 'rule')} can go, which {size} on each use"
        return (
            "no rule was shown to be spare"
            if items
            else "the last run shows no rule that holds without the skill"
        )
    if not items:
        return "there is no confirmed failure to mend"
    if plan.kind == "triggers":
        return f"a better description is proved, and {size}" if proved else "no better description was proved"
    share = f"{proved} of {count_of(len(items), 'failure')} mended"
    return f"{share}, by a patch that {size}" if proved else "no repair was proved"
