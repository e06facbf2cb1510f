"""Name a skill's files as a code host does."""

from pathlib import Path

from agent_audit.records.run import Run
from agent_audit.skill.layout import find_repository


def find_skill_folder(run: Run) -> Path:
    """The skill's folder, relative to its repository's root, or else to the current folder if it can be."""
    folder = Path(run.summary.path).parent
    root = find_repository(folder) or Path.cwd()
    return folder.relative_to(root) if folder.is_relative_to(root) else folder
