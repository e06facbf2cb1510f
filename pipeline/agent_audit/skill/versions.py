"""Turn a skill into a version that can be saved, and a saved version into a skill that can be run."""

from collections.abc import Iterable
from dataclasses import replace

from agent_audit.errors import AuditError
from agent_audit.records.edit import Version
from agent_audit.records.skill import Skill, SkillFile
from agent_audit.skill.belonging import Belonging
from agent_audit.skill.frontmatter import Frontmatter, split_frontmatter
from agent_audit.skill.read import with_header
from agent_audit.skill.screening import screen_main, screen_others, withhold
from agent_audit.text.pointers import order_files


def to_version(skill: Skill) -> Version:
    return Version(
        main=skill.main.path,
        texts=skill.texts,
        binaries={file.path: file.digest for file in skill.files if file.path not in skill.texts},
        executable=tuple(file.path for file in skill.files if file.executable),
        secret=tuple(file.path for file in skill.files if file.secrets),
    )


def restore(version: Version, today: Skill) -> Skill:
    """A file whose text was not saved is today's, or stands there as its digest if it has changed since."""
    now = {file.path: file for file in today.files}
    texts = {today.main.path if path == version.main else path: text for path, text in version.texts.items()}
    files = [SkillFile(path, text.encode(), text) for path, text in texts.items()]
    marks = to_version(today).binaries if version.binaries is None else version.binaries
    for path, mark in (marks or {}).items():
        if path not in texts:
            is_same = path in now and now[path].digest == mark
            files.append(now[path] if is_same else SkillFile.from_digest(path, mark))
    runs = to_version(today).executable if version.executable is None else version.executable
    for index, file in enumerate(files):
        secrets = now[file.path].secrets if file.path in version.secret and file.path in now else file.secrets
        files[index] = replace(file, executable=file.path in (runs or ()), secrets=secrets)
    return screen_earlier(assemble(today, files), today)


def screen_earlier(then: Skill, today: Skill) -> Skill:
    """An earlier version, less what git ignores today and less its secrets."""
    now = {file.path: file for file in today.files}
    gone = {today.root / file.path: file.path for file in then.files[1:] if file.path not in now}
    ignored = {gone[path] for path in Belonging(today.path).ignored(gone)}
    main = screen_main(then.main)
    others = screen_others((file for file in then.files[1:] if file.path not in ignored), today.main)
    # If a file is withheld today, its old text would read as rules that were removed.
    return assemble(
        then,
        [main, *(withhold(one, one.secrets) if now.get(one.path, one).withheld else one for one in others)],
    )


def assemble(today: Skill, files: Iterable[SkillFile]) -> Skill:
    """A skill in today's place, with these files. A header that cannot be read is an empty one."""
    main, *others = sorted(files, key=lambda file: (file.path != today.main.path, *order_files(file.path)))
    skill = replace(today, files=(main, *others))
    if main.text == today.main.text:
        return skill
    fronts = []
    for text in (today.main.text, main.text):
        try:
            fronts.append(split_frontmatter(text or "", today.path) or Frontmatter())
        except AuditError:
            fronts.append(Frontmatter())
    kept = (finding for finding in today.findings if finding not in fronts[0].findings)
    return with_header(replace(skill, findings=(*fronts[1].findings, *kept)), fronts[1])
