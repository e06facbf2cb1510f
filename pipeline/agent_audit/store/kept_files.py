"""The files that a trial left behind, which are kept in its run's folder."""

import os
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath

from agent_audit.records.trial import Answer


def adopt_files(answer: Answer, run: Path) -> bool:
    """Give a run the files of a trial that an earlier run made. False if they are gone."""
    paths = [*answer.kept.values(), answer.end_state.archive if answer.end_state else None]
    if (path := next(filter(None, paths), None)) is None:
        return True
    own = Path(*PurePosixPath(path).parts[:2])
    if (run / path).exists():
        return True
    for earlier in run.parent.glob("run-*"):
        if (earlier / path).exists() and not (earlier / own).is_symlink():
            with suppress(OSError):
                shutil.copytree(
                    earlier / own, run / own, symlinks=True, copy_function=_link, dirs_exist_ok=True
                )
                return True
    return False


def _link(source: str, target: str) -> None:
    """A hard link takes no space, and outlives the deletion of the earlier run."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)
