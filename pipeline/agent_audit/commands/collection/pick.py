"""Pick the skills of a collection to audit: those that changed, or one shard."""

import re
from collections.abc import Sequence
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.formats.elsewhere import list_files_elsewhere
from agent_audit.formats.shared_tests import SharedReads
from agent_audit.formats.task_yaml import list_category_files
from agent_audit.records.collection import Shards
from agent_audit.skill import layout
from agent_audit.skill.git_changes import list_changes
from agent_audit.skill.read import read_skill


def pick_changed(mains: Sequence[Path], ref: str, shared: Sequence[Path] = ()) -> list[Path]:
    """The skills whose content or tests differ from where this branch left `ref`. `shared` files test them all."""
    changed: dict[Path, set[Path]] = {}
    touched: dict[Path, set[Path]] = {}
    picked, reads = [], SharedReads()
    for main in mains:
        real = main.resolve()
        root = layout.find_repository(real)
        if root is None:
            raise AuditError(f"{main} is not in a git repository. Drop --changed-since.")
        if root not in touched:
            changed[root] = list_changes(root, ref)
            touched[root] = {place for path in changed[root] for place in (path, *path.parents)}
        own = [*_list_sources(real, root), *map(Path.resolve, shared)]
        if not touched[root].isdisjoint(own) or _shares_a_change(real, changed[root], touched[root], reads):
            picked.append(main)
    return picked


def pick_shard(mains: Sequence[Path], shard: str) -> list[Path]:
    """Every Nth skill in order of path, so shards differ in size by one at most."""
    shards = read_shard(shard)
    return sorted(mains, key=lambda main: main.absolute().parts)[shards.held[0] - 1 :: shards.count]


def _shares_a_change(main: Path, changed: set[Path], touched: set[Path], reads: SharedReads) -> bool:
    """True if the skill or its tests reach a changed file, or one inside a changed link or submodule."""
    try:
        sources = (
            [*(skill := read_skill(main)).sources, *list_files_elsewhere(skill, reads)] if changed else []
        )
    except AuditError:
        return False
    return any(source in touched or not changed.isdisjoint(source.parents) for source in sources)


def _list_sources(main: Path, root: Path) -> list[Path]:
    """The files and folders on which the audit of `main` depends."""
    suites = root / ".agent-audit"
    if layout.is_main_file(main) or layout.pick_maiden_prompt(main.parent) == main:
        own = [main.parent, suites / main.parent.relative_to(root)]
    else:
        own = [main, main.parent / "evals" / "evals.json"]
        for _, tasks in list_category_files(main):
            # The narrowest file that exists is the one used. A missing one counts too, as it may have been deleted.
            own.append(tasks)
            if layout.is_file(tasks):
                break
    holder = main.parent.parent if layout.is_main_file(main) else main.parent
    if layout.is_file(holder.parent / ".claude-plugin" / "plugin.json"):
        own.append(holder.parent / "evals")
    return [*own, suites / main.relative_to(root)]


def read_shard(shard: str) -> Shards:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", shard.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise AuditError(f"--shard is {shard!r}. Give I/N with I from 1 to N, such as 2/4.")
    return Shards(held=(int(found[1]),), count=int(found[2]))
