"""Choose the two sides of a diff."""

from pathlib import Path

from agent_audit.changes.diff import EarlierVersion, compare, earlier_from_run, earlier_from_standing
from agent_audit.errors import AuditError
from agent_audit.records.diff import Diff
from agent_audit.records.edit import Version
from agent_audit.records.last_results import LastResults, RunSettings
from agent_audit.records.options import Options
from agent_audit.records.run import Run
from agent_audit.records.skill import Skill
from agent_audit.skill.git_commits import Commit, find_commit
from agent_audit.skill.git_history import read_file_at, read_skill_at
from agent_audit.skill.read import locate_main_file, read_skill
from agent_audit.skill.versions import restore
from agent_audit.store.paths import PLAN_FILE, RUN_FILE, SkillPaths, find_paths
from agent_audit.store.runs import Saved, decode_record, peek_record
from agent_audit.store.saved_runs import find_run_folders, load_one_run, load_run


def diff_runs(first: Path, second: Path, options: Options) -> Diff:
    (old_folder, old), (new_folder, new) = (load_one_run(path, options) for path in (first, second))
    near = old_folder.parent == new_folder.parent
    labels = (old_folder.name, new_folder.name) if near else (str(old_folder), str(new_folder))
    return compare(earlier_from_run(old, labels[0]), new, labels[1])


def diff_latest(path: Path, ref: str | None, options: Options) -> Diff:
    """A skill's latest run against the one before it, or against the skill at a git ref."""
    if (path / RUN_FILE).exists():
        raise AuditError(f"{path} is one run. Name a second run after it, or name the skill instead.")
    skill = read_skill(locate_main_file(path))
    latest, *older = find_run_folders(skill.path, options)
    run = load_run(latest)
    warnings = []
    if any(skill.texts.get(file) != text for file, text in run.skill.texts.items()):
        warnings.append(f"The skill has been edited since {latest.name}. Run it again to include that edit.")
    if ref is not None:
        earlier, doubts = _find_earlier(find_commit(skill.path, ref), skill, run, older)
        return compare(earlier, run, latest.name, warnings + doubts)
    if not older:
        raise AuditError(f"{latest} is the only finished run. Run the audit again, or give --ref GIT_REF.")
    return compare(earlier_from_run(load_run(older[0]), older[0].name), run, latest.name, warnings)


def _find_earlier(
    commit: Commit, skill: Skill, run: Run, older: list[Path]
) -> tuple[EarlierVersion, list[str]]:
    then = read_skill_at(commit, skill)
    plans = {folder: peek_record(folder / PLAN_FILE, RunSettings) for folder in older}
    same_target = {
        folder: (plan.model, plan.runner) == (run.target.model, run.target.runner)
        for folder, plan in plans.items()
        if plan is not None and plan.skill_digest == then.digest
    }
    if same_target:
        folder = max(same_target, key=same_target.__getitem__)
        return earlier_from_run(load_run(folder), f"{folder.name} ({commit.ref})"), []
    paths = find_paths(skill, Options())
    if Path(run.suite_path).is_relative_to(commit.root):
        paths = SkillPaths(Path(run.suite_path), paths.runs, paths.seed)
    accepted = _read_record_at(commit, paths.readable(paths.accepted), LastResults)
    if accepted is None:
        return EarlierVersion(commit.ref, then.texts), [
            f"No saved run is of the skill at {commit.ref}, and no accepted.json is committed there, so only "
            "the edits are shown. Audit that version, or commit the file that `agent-audit accept` writes."
        ]
    earlier = earlier_from_standing(accepted, then.texts, f"accepted.json ({commit.ref})")
    version = _read_record_at(commit, paths.readable(paths.audited), Version)
    if version is None or restore(version, then).texts == then.texts:
        return earlier, []
    return earlier, [
        f"The results at {commit.ref} were accepted for another version of the skill than its own."
    ]


def _read_record_at(commit: Commit, path: Path, kind: type[Saved]) -> Saved | None:
    if (data := read_file_at(commit, path)) is None:
        return None
    place = Path(f"{commit.ref}:{path.relative_to(commit.root)}")
    return decode_record(data, kind, place, "Name another --ref.")
