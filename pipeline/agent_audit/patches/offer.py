"""Save what a search found as a patch, and apply a saved one."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.exit_codes import choose_code
from agent_audit.files import write_atomically
from agent_audit.patches.bench import Bench, Found
from agent_audit.patches.changes import changed_texts, count_added_tokens, show_patch
from agent_audit.patches.diff_file import find_patch_root, render_patch, write_texts
from agent_audit.patches.folder import PATCH_FILE, SAVED_FILE
from agent_audit.records.call import label_models
from agent_audit.records.patch import Item, PatchKind, PatchPlan, PatchResult, SavedPatch
from agent_audit.records.skill import Skill
from agent_audit.report.commands import Commands, spell_path
from agent_audit.report.patch import render_patch_page
from agent_audit.skill.read import read_skill
from agent_audit.store.paths import REPORT_FILE
from agent_audit.text.phrases import count_of


def save_offer(
    bench: Bench, plan: PatchPlan, found: Found, left: Sequence[Item], commands: Commands
) -> SavedPatch:
    """`left` is what the search did not work on."""
    skill, patched, backends = bench.skill, found.patched or bench.skill, bench.services.backends
    texts, patch = changed_texts(skill, patched), bench.folder / PATCH_FILE
    items = [*found.items, *(item.ending(item.outcome, commands.complete(item.reason)) for item in left)]
    outcomes = {item.outcome for item in items}
    profiles = [one.profile for one in (backends.target, backends.writer, backends.judge)]
    labels = label_models(*profiles) | {"incomplete": "incomplete" in outcomes}
    verb, *asked = spell_request(plan)
    notes, ways = list(found.notes), list[str]()
    if any(item.outcome == "incomplete" for item in found.items):
        notes.append(f"Remove the cause, then go on with `{commands.spell(verb, *asked, '--resume')}`.")
    if texts:
        write_atomically(patch, render_patch(skill, texts))
        git = f"git -C {spell_path(find_patch_root(skill))} apply {shlex.quote(str(patch))}"
        ways = [commands.spell(verb, *asked, "--apply"), git]
        if plan.kind == "trim":
            notes.append(
                f"Once it is applied, tell the suite that it was meant: `{commands.spell('accept')}`."
            )
    tokens = count_added_tokens(skill, patched)
    result = PatchResult(
        patch=str(patch) if texts else None,
        kind=plan.kind,
        skill=skill.name,
        path=str(skill.path),
        run_dir=str(bench.folder),
        # A rule that must stay is no fault of the skill, but a failure that was not mended is.
        exit_code=choose_code(
            failed=plan.kind != "trim" and outcomes & {"unproved", "left"}, incomplete=labels["incomplete"]
        ),
        headline=_headline(
            plan.kind, [*found.items, *(item for item in left if item.outcome == "left")], tokens
        ),
        labels=tuple(label for label, on in labels.items() if on),
        model=bench.target.model,
        runner=bench.target.runner,
        items=tuple(sorted(items, key=lambda item: item.outcome != "proved")),
        diff=show_patch(skill, patched),
        tokens_added=tokens,
        missable_loss=found.missable_loss,
        notes=tuple(notes),
        commands=tuple(ways),
        cost_usd=bench.meter.usage.cost_usd,
        calls=dict(bench.meter.calls),
        rerun_calls=bench.rerun_calls,
    )
    return _save(bench.folder, SavedPatch(plan=plan, result=result, texts=texts))


def spell_request(plan: PatchPlan) -> list[str]:
    """The command and the flags that ask for this search."""
    verb = {"fix": ["fix"], "triggers": ["fix", "--triggers"], "trim": ["trim"]}[plan.kind]
    return verb + (["--claim", plan.claim] if plan.claim else [])


def apply_saved(skill: Skill, folder: Path, saved: SavedPatch) -> PatchResult:
    """`skill` was read before the search, and a person may have gone on editing during it."""
    now = read_skill(skill.path)
    today = {file.path: file.data for file in now.files}
    if skill.digest != saved.plan.skill_digest or any(
        today.get(file.path) != file.data for file in skill.files
    ):
        raise AuditError(
            f"{skill.path} has changed since the patch in {folder} was proved, so nothing was written. Undo "
            "the change, or audit the skill again and seek a new patch."
        )
    write_texts(skill, saved.texts)
    result = saved.result.model_copy(update={"applied": True, "commands": ()})
    return _save(folder, saved.model_copy(update={"result": result})).result


def _save(folder: Path, saved: SavedPatch) -> SavedPatch:
    write_atomically(folder / REPORT_FILE, render_patch_page(saved.result))
    write_atomically(folder / SAVED_FILE, saved.model_dump_json(indent=2) + "\n")
    return saved


def _headline(kind: PatchKind, items: Sequence[Item], tokens: int) -> str:
    proved = sum(item.outcome == "proved" for item in items)
    size = f"{'adds' if tokens >= 0 else 'saves'} about {count_of(abs(tokens), 'token')}"
    if kind == "trim":
        if proved:
            return f"{count_of(proved, 'rule')} can go, which {size} on each use"
        return (
            "no rule was shown to be spare"
            if items
            else "the last run shows no rule that holds without the skill"
        )
    if not items:
        return "there is no confirmed failure to mend"
    if kind == "triggers":
        return f"a better description is proved, and {size}" if proved else "no better description was proved"
    share = f"{proved} of {count_of(len(items), 'failure')} mended"
    return f"{share}, by a patch that {size}" if proved else "no repair was proved"
