"""Reads a skill folder or an agent file, leniently. Whether it is portable is for lint to say."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_MAIN_FILE_BYTES
from agent_audit.records.skill import Finding, Skill, SkillFile
from agent_audit.skill import layout
from agent_audit.skill.belonging import Belonging, Fetch
from agent_audit.skill.content import read_content
from agent_audit.skill.frontmatter import TOOL_KEYS, Frontmatter, split_frontmatter
from agent_audit.skill.screening import screen_main
from agent_audit.text.pointers import Home
from agent_audit.text.read import decode, read_bytes


def read_skill(
    path: Path, *, exclude: Sequence[Path] = (), committed: Path | None = None, fetch: Fetch | None = None
) -> Skill:
    """The skill at a folder, a SKILL.md or an agent file. `exclude` names more paths that are not content.

    A missing name becomes the folder's or the file's, and a missing description is empty. `committed` is the top of a
    folder in which a commit is laid out, at once or by `fetch`, so that every file there belongs.
    """
    main = locate_main_file(path)
    data = read_bytes(main, MAX_MAIN_FILE_BYTES)
    first = screen_main(SkillFile(main.name, data, decode(data, main)))
    front = split_frontmatter(first.text or "", main) or _do_without_frontmatter(main, first.text or "")
    belonging, is_skill = Belonging(main, committed, fetch), layout.is_main_file(main)
    plugin = Path(os.path.relpath(belonging.plugin, main.parent)).as_posix() if belonging.plugin else None
    content = read_content(first, belonging, Home(main.parent.as_posix(), plugin), exclude)
    files, findings = (first, *content.files), (*front.findings, *content.findings)
    skill = Skill("skill" if is_skill else "agent", main, "", "", files, findings=findings)
    return with_header(replace(skill, plugin=plugin, sources=content.sources), front)


def with_header(skill: Skill, front: Frontmatter) -> Skill:
    """The skill with the name, description and tools that this frontmatter gives it."""
    main, values = skill.path, front.values
    is_folder = skill.kind == "skill" or _is_maiden_prompt(main)
    return replace(
        skill,
        name=_read_text_field(values, "name")
        or (main.parent.name if is_folder else main.stem.removesuffix(".agent")),
        description=_read_text_field(values, "description"),
        body_line=front.body_line,
        allowed_tools=split_tools(next((values[key] for key in TOOL_KEYS if key in values), ())),
        header=values,
    )


def locate_main_file(path: Path) -> Path:
    """The real, absolute main file. A SKILL.md that links to another skill's stands for that skill."""
    real = layout.real_path(path)
    if layout.is_folder(real):
        found = layout.pick_main_file(layout.list_folder(real)) or layout.pick_maiden_prompt(real)
        if found is None:
            raise AuditError(f"{path}: no SKILL.md here. Give a skill's folder, or an agent's Markdown file.")
        path, real = found, layout.real_path(found)
        if not layout.is_main_file(path) and real.parent != path.parent:
            raise _leads_away(path, real)
    if layout.is_main_file(path) and not layout.is_main_file(real):
        folder = layout.real_path(path.parent)
        if not real.is_relative_to(folder) or real.suffix.lower() != ".md":
            raise _leads_away(path, real)
        return folder / path.name
    if real.suffix.lower() not in (".md", ".markdown"):
        raise AuditError(f"{path}: not a SKILL.md or an agent's .md file. Give one, or a skill's folder.")
    return real


def split_tools(value: Any) -> tuple[str, ...]:
    """Tool names from a list, a map of switches, or text divided by commas or spaces outside brackets."""
    if isinstance(value, Mapping):
        return tuple(name for name, granted in value.items() if granted)
    if isinstance(value, list):
        items: list[str] = []
        for item in (item.strip() for item in value if isinstance(item, str) and item.strip()):
            # A flow list also divides at a comma inside brackets.
            if items and items[-1].count("(") > items[-1].count(")"):
                items[-1] += f", {item}"
            else:
                items.append(item)
        return tuple(items)
    if not isinstance(value, str):
        return ()
    names, depth = [""], 0
    for character in re.sub(r"(?s)^\[(.*)\]$", r"\1", value.strip()):
        depth = max(0, depth + (character == "(") - (character == ")"))
        if depth == 0 and (character == "," or character.isspace()):
            names.append("")
        else:
            names[-1] += character
    return tuple(name for raw in names if (name := raw.strip("\"'“”‘’`")))


def _read_text_field(values: Mapping[str, Any], key: str) -> str:
    value = values.get(key, values.get(key.capitalize()))
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        # A template's `[Say what it does, and when]` is a list to YAML.
        value = ", ".join(value)
    return value.strip() if isinstance(value, str) else ""


def _do_without_frontmatter(main: Path, text: str) -> Frontmatter:
    if text.strip() and not layout.is_main_file(main):
        if _is_maiden_prompt(main):
            return Frontmatter()
        if layout.is_named_as_agent(main):
            message = (
                "This agent has no frontmatter. Start it with a --- block that sets name and description."
            )
            finding = Finding(
                rule="agent-no-frontmatter", severity="warning", file=main.name, line=1, message=message
            )
            return Frontmatter(findings=(finding,))
    raise AuditError(
        f"{main}:1: no frontmatter. Start the file with a --- block that sets name and description."
    )


def _is_maiden_prompt(main: Path) -> bool:
    return layout.pick_maiden_prompt(main.parent) == main


def _leads_away(link: Path, real: Path) -> AuditError:
    return AuditError(
        f"{link}: a symbolic link to {real}, which is not part of this skill. "
        "Copy the file here, or give that path to audit it."
    )
