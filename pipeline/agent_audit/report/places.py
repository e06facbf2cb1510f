"""Name a skill's files as a code host does."""

from pathlib import Path

from agent_audit.records.run import Run
from agent_audit.skill.layout import find_repository


def find_skill_folder(run: Run) -> Path:
    return Path(name_from_root(Path(run.summary.path))).parent


def name_from_root(file: Path) -> str:
    """Relative to its repository's root, or else to the current folder if it can be."""
    root = find_repository(file.parent) or Path.cwd()
    return (file.relative_to(root) if file.is_relative_to(root) else file).as_posix()
