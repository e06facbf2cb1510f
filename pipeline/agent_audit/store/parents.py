"""Tie a run to the collections and comparisons that sum it up, so that they can follow when it changes."""

import os
from pathlib import Path

from agent_audit.files import write_atomically
from agent_audit.records.record import Record
from agent_audit.store.paths import PARENTS_FILE, REPORT_FILE
from agent_audit.store.runs import peek_record


class _Parents(Record):
    """Their folders, relative to the run's, oldest first."""

    folders: tuple[str, ...]


def list_parents(folder: Path) -> list[Path]:
    """Those that are still there, oldest first."""
    saved = peek_record(folder / PARENTS_FILE, _Parents)
    found = [(folder / name).resolve() for name in saved.folders] if saved else []
    return [parent for parent in found if (parent / REPORT_FILE).is_file()]


def add_parent(folder: Path, parent: Path) -> None:
    parents = dict.fromkeys([*list_parents(folder), parent.resolve()])
    names = tuple(Path(os.path.relpath(one, folder.resolve())).as_posix() for one in parents)
    write_atomically(folder / PARENTS_FILE, _Parents(folders=names).model_dump_json())
