"""The copy of a skill's `evals/` that command checks are shown."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agent_audit.skill.belonging import Belonging
from agent_audit.skill.layout import MAIN_FILE, is_folder


@contextmanager
def stage_scripts(scripts: Path | None) -> Iterator[Path | None]:
    """The folder without what git ignores. A line that ignores the whole folder does not count."""
    if scripts is None or not is_folder(scripts):
        yield None
        return
    belonging = Belonging(scripts / MAIN_FILE)

    def list_ignored(folder: str, names: list[str]) -> set[str]:
        return {path.name for path in belonging.ignored(Path(folder, name) for name in names)}

    with tempfile.TemporaryDirectory() as scratch:
        yield Path(shutil.copytree(scripts, Path(scratch, "evals"), symlinks=True, ignore=list_ignored))
