"""Turn a skill into a version that can be saved, and a saved version into a skill that can be run."""

from collections.abc import Iterable
from dataclasses import replace

from agent_audit.errors import AuditError
from agent_audit.records.edit import Version
from agent_audit.records.record import digest
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill.frontmatter import split_frontmatter


def to_version(skill: Skill) -> Version:
    binaries = {file.path: digest(file.data) for file in skill.files if file.text is None}
    return Version(main=skill.main.path, texts=skill.texts, binaries=binaries)


def restore(version: Version, today: Skill) -> Skill:
    """Binary files are not saved. One that has changed since stands there as its digest."""
    now = {file.path: file for file in today.files}
    texts = {today.main.path if path == version.main else path: text for path, text in version.texts.items()}
    files = [
        SkillFile(path, text.encode(), text, path in now and now[path].executable)
        for path, text in texts.items()
    ]
    known = to_version(today).binaries or {}
    for path, mark in (known if version.binaries is None else version.binaries).items():
        files.append(now[path] if known.get(path) == mark else SkillFile(path, mark.encode(), None))
    return assemble(today, files)


def assemble(today: Skill, files: Iterable[SkillFile]) -> Skill:
    """A skill in today's place, with these files."""
    main, *others = sorted(files, key=lambda file: (file.path != today.main.path, file.path))
    try:
        front = split_frontmatter(main.text or "", today.path)
    except AuditError:
        front = None
    return replace(today, files=(main, *others), body_line=front.body_line if front else 1)
