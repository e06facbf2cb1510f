"""Read the siblings, agents, commands and hooks that are installed with a skill.

In a declared plugin that is all of them. Elsewhere it is the neighbours that the skill names, directly or not.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from agent_audit.errors import AuditError
from agent_audit.limits import MAX_MAIN_FILE_BYTES, MAX_SKILL_BYTES
from agent_audit.records.plugin import Plugin
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill import layout
from agent_audit.skill.belonging import Belonging
from agent_audit.skill.conduct import merge_hooks
from agent_audit.skill.content import read_content
from agent_audit.skill.manifest import Manifest, read_manifest
from agent_audit.skill.read import read_skill
from agent_audit.text.pointers import Home
from agent_audit.text.read import read_bytes
from agent_audit.text.secrets import find_secrets

UNDECLARED = "local"
# Each is copied into every trial.
_MOST_SIBLINGS = 50
_ROOT = "${CLAUDE_PLUGIN_ROOT}"
_NAMED = re.compile(
    r"[`/:@*\"']([\w-]{2,64})(?![\w-]|\.\w)|([\w-]{2,64})[`*\"']* (?:skill|(?:sub-?)?agent)\b"
)


def read_plugin(skill: Skill) -> Plugin | None:
    """None if the skill stands alone."""
    belonging = Belonging(skill.path)
    root = belonging.plugin
    if root is None or (root == skill.root and skill.kind == "skill"):
        return None
    above = (up for up in (root, *root.parents) if up.is_relative_to(belonging.boundary))
    declared = any(layout.is_folder(up / ".claude-plugin") for up in above)
    manifest = read_manifest(root, skill.root)
    mains = _keep_own(_find_skills(skill, manifest), skill, belonging)
    pages = {
        kind: _keep_own(_find_pages(manifest, kind), skill, belonging) for kind in ("agents", "commands")
    }
    named = _find_named(skill, [mains, *pages.values()])
    if not declared:
        mains, pages = _only(mains, named), {kind: _only(paths, named) for kind, paths in pages.items()}
    files, left_out = _read_siblings(
        skill, dict(sorted(mains.items(), key=lambda pair: pair[0] not in named))
    )
    pointers = [path for paths in pages.values() for path in paths.values()]
    if declared:
        pointers += [
            path for path in (root / "hooks", root / "bin", *_list_hook_files(manifest)) if path.exists()
        ]
    files |= _read_pointed(skill, root, pointers, json.dumps(manifest.values.get("hooks")))
    hooks = _read_hooks(skill, manifest, files) if declared else {}
    # What a sibling has of this skill would show the baseline its rules, and a mutant what it has lost.
    files = {
        name: file
        for name, file in files.items()
        if (name.startswith("../") if skill.kind == "skill" else name != skill.main.path)
        and not file.withheld
    }
    if not (files or hooks):
        return None

    def place(paths: Mapping[str, Path]) -> dict[str, str]:
        return {name: way for name, path in paths.items() if (way := _way(skill, path)) in files}

    return Plugin(
        manifest.name if declared else UNDECLARED,
        skill.root,
        _way(skill, root),
        tuple(files.values()),
        place(mains),
        place(pages["commands"]),
        place(pages["agents"]),
        hooks,
        tuple(left_out),
    )


def _find_skills(skill: Skill, manifest: Manifest) -> dict[str, Path]:
    places = manifest.list_places("skills")
    # A marketplace's entry lists all its skills, and a plugin's own manifest adds to the usual folder.
    if not (places and "source" in manifest.values):
        places += [manifest.root / "skills", *[skill.root.parent] * (skill.kind == "skill")]
    folders = [inner for place in places for inner in (place, *_list(place))]
    mains = (layout.pick_main_file(_list(folder)) for folder in folders if folder != manifest.root)
    return {main.parent.name: main for main in mains if main and main.parent.name != skill.name}


def _find_pages(manifest: Manifest, kind: str) -> dict[str, Path]:
    """A page in a subfolder is named as Claude Code names it: review/style.md is review:style."""
    places = manifest.list_places(kind) or [manifest.root / kind]
    entries = [entry for place in places for entry in _list(place)]
    named = [(path.stem, path) for path in (*places, *entries)]
    named += [(f"{entry.name}:{path.stem}", path) for entry in entries for path in _list(entry)]
    return {name: path for name, path in named if path.suffix == ".md" and not layout.is_document(path)}


def _list(folder: Path) -> list[Path]:
    with suppress(AuditError):
        return [entry for entry in layout.list_folder(folder) if not layout.is_litter(entry)]
    return []


def _keep_own(paths: Mapping[str, Path], skill: Skill, belonging: Belonging) -> dict[str, Path]:
    """Not the skill itself, nothing that git ignores, and nothing that a link brings in from outside."""
    reals = {name: Path(os.path.realpath(path)) for name, path in paths.items()}
    inside = {
        n: real for n, real in reals.items() if real.is_relative_to(belonging.boundary) and real != skill.path
    }
    ignored = belonging.ignored(inside.values())
    return {name: paths[name] for name, real in inside.items() if real not in ignored}


def _find_named(skill: Skill, groups: Sequence[Mapping[str, Path]]) -> set[str]:
    named: set[str] = set()
    texts = list(skill.texts.values())
    while texts:
        words = {quoted or labelled for quoted, labelled in _NAMED.findall(texts.pop())} - named
        for name, path in (pair for paths in groups for pair in paths.items() if pair[0] in words):
            named.add(name)
            with suppress(AuditError):
                texts.append(read_bytes(path, MAX_MAIN_FILE_BYTES).decode(errors="replace"))
    return named


def _only(paths: Mapping[str, Path], names: set[str]) -> dict[str, Path]:
    return {name: path for name, path in paths.items() if name in names}


def _read_siblings(skill: Skill, mains: Mapping[str, Path]) -> tuple[dict[str, SkillFile], list[str]]:
    files: dict[str, SkillFile] = {}
    left_out, size = list(mains)[_MOST_SIBLINGS:], 0
    for name, main in list(mains.items())[:_MOST_SIBLINGS]:
        try:
            sibling = read_skill(main)
        except AuditError:
            left_out.append(name)
            continue
        if sibling.name == skill.name:
            continue
        if size + (own := sum(len(file.data) for file in sibling.installed)) > MAX_SKILL_BYTES:
            left_out.append(name)
            continue
        size += own
        files |= _rename(skill, main.parent, sibling.installed)
    return files, left_out


def _read_pointed(skill: Skill, root: Path, paths: Iterable[Path], text: str) -> dict[str, SkillFile]:
    """These files and folders, with all that they and the text lead to."""
    text += "".join(f"\n`{_ROOT}/{path.relative_to(root).as_posix()}`" for path in paths)
    if _ROOT[2:-1] not in text:
        return {}
    page = root / ".claude-plugin" / "plugin.json"
    home = Home(page.parent.as_posix(), "..")
    try:
        content = read_content(SkillFile(page.name, text.encode(), text), Belonging(page), home, ())
    except AuditError:
        return {}
    return _rename(skill, page.parent, content.files)


def _read_hooks(skill: Skill, manifest: Manifest, files: Mapping[str, SkillFile]) -> dict[str, list[Any]]:
    """From files that have been screened for secrets, as the manifest's own have not."""
    declared = [manifest.values] if not find_secrets(json.dumps(manifest.values.get("hooks"))) else []
    for path in dict.fromkeys(_list_hook_files(manifest)):
        with suppress(ValueError, KeyError, RecursionError):
            declared.append(json.loads(files[_way(skill, path)].text or ""))
    return merge_hooks(one.get("hooks") for one in declared if isinstance(one, dict))


def _list_hook_files(manifest: Manifest) -> list[Path]:
    return [manifest.root / "hooks" / "hooks.json", *manifest.list_places("hooks")]


def _rename(skill: Skill, folder: Path, files: Iterable[SkillFile]) -> dict[str, SkillFile]:
    named = ((_way(skill, folder / file.path), file) for file in files)
    return {name: replace(file, path=name) for name, file in named}


def _way(skill: Skill, path: Path) -> str:
    return Path(os.path.relpath(path, skill.root)).as_posix()
