"""Lay out a trial's read-only tree: its version of the skill, and the rest of the plugin around it.

All is copied from memory, never from disk: a mutant has no folder, and the real one holds the suite.
"""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath

from agent_audit.records.plugin import Plugin
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.sandbox.trial_folder import TrialFolder, write_inside
from agent_audit.skill.placeholders import fill_variables, name_variables

_MODEL_KEY = re.compile(r"""(?m)^["']?model["']?[ \t]*:.*\n(?:[ \t]+\S.*\n)*""")
_HEADER = re.compile(r"(?s)\A\s*---.*?\n---")


def place_skill(skill: Skill | None, plugin: Plugin | None, folder: TrialFolder) -> None:
    """The skill lies as deep in the tree as it must, for each shared file to be where its pointer leads."""
    if skill and skill.kind == "agent" and len(skill.files) == 1:
        skill = None
    files = {file.path: file for file in (*(plugin.files if plugin else ()), *_list_files(skill))}
    if plugin is not None:
        home, root = plugin.home, plugin.root
    elif skill is not None:
        is_used = any("PLUGIN_ROOT" in text for text in skill.texts.values())
        home, root = skill.root, skill.plugin if is_used and skill.plugin else ""
    else:
        return
    depth = max(PurePosixPath(name).parts.count("..") for name in (*files, root))
    folder.skill = folder.skill_tree.joinpath(*home.parts[len(home.parts) - depth :])
    folder.plugin = _follow(folder.skill, root) if root else None
    for page in plugin.pages if plugin else ():
        text = _fill_page(files[page].text or "", list_variables(folder, locate_page(page, folder).parent))
        files[page] = SkillFile(page, text.encode(), text)
    _write_files(files.values(), folder.skill, folder.skill_tree)


def write_skill(skill: Skill, target: Path, top: Path | None = None) -> None:
    """A shared file is written only if its place is under `top`."""
    _write_files(_list_files(skill), target, top or target)


def locate_page(page: str, folder: TrialFolder) -> Path:
    return _follow(folder.skill, page)


def link_skills(skills: Mapping[str, str], folder: TrialFolder, parent: Path) -> None:
    """Show a program the siblings. Given the plugin's own root, it would also start the servers that it found."""
    for name, page in skills.items():
        parent.mkdir(parents=True, exist_ok=True)
        (parent / name).symlink_to(locate_page(page, folder).parent)


def copy_pages(pages: Mapping[str, str], folder: TrialFolder, parent: Path) -> None:
    """Claude Code follows no link to an agent or a command."""
    for name, page in pages.items():
        write_inside(parent, f"{name.replace(':', '/')}.md", locate_page(page, folder).read_bytes())


def list_variables(folder: TrialFolder, skill: Path, effort: str | None = None) -> dict[str, str]:
    return name_variables(
        skill=str(skill),
        project=str(folder.work),
        plugin=str(folder.plugin) if folder.plugin else None,
        data=str(folder.home),
        effort=effort,
    )


def _list_files(skill: Skill | None) -> list[SkillFile]:
    """The main file may be UTF-16 on disk, which the agent's tools cannot read."""
    return (
        [
            SkillFile(file.path, file.text.encode(), file.text) if file is skill.main and file.text else file
            for file in skill.installed
        ]
        if skill
        else []
    )


def _fill_page(text: str, variables: Mapping[str, str]) -> str:
    """A trial has one model, so a page may not choose another."""
    return fill_variables(_HEADER.sub(lambda header: _MODEL_KEY.sub("", header[0]), text), variables)


def _write_files(files: Iterable[SkillFile], target: Path, top: Path) -> None:
    for file in files:
        if (path := _follow(target, file.path)).is_relative_to(top):
            write_inside(top, path.relative_to(top).as_posix(), file.data, executable=file.executable)


def _follow(start: Path, way: str) -> Path:
    return Path(os.path.normpath(start / way))
