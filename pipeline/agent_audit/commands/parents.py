"""Rebuild the collections and comparisons that sum saved runs up."""

from collections.abc import Iterable
from pathlib import Path

from agent_audit.store.parents import list_parents
from agent_audit.store.paths import COMPARISON_FILE


def rebuild_parents(folders: Iterable[Path]) -> list[Path]:
    """Bring up to date each one that holds any of these runs, and return their folders."""
    parents = list(dict.fromkeys(parent for folder in folders for parent in list_parents(folder)))
    for parent in parents:
        rebuild(parent)
    return parents


def rebuild(folder: Path) -> None:
    if (folder / COMPARISON_FILE).is_file():
        from agent_audit.commands.compare.save import rebuild_comparison

        rebuild_comparison(folder)
    else:
        from agent_audit.commands.collection.save import rebuild_collection

        rebuild_collection(folder)
