"""Finds the skills and agents under a path."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_MAIN_FILE_BYTES, MAX_SEARCHED_FOLDERS
from agent_audit.skill import layout
from agent_audit.skill.frontmatter import split_frontmatter
from agent_audit.skill.read import locate_main_file
from agent_audit.text.read import read_bytes, read_text

# Markdown in these folders often has a name and a description without being an agent.
_NOT_AGENTS = re.compile(
    r"docs?|documentation|references?|refs|examples?|templates?|assets|commands|prompts|instructions|rules"
    r"|hooks|workflows|output-styles|memory|evals|evaluations|fixtures|_?posts|blog|issue_template",
    re.IGNORECASE,
)
# Inside a skill, a SKILL.md in one of these is a sample.
_SAMPLES = ("assets", "templates", "examples", "fixtures")
_NOT_AGENT_SUFFIXES = (".prompt.md", ".instructions.md")


def find_skills(path: Path) -> list[Path]:
    """The real main files under `path`, sorted. A skill's own folder gives that skill alone."""
    root = layout.real_path(path)
    if not layout.is_folder(root) or layout.pick_main_file(layout.list_folder(root)):
        return [locate_main_file(path)]
    found = set()
    for candidate in _search(root):
        # If a link is dead it is skipped, because public collections hold many.
        with suppress(AuditError):
            found.add(locate_main_file(candidate))
    if not found:
        raise AuditError(
            f"{path}: no SKILL.md or agent file in or below this folder. "
            "Give a skill's folder, or an agent's Markdown file."
        )
    return sorted(found)


def find_skills_around(path: Path) -> list[Path]:
    """As `find_skills`, but any file of a skill stands for that skill, as a commit hook needs."""
    real = layout.real_path(path)
    # If the file is an agent it stands for itself, since a skill's repository may also hold agents.
    is_agent = path.name.endswith(".agent.md") or _holds_agents(real.parent)
    if is_agent or layout.is_folder(real) or layout.is_main_file(path):
        return find_skills(path)
    for folder in (layout.real_path(path.absolute().parent) / path.name).parents:
        with suppress(AuditError):
            entries = layout.list_folder(folder)
            if main := layout.pick_main_file(entries) or layout.pick_maiden_prompt(folder):
                return [locate_main_file(main)]
            if folder / ".git" in entries:
                break
    return find_skills(path)


def _search(root: Path) -> Iterator[Path]:
    seen = {root}
    # Each entry: a folder, the skill folder that holds it, and whether it may hold agents.
    pending: list[tuple[Path, Path | None, bool]] = [(root, None, True)]
    while pending:
        folder, owner, for_agents = pending.pop()
        try:
            entries = [entry for entry in layout.list_folder(folder) if not layout.is_litter(entry)]
        except AuditError:
            continue
        if main := layout.pick_main_file(entries):
            owner = folder
            yield main
        elif owner is None:
            yield from _pick_agents(folder, entries, for_agents)
        for entry in filter(layout.is_folder, entries):
            if owner and (
                entry.is_symlink() or entry.name in _SAMPLES or layout.is_test_or_run(entry, owner)
            ):
                continue
            if _is_workspace(entry):
                continue
            real = layout.real_path(entry)
            if real in seen or real in root.parents:
                continue
            seen.add(real)
            if len(seen) > MAX_SEARCHED_FOLDERS:
                raise AuditError(
                    f"{root}: over the limit of {MAX_SEARCHED_FOLDERS:,} folders to search. "
                    "Give a folder nearer to the SKILL.md files."
                )
            # Below .claude/agents, `docs` or `blog` is a category of agents.
            is_other = _NOT_AGENTS.fullmatch(entry.name) and not _holds_agents(folder)
            pending.append((real, owner, _holds_agents(real) or (for_agents and not is_other)))


def _is_workspace(folder: Path) -> bool:
    """True for where skill-creator keeps a skill's results and snapshots, which is not a skill's folder itself."""
    name = folder.name.removesuffix("-workspace")
    if name == folder.name or layout.is_skill_folder(folder):
        return False
    has_results = any(folder.glob("iteration-*")) or layout.is_folder(folder / "skill-snapshot")
    return has_results or layout.is_skill_folder(folder.with_name(name))


def _holds_agents(folder: Path) -> bool:
    return folder.parts[-2:] == (".claude", "agents")


def _pick_agents(folder: Path, entries: list[Path], for_agents: bool) -> Iterator[Path]:
    with suppress(AuditError):
        if prompt := layout.pick_maiden_prompt(folder):
            yield prompt
    for entry in entries:
        name = entry.name.lower()
        if not name.endswith(".md") or name.endswith(_NOT_AGENT_SUFFIXES) or not layout.is_file(entry):
            continue
        if layout.is_named_as_agent(entry):
            if for_agents or name.endswith(".agent.md"):
                yield entry
        elif for_agents and _has_agent_header(entry):
            yield entry


def _has_agent_header(path: Path) -> bool:
    if layout.is_readme(path):
        return False
    try:
        front = split_frontmatter(read_text(path, MAX_MAIN_FILE_BYTES), path)
    except AuditError:
        return _starts_like_an_agent(path)
    if front is None or front.is_table:
        return False
    return "name" in front.values and not {"description", "tools", "model"}.isdisjoint(front.values)


def _starts_like_an_agent(path: Path) -> bool:
    """A damaged agent is still found, so that reading it reports the damage."""
    try:
        start = read_bytes(path, MAX_MAIN_FILE_BYTES)[:2000]
    except AuditError:
        return False
    return b"---" in start[:8] and b"\nname:" in start and b"\ndescription:" in start
